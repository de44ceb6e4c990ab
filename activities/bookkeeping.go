package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

// openRun finds the run that `starter` recorded for an execution, or records one for an execution
// that was started some other way.
func (a *Activities) openRun(ctx context.Context, opening wire.Opening) (wire.Opened, error) {
	opened := wire.Opened{Project: a.config.Site.Name, SearchAttributes: a.config.SearchAttributes, Heartbeat: a.config.Site.Settings.Heartbeat}
	request, err := a.store.Request(ctx, opening.Spec.Request)
	if errors.Is(err, store.ErrNotFound) {
		opened.Refusal = &wire.Brief{Kind: store.KindStore, Reason: scope.DifferentStore(a.store, "this run's request").Msg}
		return opened, nil
	} else if err != nil {
		return opened, err
	}
	if utf8.RuneCountInString(opening.Spec.Reason) > wire.MaxRemark {
		opened.Refusal = &wire.Brief{Kind: fault.Limit, Reason: fmt.Sprintf(`"reason" is over %d characters. Shorten it.`, wire.MaxRemark)}
		return opened, nil
	}
	// A workflow ID may be used again, but a run's ID may not.
	for _, id := range []string{opening.WorkflowID, opening.WorkflowID + "." + opening.Execution} {
		adopted, err := a.store.AdoptRun(ctx, id, opening.Execution, opening.Spec)
		if err == nil && !adopted {
			adopted, err = a.recordRun(ctx, id, opening, request)
		}
		if err == nil && adopted {
			err = a.noteCheckout(ctx, id)
		}
		if err == nil && adopted && request.TerraformBy != "" && opening.Spec.Command == wire.Provision {
			opened.Built, err = a.inheritOutputs(ctx, id, request.TerraformBy)
		}
		if err == nil && adopted && opening.Parent != "" {
			opened.Fleet, err = a.beginCall(ctx, id)
		}
		if err == nil && adopted && opening.Parent != "" && opened.Fleet == nil {
			opened.Provision, err = a.ifProvision(ctx, opening.Parent)
		}
		if err != nil || adopted {
			opened.Run, opened.Page = id, a.config.Site.Settings.RunPage(id)
			a.config.Logger.Info("run opened", "run", id, "command", opening.Spec.Command)
			return opened, err
		}
	}
	opened.Refusal = &wire.Brief{Kind: fault.Usage, Reason: "This execution's run has already ended. Start a new workflow."}
	return opened, nil
}

// noteCheckout records the commit of this worker's project, which may not be the caller's.
func (a *Activities) noteCheckout(ctx context.Context, id string) error {
	run, err := a.store.Run(ctx, id)
	if err != nil || run.Root != run.ID || run.Origin.OwnWorker || run.Origin.WorkerGit != nil {
		return err
	}
	if run.Origin.WorkerGit = a.config.Site.Checkout(ctx); run.Origin.WorkerGit == nil {
		return nil
	}
	return a.store.SetOrigin(ctx, id, run.Origin)
}

// beginCall announces a part that its root recorded, and returns its targets if the root chose them.
func (a *Activities) beginCall(ctx context.Context, id string) (*wire.Fleet, error) {
	run, err := a.store.Run(ctx, id)
	if err != nil || run.Origin.Call == nil {
		return nil, err
	}
	names, err := a.store.FirstTargets(ctx, id, record.NamedTargets)
	if err == nil {
		a.store.Emit(run.Began(names))
	}
	return run.Origin.Fleet, err
}

// ifProvision returns a workflow's ID if it is a provision's.
func (a *Activities) ifProvision(ctx context.Context, workflowID string) (string, error) {
	run, err := a.store.RunOfWorkflow(ctx, workflowID)
	if run.Command == wire.Provision {
		return workflowID, nil
	} else if errors.Is(err, store.ErrNotFound) {
		return "", nil // The parent is someone's own workflow.
	}
	return "", err
}

// inheritOutputs gives a run the outputs of the Terraform run that it goes on from, if it read any.
func (a *Activities) inheritOutputs(ctx context.Context, run, builtBy string) (*wire.Built, error) {
	a.store.Emit(record.Event{Run: run, Kind: record.EventNotice, Text: "Terraform is not run again, as it finished in " + builtBy + "."})
	outputs, err := a.store.Blob(ctx, store.OfRun(builtBy), store.OutputsBlob)
	if errors.Is(err, store.ErrNotFound) {
		return &wire.Built{}, nil
	} else if err != nil {
		return nil, err
	}
	read, err := a.store.StepResult(ctx, builtBy, 0, wire.StepOutput, 0)
	if err != nil {
		return nil, err
	}
	return &wire.Built{Outputs: read.Terraform.Outputs, LeftOut: read.Terraform.LeftOut}, a.store.PutBlob(ctx, store.OfRun(run), store.OutputsBlob, outputs)
}

