package step

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/rivet/rivet/internal/bolt/hook"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

func hookFinder(root *scope.Root) (*hook.Finder, error) {
	return scope.Shared(root, "", func() (*hook.Finder, error) {
		content, err := root.Content()
		if err != nil {
			return nil, err
		}
		return hook.NewFinder(content.Modules, content.Plugins), nil
	})
}

func needsAgent(t *target.Target) bool {
	return !t.HasFeature(target.AgentFeature) && !t.IsDevice() && t.Transport != target.Local
}

// GetHooks finds the install hook of each target that needs one. A bad hook is that target's failure.
func (r *Runner) GetHooks(ctx context.Context, at Attempt, run string) (found wire.Hooks, err error) {
	part := at.Part
	entries, err := r.Store.Entries(ctx, run)
	if err != nil {
		return found, err
	}
	settled, err := r.Store.BeyondHooks(ctx, run)
	if err != nil {
		return found, err
	}
	var steps []store.StepResult
	for _, entry := range entries {
		if !needsAgent(entry.Target) || settled[entry.Position] || part.IsCancelled() {
			continue
		}
		step := store.StepResult{Position: entry.Position, Step: wire.StepHook}
		if step.Result, err = findHook(ctx, part, entry.Target); err != nil {
			return found, err
		}
		if step.Result.Status == wire.Success {
			found.ToInstall++
		} else if step.Event = finishedEvent(part, wire.StepHook, entry.Name, step.Result); !entry.ProxyOnly {
			found.Tally.Count(entry.Name, reportOf(step.Result))
		}
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		return found, nil
	}
	return found, r.Store.SaveSteps(ctx, run, steps...)
}

func findHook(ctx context.Context, part *scope.Part, t *target.Target) (record.Result, error) {
	finder, err := hookFinder(part.Root)
	var found hook.Hook
	if err == nil {
		found, err = finder.Find(ctx, t)
	}
	if problem, isFault := errors.AsType[*fault.Error](err); isFault && ctx.Err() == nil {
		return (&visit{action: "action"}).failure(part.Root.UnpinError(problem)), nil
	} else if err != nil {
		return record.Result{}, err
	}
	value, err := data.Encode(found)
	return record.Result{Status: wire.Success, Value: value}, err
}

// runHook installs the agent.
func runHook(ctx context.Context, v *visit) error {
	stored, err := v.store.StepResult(ctx, v.part.Run.ID, v.entry.Position, wire.StepHook, 0)
	if err != nil {
		return err
	}
	var found hook.Hook
	if err := data.Decode(stored.Value, &found); err != nil {
		return err
	}
	v.action, v.object = "task", found.Task
	finder, err := hookFinder(v.part.Root)
	if err != nil {
		return err
	}
	install, err := finder.Job(found, v.host)
	if err != nil {
		return err
	}
	if call := v.part.Request.Part; call != nil { // The part's own is only the enclosing plan's default.
		return v.executeTask(ctx, install, cmp.Or(call.InstallAs, found.RunAs, v.part.Spec.RunAs))
	}
	return v.executeTask(ctx, install, cmp.Or(v.part.Spec.RunAs, found.RunAs))
}

func (v *visit) executeTask(ctx context.Context, process job.Job, runAs string) error {
	op := v.operation(process)
	op.RunAs, op.Terminal = runAs, true
	op.Sink = v.captureOutput(ctx, true)
	keep := v.keeper(ctx, func(ended journal.Result) (data.Map, *fault.Error) {
		value, failure := task.ParseOutcome(ended.Outcome)
		if secret, has := value["_sensitive"]; has && v.part.Request.Part != nil {
			v.sensitive, _ = data.Encode(secret) // It was decoded from JSON.
		}
		return v.output.taskValue(task.Redact(value), ended.Stdout), failure
	})
	op.Keep = func(ended journal.Result) (err error) {
		if ended.Failure != nil || ended.Stopped != "" {
			return keep(ended)
		}
		const large = 1 << 20
		if v.output.size(journal.Stdout)+v.output.size(journal.Stderr) > large {
			v.runner.parsing.Lock()
			defer v.runner.parsing.Unlock()
			defer runtime.GC() // Or the heap would be allowed several parsed results' worth of garbage.
		}
		if ended.Stdout, err = v.output.read(ctx, journal.Stdout); err != nil {
			return err
		}
		if ended.Stderr, err = v.output.read(ctx, journal.Stderr); err != nil {
			return err
		}
		return keep(ended)
	}
	return v.runner.Journal.Run(ctx, op)
}
