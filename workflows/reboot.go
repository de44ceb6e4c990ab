package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// RebootInput is the input of Reboot. Its Timeout is how long a host has to come back; zero means
// 10 minutes.
type RebootInput struct {
	Fleet
	Options
	// Message is shown to those who are logged in.
	Message string `json:"message,omitempty"`
	// Delay passes on each host before it is asked.
	Delay Duration `json:"delay,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *RebootInput) UnmarshalJSON(text []byte) error {
	type fields RebootInput
	return decodeInput(text, (*fields)(in))
}

// Reboot restarts each target once, and waits until it answers with a new boot ID.
func Reboot(ctx workflow.Context, in RebootInput) (Result, error) {
	spec := in.Fleet.spec(wire.Reboot, in.Options)
	spec.Reboot = wire.Restart{Message: in.Message, Delay: time.Duration(in.Delay)}
	return runOneStep(ctx, spec, in.Options)
}
