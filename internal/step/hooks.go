package step

import (
	"bytes"
	"cmp"
	"context"
	"errors"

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
		return (&visit{action: "action"}).failure(problem), nil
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
	return v.executeTask(ctx, install, cmp.Or(v.part.Spec.RunAs, found.RunAs))
}

func (v *visit) executeTask(ctx context.Context, process job.Job, runAs string) error {
	op := v.operation(process)
	op.RunAs, op.Terminal = runAs, true
	// A result may hold _sensitive, so stdout stays out of the log from where an object begins.
	inResult := false
	op.Output = func(stream journal.Stream, offset int, chunk []byte) {
		if stream == journal.Stdout {
			if inResult {
				return
			}
			if start := objectStart(chunk); start >= 0 {
				inResult, chunk = true, chunk[:start]
			}
		}
		v.logOutput(stream, offset, chunk)
	}
	return v.execute(ctx, op, func(ended journal.Result) (data.Map, *fault.Error) {
		value, failure := task.ParseOutcome(ended.Outcome)
		return task.Redact(value), failure
	})
}

// objectStart returns the offset of the first line that opens a JSON object, or -1.
func objectStart(output []byte) int {
	offset := 0
	for line := range bytes.Lines(output) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) {
			return offset
		}
		offset += len(line)
	}
	return -1
}
