package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// RunCommandInput is the input of RunCommand.
type RunCommandInput struct {
	Fleet
	Options
	Command string            `json:"command,omitempty"`
	EnvVars map[string]string `json:"env_vars,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *RunCommandInput) UnmarshalJSON(text []byte) error {
	type fields RunCommandInput
	return decodeInput(text, (*fields)(in))
}

// RunCommand runs a shell command on each target.
func RunCommand(ctx workflow.Context, in RunCommandInput) (Result, error) {
	spec := in.Fleet.spec(wire.RunCommand, in.Options)
	spec.Code, spec.Env = in.Command, in.EnvVars
	return runOneStep(ctx, spec, in.Options)
}

// RunScriptInput is the input of RunScript.
type RunScriptInput struct {
	Fleet
	Options
	// Script is MODULE/PATH, or a file relative to the project.
	Script    string            `json:"script,omitempty"`
	Arguments []string          `json:"arguments,omitempty"`
	EnvVars   map[string]string `json:"env_vars,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *RunScriptInput) UnmarshalJSON(text []byte) error {
	type fields RunScriptInput
	return decodeInput(text, (*fields)(in))
}

// RunScript sends a script to each target and runs it.
func RunScript(ctx workflow.Context, in RunScriptInput) (Result, error) {
	spec := in.Fleet.spec(wire.RunScript, in.Options)
	spec.Object, spec.Arguments, spec.Env = in.Script, in.Arguments, in.EnvVars
	return runOneStep(ctx, spec, in.Options)
}

// RunTaskInput is the input of RunTask.
type RunTaskInput struct {
	Fleet
	Options
	Task   string         `json:"task,omitempty"`
	Params map[string]any `json:"params,omitempty"`
	Noop   bool           `json:"noop,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *RunTaskInput) UnmarshalJSON(text []byte) error {
	type fields RunTaskInput
	return decodeInput(text, (*fields)(in))
}

// RunTask runs a Bolt task on each target.
func RunTask(ctx workflow.Context, in RunTaskInput) (Result, error) {
	spec := in.Fleet.spec(wire.RunTask, in.Options)
	spec.Object, spec.Params, spec.Noop = in.Task, in.Params, in.Noop
	return runOneStep(ctx, spec, in.Options)
}

// UploadFileInput is the input of UploadFile.
type UploadFileInput struct {
	Fleet
	Options
	// Source is MODULE/PATH, or a path relative to the project.
	Source      string `json:"source,omitempty"`
	Destination string `json:"destination,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *UploadFileInput) UnmarshalJSON(text []byte) error {
	type fields UploadFileInput
	return decodeInput(text, (*fields)(in))
}

// UploadFile copies a file or directory to each target.
func UploadFile(ctx workflow.Context, in UploadFileInput) (Result, error) {
	spec := in.Fleet.spec(wire.Upload, in.Options)
	spec.Object, spec.Destination = in.Source, in.Destination
	return runOneStep(ctx, spec, in.Options)
}

// DownloadFileInput is the input of DownloadFile.
type DownloadFileInput struct {
	Fleet
	Options
	Source string `json:"source,omitempty"`
	// Destination gets a directory for each target. It is relative to the project.
	Destination string `json:"destination,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *DownloadFileInput) UnmarshalJSON(text []byte) error {
	type fields DownloadFileInput
	return decodeInput(text, (*fields)(in))
}

// DownloadFile copies a file or directory from each target.
func DownloadFile(ctx workflow.Context, in DownloadFileInput) (Result, error) {
	spec := in.Fleet.spec(wire.Download, in.Options)
	spec.Object, spec.Destination = in.Source, in.Destination
	return runOneStep(ctx, spec, in.Options)
}

func runOneStep(ctx workflow.Context, spec wire.Spec, options Options) (Result, error) {
	step := spec.Command.FinalStep()
	r := openFleet(ctx, spec, options)
	r.change(wire.Stage{Step: step})
	return r.conclude(step)
}
