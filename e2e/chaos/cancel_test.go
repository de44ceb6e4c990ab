//go:build linux

package chaos

import (
	"slices"

	"github.com/rivet/rivet/e2e/harness"
)

// cancellation is a cancel that was accepted.
type cancellation struct {
	// mostChanges is how many the run may have begun in all.
	mostChanges int
}

func (o *round) wasCancelled() bool { return o.cancel.Load() != nil }

// endedCancelled allows for a run that does not stand still, and is over before the cancel reaches it.
func (o *round) endedCancelled() bool {
	return o.wasCancelled() && (o.at != nil || o.printed.Status == "cancelled")
}

// cancelWith returns nil if the cancel was not accepted, as it need not be while a server is down.
func (o *round) cancelWith(program string, arguments ...string) (heal func()) {
	before := len(o.rig.witness.changes(o.id))
	if harness.Launch(o.rig.t, o.rig.project.Command(program, arguments...)).Wait().Exit != 0 {
		return nil
	}
	if o.at == nil { // Changes that were launched may not have written their lines yet.
		before = len(o.rig.witness.changes(o.id)) + window
	}
	o.cancel.Store(&cancellation{mostChanges: before})
	return nothingToHeal
}

func (o *round) cancelRun() (heal func()) {
	return o.cancelWith(o.rig.program, "run", "cancel", o.id, "--detach")
}

// cancelInTemporal is the Web UI's button, which needs no store.
func (o *round) cancelInTemporal() (heal func()) {
	return o.cancelWith("sh", "-c", `[ -n "$TEMPORAL_ADDRESS" ] || eval "$(starter server env)"; temporal workflow cancel --workflow-id "$0"`, o.id)
}

// cancelUnserved cancels a run that has no worker, and that would be free to go on if it had.
func (o *round) cancelUnserved() (heal func()) {
	revive := o.rig.killPrograms()
	defer revive()
	o.release()
	return o.cancelRun()
}

// killPrograms keeps the starter and the workers down until revive.
func (r *rig) killPrograms() (revive func()) {
	programs := slices.Concat([]*slot{r.starter}, r.workers)
	for _, program := range programs {
		program.down.Lock()
		if process := program.current(); process != nil {
			process.Kill()
		}
	}
	return func() {
		for _, program := range programs {
			program.down.Unlock()
		}
	}
}
