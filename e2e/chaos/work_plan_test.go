//go:build linux

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// functionChange is the witness's line for the plan's Ruby function.
const functionChange = "controller/function"

// plans runs testdata/project/plans/init.pp, which changes the same targets as commands does.
var plans = register(&work{
	name: "plan", onHosts: true, changes: waysPerHost * hostsPerRig, shortest: 200 * time.Millisecond, longest: 1500 * time.Millisecond,
	states: []state{
		heldAt("command"), heldAt("function"), {name: "sleep", shows: "Napping"}, heldAt("aside"), heldAt("branch"),
	},
	ownFaults: []kind{killEvaluator}, killedAs: commands.killedAs, targets: commands.targets, hasOutput: commands.hasOutput,
	begin: func(o *round) []string {
		change := shellquote.Join("sh", "-c", o.rig.project.Read("change.sh"), "change.sh", o.id, o.seconds())
		nap := cmp.Or(o.nap, 500*time.Millisecond)
		if o.at != nil && o.at.name == "sleep" {
			nap = time.Hour
		}
		return []string{
			"plan", "run", "demo", "--concurrency", strconv.Itoa(o.window()), "run=" + o.id, "witness=" + o.rig.witness.dir,
			"change=" + change, fmt.Sprintf("seconds=%ss", o.seconds()), fmt.Sprint("laps=", o.laps), fmt.Sprint("nap=", nap.Seconds()),
		}
	},
	items: (*round).itemsOfCalls,
	judge: func(o *round) {
		drawn, _ := os.ReadFile(filepath.Join(o.rig.witness.dir, o.id+".drawn")) // The function may not have run.
		o.checkPlan(string(drawn))
		o.checkMessage()
		o.checkWorkflows()
	},
})

// itemsOfCalls asks for each call's own report, since a plan that is cut short prints none. A
// target that no call has counts as skipped.
func (o *round) itemsOfCalls() (items []harness.Item) {
	db := o.rig.openStore()
	defer db.Close()
	for _, part := range o.query(db, `SELECT DISTINCT id FROM runs JOIN targets ON run = id WHERE root = $1 AND name LIKE '%-%'`, o.id) {
		items = append(items, o.rig.show(part).Run().Items...)
	}
	items = slices.DeleteFunc(items, func(item harness.Item) bool { return item.Target == "device" })
	for _, way := range o.rig.ways() {
		if slices.ContainsFunc(items, func(item harness.Item) bool { return item.Target == way.name }) {
			continue
		}
		item := harness.Item{Target: way.name, Status: "skipped"}
		if problem := o.printed.Error; problem != nil && problem.Kind == fault.OutcomeUnknown {
			item.Status, item.Value = "failure", map[string]any{"_error": problem}
		}
		items = append(items, item)
	}
	return items
}

// checkPlan takes what the plan had drawn when it called its function.
func (o *round) checkPlan(drawn string) {
	status, exit, why := "completed", 0, []fault.Kind{""}
	switch {
	case o.endedCancelled():
		status, exit, why = "cancelled", 130, []fault.Kind{fault.Cancelled}
	case o.had(terminateRoot):
		status, exit, why = "failed", 1, []fault.Kind{fault.Engine}
	case o.had(restoreStore) || o.had(restoreServed):
		status, exit, why = "failed", 1, []fault.Kind{fault.OutcomeUnknown, "rivet/store-behind"}
	}
	var got fault.Kind
	if o.printed.Error != nil {
		got = o.printed.Error.Kind
	}
	if !o.endedAs(status, exit) || !slices.Contains(why, got) {
		o.violate(runEnds, "it is %s with exit code %d: %v", o.printed.Status, o.printed.Exit, o.printed.Error)
	} else if status == "completed" {
		if want := o.undisturbed(drawn); !assert.ObjectsAreEqual(want, o.printed.Value) {
			o.violate(valueHolds, "it is %v, and not %v", o.printed.Value, want)
		}
	}
}

// undisturbed is the plan's value, less only what the calls' reports and the faults account for.
func (o *round) undisturbed(drawn string) (value map[string]any) {
	succeeded, lengths := []string{}, []string{}
	for i, way := range o.rig.ways() {
		at := slices.IndexFunc(o.items, func(item harness.Item) bool { return item.Target == way.name })
		if o.items[at].Status == "success" {
			succeeded = append(succeeded, way.name)
		}
		if stdout, _ := o.items[at].Value["stdout"].(string); i < hostsPerRig {
			lengths = append(lengths, fmt.Sprint(way.name, " ", len(stdout)))
		}
	}
	want := map[string]any{"succeeded": succeeded, "lengths": lengths, "laps": o.laps, "slept": true, "noted": "noted", "drawn": drawn}
	wasCutOff := slices.ContainsFunc(o.hits, func(h hit) bool { return h.kind.interruptsTurns() })
	if wasCutOff && o.printed.Value["noted"] == string(fault.OutcomeUnknown) {
		if want["noted"] = fault.OutcomeUnknown; drawn == "" {
			want["drawn"] = o.printed.Value["drawn"]
		}
	} else if !slices.Contains(o.changed, functionChange) {
		o.violate(successRan, "the function did not run")
	}
	for lap := range o.laps {
		if !slices.Contains(o.changed, fmt.Sprint("lap/", lap+1)) {
			o.violate(successRan, "lap %d did not run", lap+1)
		}
	}
	text, err := json.Marshal(want)
	require.NoError(o.rig.t, err)
	require.NoError(o.rig.t, json.Unmarshal(text, &value))
	return value
}

func (o *round) checkMessage() {
	if drawn, has := o.printed.Value["drawn"].(string); has {
		log := harness.Launch(o.rig.t, o.rig.command("run", "logs", o.id)).Wait().Stdout
		if times := strings.Count(log, "Napping"); times != 1 || !strings.Contains(log, "Napping on "+drawn) {
			o.violate(valueHolds, "the log has the plan's message %d times, for %q", times, drawn)
		}
	}
}
