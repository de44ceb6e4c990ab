//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
)

type rule string

const (
	atMostOnce     rule = "no change runs twice"
	successRan     rule = "a success ran, to its end"
	unstartedIdle  rule = "what is reported as not started did not run"
	unknownIsRare  rule = "an outcome is unknown only if its evidence was destroyed"
	failureIsFair  rule = "a target fails or is skipped only for a cause"
	runEnds        rule = "the run ends, with the status that its targets give it"
	storeIsWhole   rule = "the store is whole"
	stateIsWhole   rule = "Terraform's state is whole and unlocked"
	filesAreWhole  rule = "a file arrives whole or not at all"
	cancelHolds    rule = "nothing starts once a cancel is accepted"
	programsEndure rule = "no program crashes"
	valueHolds     rule = "a plan has the value and the messages of an undisturbed run"
	nothingIsLeft  rule = "no workflow is left open"
)

type violation struct {
	rule   rule
	detail string
}

func (o *round) violate(broken rule, format string, args ...any) {
	o.violations = append(o.violations, violation{broken, fmt.Sprintf(format, args...)})
}

// check compares what Rivet reported with what the witness saw. Every fault has been undone by now.
func (o *round) check() {
	if o.work.inspect != nil {
		o.work.inspect(o)
	}
	if o.items = o.printed.Items; o.work.items != nil {
		o.items = o.work.items(o)
	}
	o.changed = o.rig.witness.changes(o.id)
	o.checkChanges()
	o.checkItems(o.work.targets(o))
	if o.work.judge != nil {
		o.work.judge(o)
	} else {
		o.checkStatus()
	}
	o.checkNeighbours()
	// A frozen worker or a detached process could still act after its run has ended.
	for _, earlier := range o.rig.history {
		if now := o.rig.witness.changes(earlier.id); !slices.Equal(now, earlier.changed) {
			o.violate(atMostOnce, "%s ended with the changes %v, and now has %v", earlier.id, earlier.changed, now)
		}
	}
	o.checkStore()
}

func (o *round) checkChanges() {
	for _, change := range slices.Compact(slices.Sorted(slices.Values(o.changed))) {
		if times := count(o.changed, change); times > 1 {
			o.violate(atMostOnce, "%s ran %d times", change, times)
		}
	}
	if cancel := o.cancel.Load(); cancel != nil && len(o.changed) > cancel.mostChanges {
		o.violate(cancelHolds, "%v began after it", o.changed[cancel.mostChanges:])
	}
}

// checkItems takes the hosts of the targets that the run must report.
func (o *round) checkItems(hosts map[string]string) {
	var reported []string
	for _, item := range o.items {
		reported = append(reported, item.Target)
		o.checkItem(item, hosts[item.Target])
	}
	untouched := !slices.ContainsFunc(o.changed, func(change string) bool { return hosts[change] != "" })
	if o.wasCancelled() && len(reported) == 0 && untouched {
		return // It had not got as far as its targets.
	}
	if slices.Sort(reported); !slices.Equal(reported, slices.Sorted(maps.Keys(hosts))) {
		o.violate(storeIsWhole, "the run's targets are %v; its error is %v", reported, o.printed.Error)
	}
}

func (o *round) checkItem(item harness.Item, host string) {
	times, problem := count(o.changed, item.Target), item.Problem()
	breaks := func(broken rule) {
		o.violate(broken, "%s ran %d times, and is reported as %s %s %s", item.Target, times, item.Status, problem.Kind, problem.Msg)
	}
	if item.Status == "success" && o.work.finalStep != "" && o.printed.Status != "completed" && !slices.Contains(item.CompletedSteps, o.work.finalStep) {
		item.Status = "skipped" // It succeeded in a part that came before the change.
	}
	switch {
	case item.Status == "success":
		if times == 0 {
			breaks(successRan)
		} else if o.work.hasOutput != nil && !o.work.hasOutput(item) && !o.suffered(host, kind.destroysOutput) {
			o.violate(successRan, "%s has the value %.500v", item.Target, item.Value)
		}
	case problem.Kind == fault.OutcomeUnknown:
		terminated := o.had(terminatePart) && slices.Contains(o.stopped, item.Target)
		if !o.suffered(host, kind.destroysEvidence) && !o.lostTrack() && !terminated {
			breaks(unknownIsRare)
		}
	case problem.Kind == fault.Cancelled:
		if !o.wasCancelled() && !slices.Contains(o.stopped, item.Target) {
			breaks(failureIsFair)
		}
	case times > 0 && slices.Contains(o.work.killedAs, problem.Kind):
		// The change never fails, but its runner may live just long enough to see a reboot kill it.
		// Puppet's verdict is in its output, so that can be lost too.
		if !o.suffered(host, func(k kind) bool { return k == rebootHost || (k.destroysOutput() && problem.Kind != fault.Command) }) {
			breaks(failureIsFair)
		}
	case times > 0:
		breaks(unstartedIdle)
	case item.Status == "skipped":
		if !o.hadCauseToStop() && !slices.Contains(o.stopped, item.Target) {
			breaks(failureIsFair)
		}
	case !o.suffered(host, func(kind) bool { return true }):
		breaks(failureIsFair)
	}
}

