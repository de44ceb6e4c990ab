package client

import (
	"context"
	"errors"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Cancel asks an open run to stop.
func (c *Client) Cancel(ctx context.Context, run record.Run) error {
	err := c.Engine.Client.CancelWorkflow(ctx, run.WorkflowID, run.Execution)
	if errors.As(err, new(*serviceerror.NotFound)) {
		if run.Execution != "" {
			return nil // It has just ended.
		}
		return c.Store.FinishRun(ctx, run.ID, wire.Cancelled, 0, record.Ending{Error: fault.New(fault.Cancelled, "The run was cancelled before it began.")})
	} else if err != nil {
		return err
	}
	// The workflow does this too, but a worker that resumes the run should know before it starts
	// anything. It comes second so that the workflow never sees skipped targets without the cancel.
	return c.Store.RequestCancel(ctx, run.ID)
}

// Answer approves or rejects the plan that a run waits on.
func (c *Client) Answer(ctx context.Context, run record.Run, signal string) error {
	if run.Review == nil {
		return fault.New(fault.Usage, "The run %s is %s, and has no plan waiting for an answer.", run.ID, run.Status)
	}
	return c.Engine.Client.SignalWorkflow(ctx, run.Review.WorkflowID, "", signal, wire.Answer{By: Caller(), Plan: run.Review.Plan.Digest})
}

// AwaitEnd returns the run once its workflow has ended. It outlasts outages of Temporal and the store.
func (c *Client) AwaitEnd(ctx context.Context, run record.Run) (record.Run, error) {
	for {
		err := c.Engine.Client.GetWorkflow(ctx, run.WorkflowID, run.Execution).Get(ctx, nil)
		if err == nil || errors.As(err, new(*temporal.WorkflowExecutionError)) || errors.As(err, new(*serviceerror.NotFound)) {
			if ended, err := c.settle(ctx, run.ID, err); err == nil {
				return ended, nil
			}
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return run, context.Cause(ctx)
		}
	}
}

// Refresh closes the record of a run whose workflow ended without doing so, as when terminated.
func (c *Client) Refresh(ctx context.Context, run record.Run) (record.Run, error) {
	if !run.Status.IsOpen() {
		return run, nil
	}
	described, err := c.Engine.Client.DescribeWorkflowExecution(ctx, run.WorkflowID, run.Execution)
	// A run that Temporal does not know may not have started, or may be on another Temporal.
	if errors.As(err, new(*serviceerror.NotFound)) {
		return run, nil
	} else if err != nil || described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING {
		return run, err
	}
	return c.AwaitEnd(ctx, run)
}

// settle makes sure that a run whose workflow has ended is closed in the store, with its parts.
func (c *Client) settle(ctx context.Context, id string, ending error) (record.Run, error) {
	run, err := c.Store.Run(ctx, id)
	if err != nil || !run.Status.IsOpen() {
		return run, err
	}
	parts, err := c.Store.Parts(ctx, id)
	if err != nil {
		return run, err
	}
	closing := record.Ending{Error: explain(ending)}
	for _, open := range append(parts, run) {
		if err := c.markUnknown(ctx, open); err != nil {
			return run, err
		}
		if err := c.Store.FinishRun(ctx, open.ID, wire.Failed, open.TargetCount, closing); err != nil {
			return run, err
		}
	}
	return c.Store.Run(ctx, id)
}

func explain(ending error) *fault.Error {
	if failed, ok := errors.AsType[*temporal.ApplicationError](ending); ok && strings.Contains(failed.Type(), "/") {
		return fault.New(fault.Kind(failed.Type()), "%s", failed.Message())
	}
	if errors.As(ending, new(*temporal.TerminatedError)) {
		return fault.New(fault.Engine, "The workflow was terminated in Temporal, so work in progress was neither stopped nor collected.")
	}
	return fault.New(fault.Engine, "The workflow ended without closing its run. Temporal says: %v", ending)
}

// markUnknown keeps a change that nobody will collect from being reported as skipped.
func (c *Client) markUnknown(ctx context.Context, run record.Run) error {
	changes, err := c.Store.InFlight(ctx, run.ID)
	if err != nil {
		return err
	}
	problem := fault.New(fault.OutcomeUnknown, "The outcome is unknown: the work had started when the workflow ended. Check the target.")
	value, err := data.Encode(data.Map{"_error": problem})
	if err != nil {
		return err
	}
	results := make([]store.StepResult, len(changes))
	for i, change := range changes {
		results[i] = store.StepResult{Position: change.Position, Step: change.Step, Try: change.Try,
			Result: record.Result{Status: wire.Failure, Action: string(change.Step), Value: value, Error: problem}}
	}
	return c.Store.SaveSteps(ctx, run.ID, results...)
}
