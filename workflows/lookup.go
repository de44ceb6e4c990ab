package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// LookupInput is the input of Lookup.
type LookupInput struct {
	Fleet
	Options
	Key string `json:"key"`
	// Vars stand for a plan's variables. They show in history.
	Vars map[string]any `json:"vars,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *LookupInput) UnmarshalJSON(text []byte) error {
	type fields LookupInput
	return decodeInput(text, (*fields)(in))
}

// Lookup prepares the targets, and finds a key in Hiera as each one's catalog would. The values may
// be secrets, so they are in the store and not in the Result.
func Lookup(ctx workflow.Context, in LookupInput) (Result, error) {
	spec := in.Fleet.spec(wire.Lookup, in.Options)
	spec.Object, spec.Vars = in.Key, in.Vars

	r := openFleet(ctx, spec, in.Options)
	r.installAgents()
	r.gatherFacts(0)
	r.read(wire.Stage{Step: wire.StepLookup})
	return r.conclude(wire.StepLookup)
}
