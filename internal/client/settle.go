package client

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// UntilDone repeats an operation through an outage of any length.
func UntilDone[T any](ctx context.Context, operation backoff.Operation[T]) (T, error) {
	return backoff.Retry(ctx, operation, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
}

// AwaitEnd returns the run once its workflow has ended. It outlasts outages of Temporal and the store.
func (c *Client) AwaitEnd(ctx context.Context, run record.Run) (record.Run, error) {
	ended, err := UntilDone(ctx, func() (record.Run, error) {
		ended, err := c.awaitOnce(ctx, run)
		if fault.Is(err, KindOtherTemporal) || errors.Is(err, store.ErrNotFound) {
			return run, backoff.Permanent(err)
		}
		return ended, err
	})
	if errors.Is(err, store.ErrNotFound) {
		return run, fault.New(store.KindStore, "The run %s has ended, but is no longer in the store at %s.", run.ID, c.Store.Location)
	} else if err != nil {
		return run, err
	}
	return ended, nil
}

// Refresh closes the record of a run whose workflow ended without doing so, as when terminated.
func (c *Client) Refresh(ctx context.Context, run record.Run) (record.Run, error) {
	if !run.Status.IsOpen() {
		return run, nil
	}
	if err := c.CheckTemporal(ctx, run); err != nil {
		return run, err
	}
	found, err := c.Engine.Describe(ctx, refOf(run))
	switch {
	case errors.Is(err, engine.ErrNoExecution):
		return run, nil // It may be about to start.
	case err != nil || found.Open || (run.Execution == "" && found.Request != run.Request):
		return run, err
	}
	return c.awaitOnce(ctx, run)
}

// awaitOnce waits for a workflow's end, and makes sure that its run is then closed in the store.
func (c *Client) awaitOnce(ctx context.Context, awaited record.Run) (record.Run, error) {
	var result workflows.Result
	ending := c.Engine.Await(ctx, refOf(awaited), &result)
	if carried, has := workflows.ResultOf(ending); has {
		result = carried
	}
	if ending != nil && !errors.Is(ending, engine.ErrNoExecution) && !errors.As(ending, new(*temporal.WorkflowExecutionError)) {
		return awaited, ending
	}
	run, err := c.Store.Run(ctx, awaited.ID)
	if err != nil || !run.Status.IsOpen() {
		return run, err
	}
	finding, err := reconcile.Run(ctx, c.Store, c.Engine, run)
	switch {
	case errors.Is(err, engine.ErrNoExecution):
		if err := c.CheckTemporal(ctx, run); err != nil {
			return run, err
		}
		return c.closeUnwitnessed(ctx, run, "Temporal no longer has this run's workflow")
	case err != nil:
		return run, err
	case finding.Problem != nil:
		return c.close(ctx, run, wire.Failed, finding.Problem)
	case result.RunID != run.ID:
		return c.close(ctx, run, wire.Failed, explain(ending))
	case result.Error != nil: // The store has every result, and lacks only the ending.
		return c.close(ctx, run, wire.RunStatus(result.Status), fault.New(fault.Kind(result.Error.Kind), "%s", result.Error.Reason))
	}
	return c.close(ctx, run, wire.RunStatus(result.Status), nil)
}

func explain(ending error) *fault.Error {
	if failed, ok := errors.AsType[*temporal.ApplicationError](ending); ok && strings.Contains(failed.Type(), "/") {
		return fault.New(fault.Kind(failed.Type()), "%s", failed.Message())
	}
	switch {
	case errors.As(ending, new(*temporal.TerminatedError)):
		return fault.New(fault.Engine, "The workflow was terminated in Temporal, so work in progress was neither stopped nor collected.")
	case ending == nil:
		return fault.New(fault.Engine, "The workflow completed under another record, so this one has no results. See `starter run list`.")
	}
	return fault.New(fault.Engine, "The workflow ended without closing its run. Temporal says: %v", ending)
}

// Abandon closes the record of a run whose Temporal is gone. It stops nothing.
func (c *Client) Abandon(ctx context.Context, run record.Run) (record.Run, error) {
	if err := c.CheckTemporal(ctx, run); err == nil {
		return run, fault.New(fault.Usage, "The run %s is not lost. If it has yet to end, stop it with: starter run cancel %[1]s", run.ID)
	} else if !fault.Is(err, KindOtherTemporal) {
		return run, err
	}
	return c.closeUnwitnessed(ctx, run, "The run was abandoned by "+Caller())
}

// closeUnwitnessed closes a run that has no history to vouch for the store. No target can then be
// said to have been left alone.
func (c *Client) closeUnwitnessed(ctx context.Context, run record.Run, why string) (record.Run, error) {
	tree, err := c.openTree(ctx, run)
	if err != nil {
		return run, err
	}
	for _, open := range tree {
		items, err := c.Store.Items(ctx, open)
		if err != nil {
			return run, err
		}
		var results []store.StepResult
		for _, item := range items {
			if step := open.Command.FinalStep(); item.Step == "" {
				results = append(results, store.StepResult{Position: item.Position, Step: step,
					Result: reconcile.Unknown(step, "the store has no result, and there is no history to say whether the work started")})
			}
		}
		if err := c.Store.SaveSteps(ctx, open.ID, results...); err != nil {
			return run, err
		}
	}
	return c.close(ctx, run, wire.Failed, fault.New(fault.OutcomeUnknown, "%s, so how far it got is unknown. Check its targets.", why))
}

// openTree returns a run's open parts, and then the run.
func (c *Client) openTree(ctx context.Context, run record.Run) (tree []record.Run, err error) {
	parts, err := c.Store.Parts(ctx, run.ID)
	for _, part := range parts {
		if part.Status.IsOpen() {
			tree = append(tree, part)
		}
	}
	return append(tree, run), err
}

// close ends the record of a run that no workflow will, with its parts.
func (c *Client) close(ctx context.Context, run record.Run, status wire.RunStatus, problem *fault.Error) (record.Run, error) {
	tree, err := c.openTree(ctx, run)
	if err != nil {
		return run, err
	}
	for _, open := range tree {
		if err := c.markUnknown(ctx, open); err != nil {
			return run, err
		}
		if err := c.Store.FinishRun(ctx, open.ID, status, open.TargetCount, record.Ending{Error: problem}); err != nil {
			return run, err
		}
	}
	if err := terraform.PlanFilesIn(c.Site.StateDir).Sweep(func(id string) bool { return c.Store.MayNeedPlanFile(ctx, id) }); err != nil {
		c.Logger.Warn("A saved Terraform plan, which may hold secrets, could not be removed", "error", err)
	}
	return c.Store.Run(ctx, run.ID)
}

// markUnknown keeps a change that nobody will collect from being reported as skipped.
func (c *Client) markUnknown(ctx context.Context, run record.Run) error {
	changes, err := c.Store.InFlight(ctx, run.ID)
	if err != nil {
		return err
	}
	results := make([]store.StepResult, len(changes))
	for i, change := range changes {
		results[i] = store.StepResult{Position: change.Position, Step: change.Step, Try: change.Try,
			Result: reconcile.Unknown(change.Step, "the work had started when the workflow ended")}
	}
	return c.Store.SaveSteps(ctx, run.ID, results...)
}

// checkStore makes sure, before a run is resumed, that the store has all that Temporal thinks it has.
func (c *Client) checkStore(ctx context.Context, run record.Run) error {
	if run.ID == c.submitted {
		return nil
	}
	if found, err := c.Engine.Describe(ctx, refOf(run)); errors.Is(err, engine.ErrNoExecution) {
		return nil
	} else if err != nil || !found.Open || (run.Execution == "" && found.Request != run.Request) {
		return err // Start refuses a stranger's workflow, and AwaitEnd settles one that has ended.
	}
	finding, err := reconcile.Run(ctx, c.Store, c.Engine, run)
	if err != nil || finding.Problem == nil {
		return err
	}
	c.Logger.Warn(finding.Problem.Msg)
	if !finding.Stranded {
		return nil
	}
	if err := c.Engine.Terminate(ctx, refOf(run), finding.Problem.Msg); !errors.Is(err, engine.ErrNoExecution) {
		return err
	}
	return nil
}
