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
	if !run.Status.IsOpen() || !run.HasWorkflow() {
		return run, nil
	}
	if err := c.CheckTemporal(ctx, run); err != nil {
		return run, err
	}
	found, err := c.Engine.Describe(ctx, refOf(run))
	switch {
	case errors.Is(err, engine.ErrNoExecution):
		return run, nil // It may be about to start.
	case err != nil || found.Open || !isOf(found, run):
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
	if run.Command.Branches() {
		// Its parts would go on changing targets, under a run that is reported as over.
		if err := c.Engine.TerminateParts(ctx, refOf(run), "The run "+run.ID+" has ended."); err != nil && !errors.Is(err, engine.ErrNoExecution) {
			return run, err
		}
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
