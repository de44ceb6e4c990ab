package client

import (
	"cmp"
	"context"
	"errors"
	"strings"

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

// Answer approves or rejects the Terraform plan or the catalogs that a run waits on. If several of its parts wait,
// named must be the one that is meant.
func (c *Client) Answer(ctx context.Context, run record.Run, named, signal, comment string) error {
	parts, err := c.Store.OpenParts(ctx, run.ID)
	if err != nil {
		return err
	}
	review, waiting := run.Review, []string{}
	for _, part := range parts {
		if part.Review != nil && part.ID == named {
			review, waiting = part.Review, nil
			break
		} else if part.Review != nil {
			review, waiting = cmp.Or(review, part.Review), append(waiting, part.ID)
		}
	}
	switch {
	case review == nil:
		return fault.New(fault.Usage, "The run %s is %s, and has no plan waiting for an answer.", run.ID, run.Status)
	case len(waiting) > 1:
		return fault.New(fault.Usage, "Several parts of %s wait for an answer. Name one of them: %s.", run.ID, strings.Join(waiting, ", "))
	}
	return c.Engine.Signal(ctx, engine.Ref{WorkflowID: review.WorkflowID}, signal, wire.Answer{By: Caller(), Comment: comment, Plan: review.Plan.Digest})
}

// AnswerPrompt answers one of a run's prompts. The answer goes through the store, and so stays out of history.
func (c *Client) AnswerPrompt(ctx context.Context, run record.Run, question, text string) error {
	if err := c.Store.AnswerPrompt(ctx, run, question, record.Answer{Text: text, By: Caller()}); err != nil {
		return err
	}
	if err := c.Wake(ctx, run); err != nil {
		return fault.New(fault.Engine, "The answer is stored, but the run has not heard of it: %v. Go on with: starter run attach %s", err, run.ID)
	}
	return nil
}

// Wake has a tree look in the store for answers.
func (c *Client) Wake(ctx context.Context, run record.Run) error {
	if !run.Command.Branches() || run.Execution == "" {
		return nil
	}
	if err := c.Engine.Signal(ctx, refOf(run), wire.SignalAnswer, nil); !errors.Is(err, engine.ErrNoExecution) {
		return err
	}
	return nil
}
