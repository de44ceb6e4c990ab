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

func on(host string, k kind) hit { return hit{strike: strike{kind: k}, host: host} }
