package plan

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

type rebootArguments struct {
	Message string  `json:"message"`
	Delay   float64 `json:"delay"`
	Timeout float64 `json:"timeout"`
}

func fillReboot(_ *evaluation, d *draft, given rebootArguments) error {
	// To the workflow, a timeout of zero means its default.
	d.title, d.input["timeout"] = "reboot", duration(max(given.Timeout, 1)).String()
	d.request.Part.Reboot = &wire.Restart{Message: given.Message, Delay: duration(given.Delay)}
	return nil
}

var terraformCommands = map[string]wire.Command{
	"terraform::apply": wire.TerraformApply, "terraform::destroy": wire.TerraformDestroy,
	"terraform::refresh": wire.TerraformRefresh, "terraform::output": wire.TerraformOutput,
}

// takeOverTerraform turns a built-in Terraform task for this machine into one of Rivet's own workflows.
// It sees a draft that is complete as a task's.
func (e *evaluation) takeOverTerraform(ctx context.Context, d *draft) error {
	if d.command != wire.RunTask || len(d.Targets) != 1 {
		return nil
	}
	found, err := e.findTask(d.Object)
	if err != nil || !found.Module.Builtin || found.Module.Name != "terraform" {
		return err
	}
	if host, err := e.hosts.Layered(ctx, d.Targets[0]); err != nil || host.Transport != target.Local {
		return err
	}
	params := d.request.Params
	if each := d.request.Part.Each; len(each) > 0 {
		params = each[0]
	}
	d.asTerraform(found, params, e.root.Site.Project.Path)
	return nil
}

func (d *draft) asTerraform(found *task.Task, params data.Map, inProject func(string) string) {
	text := func(name string) string {
		value, _ := params[name].(string)
		return value
	}
	d.request.Part.Each, d.request.Part.RunAs = nil, ""
	command, isWorkflow := terraformCommands[found.Name]
	if !isWorkflow {
		// terraform::initialize stays a task, and must find the same directory as the others.
		d.request.Params = data.Map{"dir": inProject(text("dir"))}
		return
	}
	d.command, d.request.Params = command, nil
	d.request.Vars, _ = params["var"].(data.Map)
	d.request.Part.Terraform = &wire.Terraform{
		Dir: text("dir"), State: text("state"), StateOut: text("state_out"),
		Targets: slices.Collect(data.Texts(params["target"])), VarFiles: slices.Collect(data.Texts(params["var_file"])),
	}
	// A timeout is meant for hosts. It would interrupt Terraform.
	delete(d.input, "timeout")
	delete(d.input, "noop")
	if command == wire.TerraformDestroy {
		d.input["yes"] = true
	}
}

// valueForPlan is a result's value, but with Terraform's sensitive outputs, which plans pass on to hosts.
func (e *evaluation) valueForPlan(ctx context.Context, run string, step wire.Step, result record.Result) (json.RawMessage, error) {
	if step != wire.StepOutput || result.Status != wire.Success {
		return result.Value, nil
	}
	return e.root.Store.Blob(ctx, store.OfRun(run), store.OutputsBlob)
}
