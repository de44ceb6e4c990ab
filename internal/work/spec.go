package work

import (
	"io/fs"
	"time"

	"github.com/rivet/rivet/internal/data"
)

// Spec is a workflow's input in one shape for all commands. History shows all of it.
type Spec struct {
	Command Command `json:"command"`
	// Request names the Request that holds the rest.
	Request string `json:"request,omitempty"`

	Targets           []string `json:"targets,omitempty"`
	Where             string   `json:"where,omitempty"`
	InventoryFile     string   `json:"inventoryfile,omitempty"`
	Modulepath        []string `json:"modulepath,omitempty"`
	RunAs             string   `json:"run_as,omitempty"`
	AcceptNewHostKeys bool     `json:"accept_new_host_keys,omitempty"`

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

	Noop bool `json:"noop,omitempty"`
	// Object is the manifest, script, task or file that the command names.
	Object      string `json:"object,omitempty"`
	Destination string `json:"destination,omitempty"`
	Payload

	Terraform Terraform `json:"terraform,omitzero"`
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
}

// Request is the part of a run's input that stays out of history: secrets, long lists and the
// caller's files.
type Request struct {
	Payload
	// Object is the manifest, script or upload whose content is here.
	Object  string   `json:"object,omitempty"`
	Targets []string `json:"targets,omitempty"`
	// Overrides are the connection flags, shaped like inventory-config.
	Overrides     data.Map `json:"overrides,omitempty"`
	InventoryText string   `json:"inventory_text,omitempty"`
	// Pairs are a task's k=v arguments, which only its metadata can give a type.
	Pairs  map[string]string `json:"pairs,omitempty"`
	Script []byte            `json:"script,omitempty"`
	// ReadFrom is the file that Code or Script came from, on the caller's machine.
	ReadFrom string `json:"read_from,omitempty"`
	// SourcePath is where an upload is, if the worker shares the caller's files.
	SourcePath string `json:"source_path,omitempty"`
	// Files lists an upload whose content is in the store, under the request named FilesOwner.
	Files      []FileEntry `json:"files,omitempty"`
	FilesOwner string      `json:"files_owner,omitempty"`
	// DownloadToStore says that the caller is on another machine, and will fetch the files.
	DownloadToStore bool `json:"download_to_store,omitempty"`

	// Interactive says that someone can answer prompts: while targets are resolved, and unless
	// the run is Detached also after that.
	Interactive bool `json:"interactive,omitempty"`
	Detached    bool `json:"detached,omitempty"`

	// RetryOf names the run whose unfinished targets this one takes.
	RetryOf      string `json:"retry_of,omitempty"`
	RetryUnknown bool   `json:"retry_unknown,omitempty"`
}

// FileEntry is one file or directory of an upload or download. Path is relative, and starts with
// the source's own name.
type FileEntry struct {
	Path string      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	Size int64       `json:"size,omitempty"`
}

// For drops the files that an edited copy of an input no longer names.
func (r Request) For(spec Spec) Request {
	if spec.Object != r.Object {
		r.Code, r.Script, r.SourcePath, r.Files = "", nil, "", nil
	}
	return r
}

// Merge lays the inline values of spec over those of the request.
func (r Request) Merge(spec Spec) Spec {
	if len(spec.Targets) == 0 {
		spec.Targets = r.Targets
	}
	if spec.Code == "" {
		spec.Code = r.Code
	}
	if spec.Arguments == nil {
		spec.Arguments = r.Arguments
	}
	if spec.Env == nil {
		spec.Env = r.Env
	}
	if spec.BackendConfig == nil {
		spec.BackendConfig = r.BackendConfig
	}
	if spec.Params == nil {
		spec.Params = r.Params
	}
	spec.Vars = data.DeepMerge(r.Vars, spec.Vars)
	return spec
}
