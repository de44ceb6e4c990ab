//go:build linux

package chaos

import (
	"time"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
)

// work is a kind of run that faults can meet. Each is declared in a file of its own, with register.
type work struct {
	name string
	// onHosts and onController say where its changes happen, and so which faults can matter.
	onHosts, onController bool
	// A strike waits for fewer than this many changes, as the run may end before one that waits for the last.
	changes int
	// One change takes between shortest and longest.
	shortest, longest time.Duration
	// states are where it can be made to stand still.
	states []state

	// ownFaults are those that only this work can meet. Each of its rounds has them.
	ownFaults []kind

	// begin prepares a round, and returns the command line less its --run-id.
	begin func(*round) []string
	// targets maps those that the run must report to their hosts.
	targets func(*round) map[string]string
	// finalStep is the step that makes the change, if targets can succeed short of it.
	finalStep string
	// stopsEarly says that one target's failure leaves the others skipped.
	stopsEarly bool
	// killedAs are the kinds of error that a change gives if it is killed, or its output is cut.
	killedAs []fault.Kind
	// hasOutput, if set, reports whether a success has all of its output.
	hasOutput func(harness.Item) bool
	// inspect, if set, looks at what the run has left, before the witness is read.
	inspect func(*round)
	// items, if set, finds the targets' reports, which the run itself does not print.
	items func(*round) []harness.Item
	// judge, if set, checks an ending that the targets alone do not decide.
	judge func(*round)
}

// state is a point at which a run stands still, for a fault to meet it there.
type state struct {
	name string
	// step is one that calls testdata/note, and is held there. Otherwise the starter prints shows.
	step, shows string
	flags       []string
	// arrange, if set, is called before the run starts. The run cannot go on until release is.
	arrange func(*round) (release func())
}

func heldAt(step string) state { return state{name: step, step: step} }

var works []*work

func register(w *work) *work {
	works = append(works, w)
	return w
}

// eachHost is the targets of the group "hosts".
func eachHost(o *round) map[string]string {
	targets := map[string]string{}
	for _, h := range o.hosts() {
		targets[h.name()] = h.name()
	}
	return targets
}
