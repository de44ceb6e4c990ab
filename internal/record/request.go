package record

import (
	"cmp"
	"encoding/json"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/wire"
)

// Request is the part of a run's input that stays out of history: secrets, long lists and the
// caller's files.
type Request struct {
	wire.Payload
	// Object is the manifest, script or upload whose content is here.
	Object  string   `json:"object,omitempty"`
	Targets []string `json:"targets,omitempty"`
	// Overrides are the connection flags, shaped like inventory-config.
	Overrides     data.Map `json:"overrides,omitempty"`
	InventoryText string   `json:"inventory_text,omitempty"`
	// HieraConfig and CompileConcurrency, if set, beat the project's settings.
	HieraConfig        string `json:"hiera_config,omitempty"`
	CompileConcurrency int    `json:"compile_concurrency,omitempty"`
	// FreshPlugins ignores what the worker's machine has cached of plugins' answers.
	FreshPlugins bool `json:"fresh_plugins,omitempty"`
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

	// PlanParams are a plan's parameters as they were written, since a plan may depend on the order of keys.
	PlanParams json.RawMessage `json:"plan_params,omitempty"`
	// Part is set for a plan's call.
	Part *PartArguments `json:"part,omitempty"`

	// Reason says why the work is asked for. One in the input beats it.
	Reason string `json:"reason,omitempty"`

	// Scheduled is set if a schedule was made from a command line.
	Scheduled *Scheduled `json:"scheduled,omitempty"`

	// Interactive says that someone can answer prompts: while targets are resolved, and unless
	// the run is Detached also after that.
	Interactive bool `json:"interactive,omitempty"`
	Detached    bool `json:"detached,omitempty"`

	// RetryOf names the run whose unfinished targets this one takes.
	RetryOf      string `json:"retry_of,omitempty"`
	RetryUnknown bool   `json:"retry_unknown,omitempty"`
	// RetryEdited lets a plan's finished calls run again, if they have changed.
	RetryEdited bool `json:"retry_edited,omitempty"`
	// RetrySucceeded takes its other targets too, as they have yet to take a later part.
	RetrySucceeded bool `json:"retry_succeeded,omitempty"`
	// TerraformBy names the run that has already applied a provision's configuration.
	TerraformBy string `json:"terraform_by,omitempty"`
	// SameStateAs names the Terraform run whose state a retry must act on.
	SameStateAs string `json:"same_state_as,omitempty"`
}

// Retrying says which targets a retry takes besides those that failed or were skipped.
type Retrying struct{ Unknown, Succeeded bool }

// Retrying is what the request asks of a retry.
func (r Request) Retrying() Retrying {
	return Retrying{Unknown: r.RetryUnknown, Succeeded: r.RetrySucceeded}
}

// For drops the files that an edited copy of an input no longer names.
func (r Request) For(spec wire.Spec) Request {
	if spec.Object != r.Object {
		r.Code, r.Script, r.SourcePath, r.Files = "", nil, "", nil
	}
	return r
}

// Merge lays the inline values of spec over those of the request.
func (r Request) Merge(spec wire.Spec) wire.Spec {
	if r.Part != nil {
		spec.Object, spec.Destination, spec.RunAs = r.Part.Object, r.Part.Destination, r.Part.RunAs
		spec.Terraform, spec.Reboot = *cmp.Or(r.Part.Terraform, &spec.Terraform), *cmp.Or(r.Part.Reboot, &spec.Reboot)
	}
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