// lostTrack reports whether Rivet's own record of the whole run was harmed.
func (o *round) lostTrack() bool {
	return o.had(restoreStore) || o.had(restoreServed) || o.had(terminateRoot)
}

func (o *round) hadCauseToStop() bool {
	anyFailed := slices.ContainsFunc(o.printed.Items, func(item harness.Item) bool { return item.Status == "failure" })
	return o.wasCancelled() || o.lostTrack() || (anyFailed && (o.strict || o.work.stopsEarly))
}

func (o *round) checkStatus() {
	status, exit := "completed", 0
	if slices.ContainsFunc(o.printed.Items, func(item harness.Item) bool { return item.Status != "success" }) {
		status, exit = "failed", 1
	}
	if o.endedCancelled() {
		status, exit = "cancelled", 130
	}
	if !o.endedAs(status, exit) {
		o.violate(runEnds, "it is %s with exit code %d, for %v: %v", o.printed.Status, o.printed.Exit, o.printed.Statuses(), o.printed.Error)
	}
}

func (o *round) endedAs(status string, exit int) bool {
	const killed = -1 // just after it had printed
	return o.printed.Status == status && (o.printed.Exit == exit || o.printed.Exit == killed)
}

// checkNeighbours expects one change of each, on the controller.
func (o *round) checkNeighbours() {
	for _, run := range o.neighbours {
		switch times := len(o.rig.witness.changes(run.ID)); {
		case times > 1:
			o.violate(atMostOnce, "%s ran %d times", run.ID, times)
		case run.Status == "completed" && times == 0:
			o.violate(successRan, "%s changed nothing", run.ID)
		case run.Status != "completed" && !o.suffered(terraformTarget, func(kind) bool { return true }):
			o.violate(failureIsFair, "%s is %q: %s%s", run.ID, run.Status, run.Stdout, run.Stderr)
		}
	}
}

// checkProcesses also keeps the end of each program's log, for the report of a violation.
func (o *round) checkProcesses() {
	const tail = 3000
	for _, program := range append([]*slot{o.rig.starter}, o.rig.workers...) {
		for _, process := range program.retire() {
			stdout, stderr := process.Output()
			o.logs += fmt.Sprintf("--- %s, process %d\n%.500s\n%s\n", program.name, process.Process.Pid, stdout, stderr[max(0, len(stderr)-tail):])
			// A worker may refuse to start while a server is down, but must outlast that once it serves.
			gaveUp := process.HasEnded() && process.ProcessState.Exited() && hasServed(process)
			if gaveUp || strings.Contains(stderr, "\ngoroutine ") {
				o.violate(programsEndure, "%s ended by itself: %.3000s", program.name, stderr)
			}
		}
	}
}

func (o *round) checkShow() {
	var printed, shown map[string]any
	o.printed.Decode(&printed)
	now := o.rig.show(o.id)
	err := json.Unmarshal([]byte(now.Stdout), &shown)
	// A command adds its own warnings to the run's, such as that no worker serves it.
	delete(printed, "warnings")
	delete(shown, "warnings")
	if err != nil || !assert.ObjectsAreEqual(printed, shown) {
		o.violate(storeIsWhole, "the starter printed\n%s\nbut `run show` gives\n%s%s", o.printed.Stdout, now.Stdout, now.Stderr)
	}
}