func (a *Activities) recordRun(ctx context.Context, id string, opening wire.Opening, request record.Request) (adopted bool, err error) {
	reason := cmp.Or(opening.Spec.Reason, request.Reason)
	run := record.Run{
		ID: id, Root: id, WorkflowID: opening.WorkflowID, Command: opening.Spec.Command,
		Schedule: opening.Schedule, Request: opening.Spec.Request, Origin: record.Origin{By: "a Temporal client", Reason: reason},
	}
	switch parent, err := a.store.RunOfWorkflow(ctx, opening.Parent); {
	case err == nil:
		run.Root, run.Parent, run.Origin.By, run.Origin.RootExecution = parent.Root, parent.ID, parent.Origin.By, parent.JournalExecution()
	case !errors.Is(err, store.ErrNotFound):
		return false, err
	case opening.Parent != "":
		run.Origin.By = "workflow " + opening.Parent
	case opening.Schedule != "":
		run.Origin.By, run.Origin.Arguments = "schedule "+opening.Schedule, a.scheduledArguments(ctx, opening, request.Scheduled)
	}
	if _, err := a.store.CreateRun(ctx, run); err != nil {
		return false, err
	}
	return a.store.AdoptRun(ctx, id, opening.Execution, opening.Spec)
}

// scheduledArguments is the command line of a tick's schedule, if the tick is known to be just that.
func (a *Activities) scheduledArguments(ctx context.Context, opening wire.Opening, scheduled *record.Scheduled) []string {
	if scheduled == nil || a.config.History == nil {
		return nil
	}
	// Without its input, the run only lacks a command line.
	input, _ := a.config.History.Input(ctx, engine.Ref{WorkflowID: opening.WorkflowID, Execution: opening.Execution})
	return scheduled.ArgumentsFor(opening.Spec.Command.Workflow(), input)
}

func (a *Activities) listTargets(ctx context.Context, span wire.Span) ([]wire.Member, error) {
	run, err := a.findRun(ctx, span.Run)
	if err != nil {
		return nil, err
	}
	if span.From == 0 {
		due, err := a.store.CountPending(ctx, span.Stage)
		if err != nil {
			return nil, err
		}
		a.store.Emit(run.InLog(record.Event{Kind: record.EventStage, Step: span.Step, Count: due}))
	}
	members, err := a.store.Pending(ctx, span)
	for i := range members {
		const maxName = 150 // Names are only labels here, and a thousand must fit in one payload.
		members[i].Name = wire.Shorten(members[i].Name, maxName)
	}
	return members, err
}

// nothing is the output of an activity that has none.
type nothing struct{}

// findRun ends a run that reached a worker with the wrong store, as no retry would help.
func (a *Activities) findRun(ctx context.Context, id string) (record.Run, error) {
	run, err := a.store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return run, scope.DifferentStore(a.store, "run "+id)
	}
	return run, err
}

func (a *Activities) requestCancel(ctx context.Context, run string) (nothing, error) {
	a.scopes.Cancel(run)
	return nothing{}, a.store.RequestCancel(ctx, run)
}

