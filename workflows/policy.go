package workflows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// The result policy. Activities report a target's failure as data, and these decide what it
// means for the run.

// The kinds of error with which a rolling change stops early.
const (
	kindCanary fault.Kind = "rivet/canary-failed"
	kindBudget fault.Kind = "rivet/too-many-failures"
)

// failAfter ends the run as failed if any target has failed, unless errors are caught.
func (r *run) failAfter(step wire.Step) {
	if !r.catchErrors {
		r.failIfAnyFailed(step)
	}
}

func (r *run) failIfAnyFailed(step wire.Step) {
	if r.tally.Failed > 0 && !r.stopped() {
		r.ending.FailedStep = step
		r.stop(wire.Failed, wire.FailedOn(r.spec.Command, r.tally.Failed))
	}
}

// failIfAnyChanged ends the run for drift. Catching errors does not override it, and nor do failed
// targets: one host that is down must not hide the drift of the others.
func (r *run) failIfAnyChanged() {
	if r.tally.Changed == 0 {
		return
	}
	verb := "made"
	if r.spec.Noop {
		verb = "would make"
	}
	reason := fmt.Sprintf("Puppet %s %s: %s", verb, wire.ChangesOn(r.tally.Changes, r.tally.Changed),
		strings.Join(slices.Sorted(slices.Values(r.tally.FirstChanged)), ", "))
	if more := r.tally.Changed - len(r.tally.FirstChanged); more > 0 {
		reason += fmt.Sprintf(" and %d more", more)
	}
	if r.tally.Failed > 0 {
		reason += ". Also, " + wire.Plural(r.tally.Failed, "target") + " failed"
	}
	r.stop(wire.Failed, &wire.Brief{Kind: fault.Drift, Reason: reason + "."})
}

// conclude finishes a run whose last stage was step.
func (r *run) conclude(step wire.Step) (Result, error) {
	r.failAfter(step)
	if r.tally.Failed > 0 {
		r.stop(wire.Partial, nil)
	}
	return r.finish()
}

// halt stops a rolling change. Catching errors does not override it: the limit was asked for.
func (r *run) halt(kind fault.Kind, budget *int) {
	reason := "A canary failed, so the other targets were skipped."
	if kind == kindBudget {
		reason = fmt.Sprintf("%s failed, and at most %d may, so any targets not yet tried were skipped.",
			wire.Plural(r.tally.Failed, "target"), *budget)
	}
	r.stop(wire.Failed, &wire.Brief{Kind: kind, Reason: reason})
}
