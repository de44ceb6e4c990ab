package wire

import (
	"time"

	"github.com/rivet/rivet/internal/data"
)

// Spec is a workflow's input in one shape for all commands. History shows all of it.
type Spec struct {
	Command Command `json:"command"`
	// Request names the Request that holds the rest.
	Request string `json:"request,omitempty"`
	Reason  string `json:"reason,omitempty"`

	Targets           []string `json:"targets,omitempty"`
	Exclude           []string `json:"exclude,omitempty"`
	Where             string   `json:"where,omitempty"`
	Query             string   `json:"query,omitempty"`
	PuppetDB          string   `json:"puppetdb,omitempty"`
	InventoryFile     string   `json:"inventoryfile,omitempty"`
	Modulepath        []string `json:"modulepath,omitempty"`
	RunAs             string   `json:"run_as,omitempty"`
	AcceptNewHostKeys bool     `json:"accept_new_host_keys,omitempty"`
	FailOnNoTargets   *bool    `json:"fail_on_no_targets,omitempty"`

	Concurrency int           `json:"concurrency,omitempty"`
	Retries     *int          `json:"retries,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	Canary      int           `json:"canary,omitempty"`
	BatchSize   Amount        `json:"batch_size,omitempty"`
	MaxFailures Amount        `json:"max_failures,omitempty"`

	RequiredModules []string      `json:"required_modules,omitempty"`
	WaitForSSH      time.Duration `json:"wait_for_ssh,omitempty"`
	MaxAge          time.Duration `json:"max_age,omitempty"`
	FactsTimeout    time.Duration `json:"facts_timeout,omitempty"`
	// PreparedBy names an ApplyPrep run whose targets and results this run goes on from.
	PreparedBy string `json:"prepared_by,omitempty"`
	NoPrep     bool   `json:"no_prep,omitempty"`

	Noop   bool `json:"noop,omitempty"`
	NoDiff bool `json:"no_diff,omitempty"`
	// RequireApproval lets only a catalog that has been previewed be applied.
	RequireApproval bool `json:"require_approval,omitempty"`
	FailOnChanges   bool `json:"fail_on_changes,omitempty"`
	// Object is the manifest, script, task or file that the command names.
	Object      string `json:"object,omitempty"`
	Destination string `json:"destination,omitempty"`
	Payload

	Terraform Terraform `json:"terraform,omitzero"`
	Reboot    Restart   `json:"reboot,omitzero"`
}

// Restart says how to ask for a reboot.
type Restart struct {
	Message string        `json:"message,omitempty"`
	Delay   time.Duration `json:"delay,omitempty"`
}

// DefaultRetries is the number of extra attempts after a fault that may pass.
const DefaultRetries = 2

// RetriesOrDefault returns the retries that apply.
func (s Spec) RetriesOrDefault() int {
	if s.Retries == nil {
		return DefaultRetries
	}
	return *s.Retries
}

// Payload is what may hold a secret. It can come inline, or sealed in a Request.
type Payload struct {
	// Code is a command line, or the text of a manifest.
	Code          string            `json:"code,omitempty"`
	Arguments     []string          `json:"arguments,omitempty"`
	Env           map[string]string `json:"env,omitempty"`
	Params        data.Map          `json:"params,omitempty"`
	Vars          data.Map          `json:"vars,omitempty"`
	BackendConfig []string          `json:"backend_config,omitempty"`
}

// Terraform says where and how to run Terraform.
type Terraform struct {
	Dir       string   `json:"dir,omitempty"`
	State     string   `json:"state,omitempty"`
	StateOut  string   `json:"state_out,omitempty"`
	Targets   []string `json:"targets,omitempty"`
	VarFiles  []string `json:"var_files,omitempty"`
	Binary    string   `json:"binary,omitempty"`
	Workspace string   `json:"workspace,omitempty"`
	// RequireApproval says that the run depends on a saved Terraform plan.
	RequireApproval bool `json:"require_approval,omitempty"`
}
