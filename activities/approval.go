package activities

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// approvalOf is the question whether to apply one Terraform plan, or an apply's catalogs.
func approvalOf(run record.Run, review wire.Review) record.Question {
	const shortDigest = 8
	plan := review.Plan
	question := record.Question{
		ID:     "approve-" + plan.Digest[:min(len(plan.Digest), shortDigest)],
		Text:   fmt.Sprintf("Apply Terraform's plan, with %d to add, %d to change and %d to destroy?", plan.Add, plan.Change, plan.Destroy),
		Review: &record.Review{Plan: plan, Preview: review.Preview, Run: run.ID, WorkflowID: run.WorkflowID},
	}
	if review.Preview != nil {
		question.Text = fmt.Sprintf("Apply %s?", review.Preview)
	}
	return question
}

func (a *Activities) askApproval(ctx context.Context, review wire.Review) (nothing, error) {
	run, err := a.findRun(ctx, review.Run)
	if err == nil {
		err = a.store.LeaveQueue(ctx, run.ID)
	}
	if err == nil {
		err = a.store.Ask(ctx, run, approvalOf(run, review))
	}
	return nothing{}, err
}

func (a *Activities) noteAnswer(ctx context.Context, review wire.Review) (nothing, error) {
	run, err := a.findRun(ctx, review.Run)
	if err != nil {
		return nothing{}, err
	}
	question, answer := approvalOf(run, review), record.Answer{Text: record.Rejected, By: review.By, Comment: review.Comment}
	if review.Approved {
		answer.Text = record.Approved
	}
	text := "The plan was " + answer.Text
	if review.Preview != nil {
		text = "The changes were " + answer.Text
	}
	if review.By != "" {
		text += " by " + review.By
	}
	if text += "."; review.Comment != "" {
		text += " Comment: " + review.Comment
	}
	a.store.Emit(record.Event{Run: run.Root, Kind: record.EventNotice, Text: text})
	// The first release asked without a row.
	if err = a.store.Ask(ctx, run, question); err == nil {
		_, err = a.store.Answer(ctx, run, question, answer)
	}
	return nothing{}, err
}
