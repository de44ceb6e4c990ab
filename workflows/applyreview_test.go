package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

func TestAnApplyWaitsForItsApproval(t *testing.T) {
	const week = 7 * 24 * time.Hour
	changes, found := map[int]int{0: 2, 1: 1}, &wire.Preview{Changes: 3, Targets: 2}
	for name, c := range map[string]struct {
		input   ApplyInput
		changes map[int]int
		failing []int
		pace    wire.Pace
		signal  string

		asked   *wire.Preview
		applied []int
		kind    fault.Kind
	}{
		"approved":          {changes: changes, signal: wire.SignalApprove, asked: found, applied: []int{0, 1}},
		"rejected":          {changes: changes, signal: wire.SignalReject, asked: found, kind: kindRejected},
		"cancelled":         {changes: changes, asked: found, kind: fault.Cancelled},
		"nothing to change": {},
		"only failures":     {failing: []int{0}, kind: fault.RunFailure},
		"a failed preview is no canary's failure": {
			changes: changes, failing: []int{0}, pace: wire.Pace{Canary: 1}, signal: wire.SignalApprove,
			asked: &wire.Preview{Changes: 1, Targets: 1, Failed: 1}, applied: []int{1}, kind: fault.RunFailure,
		},
		"too many failures": {changes: changes, failing: []int{0}, pace: wire.Pace{Budget: new(0)}, kind: kindBudget},
		"with noop":         {input: ApplyInput{Noop: true}, changes: changes, kind: fault.Usage},
		"changes count once": {
			input: ApplyInput{FailOnChanges: true}, changes: changes, signal: wire.SignalApprove, asked: found, applied: []int{0, 1}, kind: fault.Drift,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var asked *wire.Preview
			c.pace.Window, c.input.RequireApproval = 2, true
			fleet := &fakeFleet{size: 2, pace: c.pace, changes: c.changes, fails: failing(wire.StepPreview, c.failing...)}
			fleet.prepare = func(env *testsuite.TestWorkflowEnvironment) {
				for name, fake := range map[wire.Activity]any{
					wire.AskApproval:   func(review wire.Review) (nothing, error) { asked = review.Preview; return nothing{}, nil },
					wire.NoteAnswer:    func(wire.Review) (nothing, error) { return nothing{}, nil },
					wire.RequestCancel: func(string) (nothing, error) { return nothing{}, nil },
				} {
					env.RegisterActivityWithOptions(fake, activity.RegisterOptions{Name: string(name)})
				}
				// Neither an answer before the question counts, nor one to another question.
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(wire.SignalApprove, nil) }, 0)
				env.RegisterDelayedCallback(func() { env.SignalWorkflow(wire.SignalApprove, wire.Answer{Plan: "other"}) }, time.Hour)
				env.RegisterDelayedCallback(func() {
					if assert.Empty(t, fleet.took(wire.StepApply)); c.signal == "" {
						env.CancelWorkflow()
					} else {
						env.SignalWorkflow(c.signal, nil)
					}
				}, week)
			}
			result, _ := fleet.run(t, Apply, c.input)

			assert.Equal(t, c.asked, asked)
			assert.Equal(t, c.applied, fleet.took(wire.StepApply))
			assert.Empty(t, fleet.took(wire.StepInstall))
			if c.kind == "" {
				assert.Equal(t, Completed, result.Status)
			} else if assert.NotNil(t, result.Error) {
				assert.EqualValues(t, c.kind, result.Error.Kind)
			}
			if c.kind == fault.Drift {
				assert.Contains(t, result.Error.Reason, "3 changes on 2 hosts")
			}
		})
	}
}
