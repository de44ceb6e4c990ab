package client

import (
	"context"
	"errors"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

// Cancel asks an open run to stop.
func (c *Client) Cancel(ctx context.Context, run record.Run) error {
	err := c.Engine.Cancel(ctx, refOf(run))
	if errors.Is(err, engine.ErrNoExecution) {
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
	return c.Engine.Signal(ctx, engine.Ref{WorkflowID: run.Review.WorkflowID}, signal, wire.Answer{By: Caller(), Plan: run.Review.Plan.Digest})
}
