package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// RunPlanInput is the input of RunPlan. Its targets go to the plan's $targets, as -t does, and its
// retries and timeout apply to each action. The plan alone decides which errors are caught.
type RunPlanInput struct {
	Fleet
	Options
	Plan   string         `json:"plan,omitempty"`
	Params map[string]any `json:"params,omitempty"`
	// Carried is set by the workflow itself, when it continues as new.
	Carried wire.Carried `json:"carried,omitzero"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *RunPlanInput) UnmarshalJSON(text []byte) error {
	type fields RunPlanInput
	return decodeInput(text, (*fields)(in))
}

// RunPlan runs a Bolt plan, each of whose actions is a child workflow. The plan's value may hold
// secrets, so it is not in the Result: `starter run show` prints it.
func RunPlan(ctx workflow.Context, in RunPlanInput) (Result, error) {
	spec := in.Fleet.spec(wire.RunPlan, in.Options)
	spec.Object, spec.Params = in.Plan, in.Params
	return drive(openRun(ctx, spec, in.Options), wire.AdvancePlan, in.Carried, func(carried wire.Carried) RunPlanInput {
		in.Carried = carried
		return in
	})
}

type waitInput struct {
	Options
	WaitTime Duration `json:"wait_time,omitempty"`
}

// waitUntilAvailable is a plan's function of that name.
func waitUntilAvailable(ctx workflow.Context, in waitInput) (Result, error) {
	r := openFleet(ctx, in.spec(wire.WaitUntilAvailable), in.Options)
	r.read(wire.Stage{Step: wire.StepWait, Deadline: workflow.Now(ctx).Add(time.Duration(in.WaitTime))})
	return r.conclude(wire.StepWait)
}
