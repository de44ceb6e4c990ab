//go:build linux

package chaos

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
)

// The mutant breaks one rule. This shows that the others can be broken too.
func TestFalseReportsAreViolations(t *testing.T) {
	failure := func(why fault.Kind) harness.Item {
		return harness.Item{Status: "failure", Value: map[string]any{"_error": fault.New(why, "It failed.")}}
	}
	success := harness.Item{Status: "success", Value: map[string]any{"stdout": wholeOutput()}}
	skipped, unknown := harness.Item{Status: "skipped"}, failure(fault.OutcomeUnknown)

	for name, c := range map[string]struct {
		item  harness.Item
		times int
		hit   hit
		want  rule
	}{
		"a second run":                         {item: success, times: 2, want: atMostOnce},
		"a success that never ran":             {item: success, want: successRan},
		"a success without its output":         {item: harness.Item{Status: "success"}, times: 1, hit: on("h1", cutSSH), want: successRan},
		"a skip that ran":                      {item: skipped, times: 1, want: unstartedIdle},
		"a skip without a budget":              {item: skipped, want: failureIsFair},
		"an unreached host that ran":           {item: failure(fault.Connect), times: 1, hit: on("h1", cutSSH), want: unstartedIdle},
		"a healthy host that failed":           {item: failure(fault.Connect), hit: on("", killWorker), want: failureIsFair},
		"a change that a cut killed":           {item: failure(fault.Command), times: 1, hit: on("h1", cutSSH), want: failureIsFair},
		"a cancel that nobody asked for":       {item: failure(fault.Cancelled), times: 1, want: failureIsFair},
		"a skip that ran, in a restored store": {item: skipped, times: 1, hit: on("", restoreStore), want: unstartedIdle},
		"unknown after a full disk":            {item: unknown, times: 1, hit: on("h1", fillTargetDisk), want: unknownIsRare},
		"unknown for another's reboot":         {item: unknown, times: 1, hit: on("h2", rebootHost), want: unknownIsRare},
	} {
		c.item.Target = "web"
		o := &round{recipe: recipe{work: commands}, changed: slices.Repeat([]string{"web"}, c.times), hits: []hit{c.hit}}
		o.checkChanges()
		if o.checkItem(c.item, "h1"); assert.Len(t, o.violations, 1, name) {
			assert.Equal(t, c.want, o.violations[0].rule, name)
		}
	}
}

func TestAnIgnoredCancelIsAViolation(t *testing.T) {
	o := &round{recipe: recipe{work: commands, at: &commands.states[0]}, changed: []string{"a", "b"}, printed: harness.Run{Status: "completed"}}
	o.cancel.Store(&cancellation{mostChanges: 1})
	o.checkChanges()
	o.checkStatus()
	if assert.Len(t, o.violations, 2) {
		assert.Equal(t, []rule{cancelHolds, runEnds}, []rule{o.violations[0].rule, o.violations[1].rule})
	}
}

func TestFalseValuesAreViolations(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*round)
		want  []rule
	}{
		"nothing":                      {spoil: func(*round) {}},
		"a value that was drawn again": {func(o *round) { o.printed.Value["drawn"] = "another" }, []rule{valueHolds}},
		"a sleep cut short":            {func(o *round) { o.printed.Value["slept"] = false }, []rule{valueHolds}},
		"a failure seen as a success":  {func(o *round) { o.items[1].Status = "failure" }, []rule{valueHolds}},
		"a function that never ran":    {func(o *round) { o.changed = nil }, []rule{successRan}},
		"unknown after a cut":          {func(o *round) { o.printed.Value["noted"] = string(fault.OutcomeUnknown) }, []rule{valueHolds}},
		"a divergence": {func(o *round) {
			o.printed.Status, o.printed.Exit, o.printed.Error = "failed", 1, fault.New("rivet/plan-diverged", "It did.")
		}, []rule{runEnds}},
		"a restore that went unnoticed": {func(o *round) { o.hits[0].kind = restoreStore }, []rule{runEnds}},
	} {
		o := &round{rig: &rig{t: t, hosts: []*host{{Host: "h1"}}}, changed: []string{functionChange}, hits: []hit{on("h1", cutSSH)}}
		for _, way := range o.rig.ways() {
			o.items = append(o.items, harness.Item{Target: way.name, Status: "success"})
		}
		o.printed = harness.Run{Status: "completed", Value: o.undisturbed("drawn")}
		c.spoil(o)
		o.checkPlan("drawn")
		var broken []rule
		for _, v := range o.violations {
			broken = append(broken, v.rule)
		}
		assert.Equal(t, c.want, broken, name)
	}
}

func on(host string, k kind) hit { return hit{strike: strike{kind: k}, host: host} }
