package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

const kindRejected fault.Kind = "rivet/rejected"

// reviewTerraformPlan saves a Terraform plan and waits for its approval. It returns its digest.
func (r *terraformRun) reviewTerraformPlan() string {
	plan := r.try(wire.TerraformCall{Step: wire.StepTerraformPlan}).Plan
	if r.over() {
		return ""
	}
	if !plan.HasChanges {
		return plan.Digest
	}
	// The wait may take days, so the run gives up its turn. If another changes the state
	// meanwhile, Terraform refuses the plan as stale.
	r.awaitApproval(wire.Review{Run: r.Run, Plan: *plan}, reviewText(*plan), r.rejection())
	r.awaitTurn()
	return plan.Digest
}

// awaitApproval asks, and stops the run unless the answer is yes.
func (r *run) awaitApproval(review wire.Review, details, rejection string) {
	given := r.drainAnswers(review.Plan.Digest)
	if _, err := bookkeep[nothing](r.ctx, wire.AskApproval, review); !r.accept(err, nil) {
		return
	}
	r.label(wire.Waiting)
	r.describe(details)

	if given == nil {
		given = r.awaitAnswer(review.Plan.Digest)
	}
	if r.cancelled() {
		return
	}
	review.Approved, review.By, review.Comment = given.Approved, given.By, given.Comment
	r.label(wire.Running)
	r.noteApprover(review.Approved, review.By)
	if _, err := bookkeep[nothing](r.ctx, wire.NoteAnswer, review); r.accept(err, nil) && !review.Approved {
		r.stop(wire.Cancelled, &wire.Brief{Kind: kindRejected, Reason: rejection})
	}
}

// noteApprover ends the wait that the Web UI shows.
func (r *run) noteApprover(approved bool, by string) {
	const maxName = 200
	if r.approvedBy = ""; approved {
		r.approvedBy = cmp.Or(wire.Shorten(by, maxName), "someone who gave no name")
	}
	r.describe("Going on with the answer")
}

// drainAnswers drops those that came before the question, unless one names its digest. It
// then answers a worker that asked, and died before Temporal knew of it.
func (r *run) drainAnswers(digest string) (early *wire.Review) {
	selector := answers(r.ctx, func(signal string, answer wire.Answer) {
		if early == nil && answer.Plan == digest {
			early = verdict(signal, answer)
		}
	})
	for selector.HasPending() {
		selector.Select(r.ctx)
	}
	if early != nil && workflow.GetVersion(r.ctx, "early-answer", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return nil
	}
	return early
}

func (r *run) awaitAnswer(digest string) (given *wire.Review) {
	selector := answers(r.ctx, func(signal string, answer wire.Answer) {
		if answer.Plan == "" || answer.Plan == digest {
			given = verdict(signal, answer)
		}
	}).AddReceive(r.cancellable.Done(), func(workflow.ReceiveChannel, bool) {})
	for given == nil && !r.cancelled() {
		selector.Select(r.ctx)
	}
	return given
}

func verdict(signal string, answer wire.Answer) *wire.Review {
	return &wire.Review{
		Approved: signal == wire.SignalApprove, By: wire.Shorten(answer.By, wire.MaxRemark), Comment: wire.Shorten(answer.Comment, wire.MaxRemark),
	}
}

// answers selects on both signals. If both have come, the rejection is seen first.
func answers(ctx workflow.Context, take func(signal string, answer wire.Answer)) workflow.Selector {
	selector := workflow.NewSelector(ctx)
	for _, signal := range []string{wire.SignalReject, wire.SignalApprove} {
		selector.AddReceive(workflow.GetSignalChannel(ctx, signal), func(channel workflow.ReceiveChannel, _ bool) {
			var payload json.RawMessage
			var answer wire.Answer
			channel.ReceiveAsync(&payload)
			// The signal's name is the answer, whatever was typed with it. A bare string is a comment.
			if json.Unmarshal(payload, &answer.Comment) != nil {
				_ = json.Unmarshal(payload, &answer)
			}
			take(signal, answer)
		})
	}
	return selector
}

func terraformPlanText(plan wire.TerraformPlanBrief) string {
	return fmt.Sprintf("%d to add, %d to change, %d to destroy", plan.Add, plan.Change, plan.Destroy)
}

func reviewText(plan wire.TerraformPlanBrief) string {
	var text strings.Builder
	fmt.Fprintf(&text, "**Waiting for approval**: %s. Send the signal `approve` or `reject`.\n", terraformPlanText(plan))
	text.WriteString("\nThe run's page and `starter run show` have the whole plan, with its keys and attributes.\n")
	for _, change := range plan.First {
		text.WriteString("\n- " + plain(change))
	}
	if plan.More > 0 {
		fmt.Fprintf(&text, "\n- **and %d more**", plan.More)
	}
	return text.String()
}