func (a *Activities) finishRun(ctx context.Context, closing wire.Closing) (closed wire.Closed, err error) {
	run, err := a.findRun(ctx, closing.Run)
	if err == nil && a.config.History != nil {
		closing, err = reconcile.Closing(ctx, a.store, a.config.History, run, closing)
	}
	if err != nil {
		return closed, err
	}
	parts, err := a.store.Parts(ctx, run.ID)
	if err != nil {
		return closed, err
	}
	if err := reconcile.Leftovers(ctx, a.store, parts); err != nil {
		return closed, err
	}
	cancelled, err := a.store.Cancelled(ctx, run.Root)
	if err != nil {
		return closed, err
	}
	// A part's steps stop for its root's cancel, and must not pass for having completed.
	closed.Cancelled = slices.Contains(cancelled, run.Root) && (run.Status.IsOpen() || run.Status == wire.Cancelled)
	if closed.Cancelled && closing.Status != wire.Cancelled { // One that is keeps its word of a restored store.
		closing.Cancel()
	}
	if closing, err = reconcile.ClosingPart(ctx, a.store, run, closing); err != nil {
		return closed, err
	}
	source := run.ItemSource(parts)
	items, err := a.store.Items(ctx, source)
	if err != nil {
		return closed, err
	}
	closed.Counts = record.CountItems(items)
	if closing.Status == wire.Cancelled {
		if err := a.nameStopped(ctx, append(parts, run), &closed); err != nil {
			return closed, err
		}
	}
	if run.Origin.Call != nil && run.Status.IsOpen() {
		a.store.Emit(run.Ended(closed.Failed))
	}
	ending := endingOf(closing, source.Ending)
	if ending.Error != nil && ending.Error.Kind == fault.Drift {
		if err := a.detailDrift(ctx, ending.Error, source.ID, items); err != nil {
			return closed, err
		}
	}
	if err := a.store.FinishRun(ctx, run.ID, closing.Status, len(items), ending); err != nil {
		return closed, fmt.Errorf("finishing run %s: %w", run.ID, err)
	}
	// The store may have been restored since the first look.
	if _, err := reconcile.ClosingPart(ctx, a.store, run, closing); err != nil {
		return closed, err
	}
	a.scopes.Forget(run.ID)
	a.logEnding(ctx, run, closing, closed.Counts)
	return closed, nil
}

// logEnding raises the level for a root that went wrong, unless its own starter is there to say so.
func (a *Activities) logEnding(ctx context.Context, run record.Run, closing wire.Closing, counts wire.Counts) {
	level := slog.LevelInfo
	if run.Root == run.ID && !run.Origin.OwnWorker {
		level = map[wire.RunStatus]slog.Level{wire.Failed: slog.LevelError, wire.Partial: slog.LevelWarn}[closing.Status]
	}
	fields := []any{"run", run.ID, "status", closing.Status, "succeeded", counts.Succeeded, "failed", counts.Failed, "skipped", counts.Skipped}
	if run.Schedule != "" {
		fields = append(fields, "schedule", run.ScheduleName())
	}
	if closing.Error != nil {
		fields = append(fields, "kind", closing.Error.Kind, "reason", closing.Error.Reason)
	}
	a.config.Logger.Log(ctx, level, "run finished", fields...)
}

// detailDrift names all the targets, of which history has only the first.
func (a *Activities) detailDrift(ctx context.Context, drift *fault.Error, run string, items []record.Item) error {
	drifted, failed, changes := []string{}, []string{}, 0
	for _, item := range items {
		if item.Status == wire.Failure {
			failed = append(failed, item.Target)
		}
		if item.Step != wire.StepApply {
			continue
		}
		result, err := a.store.LeanResult(ctx, run, item.Position, item.Step, 0)
		if err != nil {
			return err
		}
		if changes += result.Changes; result.Changes > 0 {
			drifted = append(drifted, item.Target)
		}
	}
	*drift = *drift.With("targets", drifted).With("changes", changes).With("failed", failed)
	return nil
}

// nameStopped tells the targets that a cancel stopped midway from those that it left alone.
func (a *Activities) nameStopped(ctx context.Context, tree []record.Run, closed *wire.Closed) error {
	const named, maxName = 10, 255
	seen := map[string]bool{}
	for _, run := range tree {
		if run.Status == wire.Completed {
			continue
		}
		stopped, err := a.store.StoppedMidway(ctx, run)
		if err != nil {
			return err
		}
		for _, item := range stopped {
			if seen[item.Target] {
				continue
			}
			seen[item.Target] = true
			if closed.Stopped++; closed.Stopped <= named {
				closed.FirstStopped = append(closed.FirstStopped, wire.Shorten(item.Target, maxName))
			}
		}
	}
	return nil
}

// endingOf prefers the whole error that an activity stored to the brief one from history.
func endingOf(closing wire.Closing, stored record.Ending) record.Ending {
	ending := record.Ending{FailedStep: closing.FailedStep, Brief: closing.Error}
	switch {
	case closing.Error == nil:
	case stored.Error != nil && wire.BriefOf(stored.Error).Kind == closing.Error.Kind:
		ending.Error, ending.FailedStep = stored.Error, stored.FailedStep
	default:
		ending.Error = fault.New(closing.Error.Kind, "%s", closing.Error.Reason)
	}
	return ending
}
