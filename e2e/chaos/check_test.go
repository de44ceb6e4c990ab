//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
	programsEndure rule = "no program crashes"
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
	o.changed = o.rig.changes(o.id)
	hosts := map[string]string{terraformTarget: terraformTarget}
	if o.work == fleet {
		clear(hosts)
		for _, each := range o.rig.targets() {
			hosts[each.name] = each.host
		}
	}
	var reported []string
	for _, item := range o.printed.Items {
		reported = append(reported, item.Target)
		o.checkItem(item, hosts[item.Target])
	}
	if slices.Sort(reported); !slices.Equal(reported, slices.Sorted(maps.Keys(hosts))) {
		o.violate(storeIsWhole, "the run's targets are %v; its error is %v", reported, o.printed.Error)
	}
	for _, name := range o.changed {
		require.Contains(o.rig.t, hosts, name, "the witness names a stranger")
	}
	o.checkStatus()
	if o.work == terraform {
		o.checkState()
	}
	// A frozen worker or a detached process could still act after its run has ended.
	for _, earlier := range o.rig.history {
		if now := o.rig.changes(earlier.id); !slices.Equal(now, earlier.changed) {
			o.violate(atMostOnce, "%s ended with the changes %v, and now has %v", earlier.id, earlier.changed, now)
		}
	}
	o.checkStore()
}

func (o *round) timesChanged(target string) int {
	return len(slices.DeleteFunc(slices.Clone(o.changed), func(name string) bool { return name != target }))
}

func (o *round) checkItem(item harness.Item, host string) {
	times, problem := o.timesChanged(item.Target), item.Problem()
	breaks := func(broken rule) {
		o.violate(broken, "%s ran %d times, and is reported as %s %s %s", item.Target, times, item.Status, problem.Kind, problem.Msg)
	}
	if times > 1 {
		breaks(atMostOnce)
	}
	switch {
	case item.Status == "success":
		if times == 0 {
			breaks(successRan)
		} else if o.work == fleet && item.Value["stdout"] != wholeOutput() && !o.suffered(host, kind.destroysOutput) {
			o.violate(successRan, "%s has the output %q", item.Target, item.Value["stdout"])
		}
	case problem.Kind == fault.OutcomeUnknown:
		if !o.suffered(host, kind.destroysEvidence) {
			breaks(unknownIsRare)
		}
	case problem.Kind == fault.Command:
		// The change never fails, but its runner may live just long enough to see a reboot kill it.
		if !o.suffered(host, func(k kind) bool { return k == rebootHost }) {
			breaks(failureIsFair)
		}
	case times > 0:
		breaks(unstartedIdle)
	case item.Status == "skipped":
		if !o.strict {
			breaks(failureIsFair)
		}
	case !o.suffered(host, func(kind) bool { return true }):
		breaks(failureIsFair)
	}
}

func wholeOutput() string {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

func (o *round) checkStatus() {
	status, exit := "completed", 0
	if slices.ContainsFunc(o.printed.Items, func(item harness.Item) bool { return item.Status != "success" }) {
		status, exit = "failed", 1
	}
	const killed = -1 // just after it had printed
	if o.printed.Status != status || (o.printed.Exit != exit && o.printed.Exit != killed) {
		o.violate(runEnds, "it is %s with exit code %d, for %v: %v", o.printed.Status, o.printed.Exit, o.printed.Statuses(), o.printed.Error)
	}
}

func (o *round) checkState() {
	if locks, _ := filepath.Glob(filepath.Join(o.rig.project.Dir, "infra", ".*.lock.info")); len(locks) > 0 {
		o.violate(stateIsWhole, "%v is left", locks)
	}
	if len(o.changed) == 0 {
		return
	}
	var state struct {
		Outputs   struct{ Run struct{ Value string } }
		Resources []struct{ Instances []struct{ Status string } }
	}
	text := o.rig.project.Read("infra/terraform.tfstate")
	if json.Unmarshal([]byte(text), &state) != nil || state.Outputs.Run.Value != o.id ||
		len(state.Resources) != 1 || len(state.Resources[0].Instances) != 1 || state.Resources[0].Instances[0].Status != "" {
		o.violate(stateIsWhole, "it is %s", text)
	}
	if output, _ := o.printed.Value["run"].(map[string]any); o.printed.Status == "completed" && output["value"] != o.id {
		o.violate(successRan, "the outputs are %v", o.printed.Value)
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
	var printed, shown any
	o.printed.Decode(&printed)
	now := o.rig.show(o.id)
	if json.Unmarshal([]byte(now.Stdout), &shown) != nil || !assert.ObjectsAreEqual(printed, shown) {
		o.violate(storeIsWhole, "the starter printed\n%s\nbut `run show` gives\n%s%s", o.printed.Stdout, now.Stdout, now.Stderr)
	}
}
