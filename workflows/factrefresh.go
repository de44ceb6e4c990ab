package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// FactRefreshInput is the input of FactRefresh. Errors are always caught.
type FactRefreshInput struct {
	Fleet
	Options
	// Install runs the install hooks first, as ApplyPrep does.
	Install bool `json:"install,omitempty"`
	// MaxAge skips the targets whose stored facts are younger.
	MaxAge Duration `json:"max_age,omitempty"`
	// FactsTimeout bounds the gathering on each target, and unlike Timeout leaves an install alone.
	FactsTimeout Duration `json:"facts_timeout,omitempty"`
	// TimeLimit bounds the gathering as a whole, so that hung hosts cannot hold up a schedule.
	TimeLimit Duration `json:"time_limit,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *FactRefreshInput) UnmarshalJSON(text []byte) error {
	type fields FactRefreshInput
	return decodeInput(text, (*fields)(in))
}

// FactRefresh gathers and stores facts. It fails only if every target does.
func FactRefresh(ctx workflow.Context, in FactRefreshInput) (Result, error) {
	in.CatchErrors = true
	spec := in.Fleet.spec(wire.FactRefresh, in.Options)
	spec.MaxAge, spec.FactsTimeout = time.Duration(in.MaxAge), time.Duration(in.FactsTimeout)

	r := openFleet(ctx, spec, in.Options)
	if in.Install {
		r.installAgents()
	}
	r.gatherFacts(time.Duration(in.TimeLimit))
	if r.tally.Failed >= r.fleet.Targets {
		r.failIfAnyFailed(wire.StepFacts)
	}
	return r.conclude(wire.StepFacts)
}
