package step

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"github.com/rivet/rivet/internal/bolt/hook"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/textfile"
)

func checkCommand(part *scope.Part) error {
	if part.Spec.Code == "" {
		return fault.New(fault.Usage, "The command is empty. Give one to run.")
	}
	return nil
}

func runCommand(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Code
	return v.executeCommand(ctx, job.Job{Script: v.part.Spec.Code, Env: v.part.Spec.Env})
}

func readScript(part *scope.Part) (job.File, error) {
	script := job.File{Path: filepath.Base(part.Spec.Object), Content: part.Request.Script, Executable: true}
	if script.Content == nil {
		content, err := part.Root.Content()
		if err != nil {
			return script, err
		}
		file, err := content.FindFile(part.Spec.Object)
		if err != nil {
			return script, err
		}
		if script.Content, err = textfile.ReadBytes(part.Root.Pinned(file)); err != nil {
			return script, err
		}
	}
	task.Mend(&script)
	return script, nil
}

func runScript(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	script, err := scope.Once(v.part, readScript)
	if err != nil {
		return err
	}
	content, err := v.part.Root.Content()
	if err != nil {
		return err
	}
	process := job.Job{Env: v.part.Spec.Env, WorkDir: job.NewWorkDir(v.host.Options), Files: []job.File{script}}
	var interpreter []string
	if content.Project.ScriptInterpreter {
		interpreter = v.host.Options.Interpreters[path.Ext(script.Path)]
	}
	process.Argv = slices.Concat(interpreter, []string{path.Join(process.WorkDir, script.Path)}, v.part.Spec.Arguments)
	return v.executeCommand(ctx, process)
}

func (v *visit) executeCommand(ctx context.Context, process job.Job) error {
	op := v.operation(process)
	op.Terminal, op.Sink = true, v.captureOutput(ctx, false)
	return v.execute(ctx, op, func(ended journal.Result) (data.Map, *fault.Error) {
		value := v.output.commandValue(ended.Truncated)
		if value["exit_code"] = ended.ExitCode; ended.ExitCode == 0 {
			return value, nil
		}
		return value, fault.New(fault.Command, "The command failed with exit code %d", ended.ExitCode).
			WithCode(fault.CodeCommand).With("exit_code", ended.ExitCode)
	})
}

// boundTask is a task with its parameters checked.
type boundTask struct {
	*task.Task
	params data.Map
}

func bindTask(part *scope.Part) (bound boundTask, err error) {
	content, err := part.Root.Content()
	if err != nil {
		return bound, err
	}
	if bound.Task, err = task.Find(content.Modules, part.Spec.Object); err != nil {
		return bound, err
	}
	for _, warning := range bound.Warnings {
		part.Root.Warn(warning)
	}
	if own := part.Request.Part; own != nil && own.Each != nil {
		return bound, nil
	}
	bound.params, err = bound.Bind(data.DeepMerge(bound.ParseArguments(part.Request.Pairs), part.Spec.Params), part.Spec.Noop)
	return bound, err
}

func runTask(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	bound, err := scope.Once(v.part, bindTask)
	if own := v.part.Request.Part; err == nil && own != nil && own.Each != nil {
		bound.params, err = bound.Bind(own.Each[v.entry.Position], v.part.Spec.Noop)
	}
	if err != nil {
		return err
	}
	process, err := hook.TaskJob(bound.Task, task.Call{Params: bound.params, Noop: v.part.Spec.Noop, Target: v.entry.Target, Host: v.host})
	if err != nil {
		return err
	}
	return v.executeTask(ctx, process, v.part.Spec.RunAs)
}
