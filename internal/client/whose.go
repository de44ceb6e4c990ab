package client

import (
	"context"
	"errors"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
)

// KindOtherTemporal is the kind of error for a run that is not on the Temporal in use.
const KindOtherTemporal fault.Kind = "rivet/other-temporal"

// CheckTemporal refuses an open run that belongs to another Temporal, or may. This one would take
// it for a run that has vanished, or start it a second time.
func (c *Client) CheckTemporal(ctx context.Context, run record.Run) error {
	if !run.Status.IsOpen() || c.startedHere(run) {
		return nil
	}
	// The run may be on this Temporal under another name, or have been recorded without one.
	found, err := c.Engine.Describe(ctx, refOf(run))
	switch {
	case err == nil && isOf(found, run):
		return nil
	case err != nil && !errors.Is(err, engine.ErrNoExecution):
		return err
	}
	here, home, remedy := c.Engine.Identity(), "another Temporal", "Give its --address and --namespace"
	if run.Origin.OwnWorker {
		home, remedy = "a local server", "Use that one, without --address or TEMPORAL_ADDRESS"
	} else if run.Origin.Workflow != "" && here.Local {
		home = "a cluster"
	}
	if recorded := run.Origin.Temporal; recorded != nil {
		if home = recorded.String(); home == here.String() {
			home = "another Temporal of the same name"
		}
	}
	return fault.New(KindOtherTemporal, "The run %s was started on %s, and %s does not have it. %s. "+
		"If that Temporal is gone for good, close the run with: starter run abandon %[1]s", run.ID, home, here, remedy)
}

// isOf tells a run's own workflow from a namesake. Until a worker opens it, only its request can.
func isOf(found engine.Execution, run record.Run) bool {
	return run.Execution != "" || found.Request == run.Request
}

func (c *Client) startedHere(run record.Run) bool {
	here := c.Engine.Identity()
	// A store in the state directory has only ever had one local server, wherever the two have moved.
	if here.Local && run.Origin.OwnWorker && strings.HasPrefix(c.Store.Location, c.Site.StateDir) {
		return true
	}
	return run.Origin.Temporal != nil && run.Origin.Temporal.Is(here)
}
