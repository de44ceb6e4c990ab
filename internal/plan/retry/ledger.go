// Package retry decides what a plan's retry reuses of the runs before it.
//
// An earlier call is a deed on each of its targets. A call of the retry takes the next deed that has
// its branch, function, arguments and target, so each deed stands in for one call at most.
package retry

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// call is one of an earlier run's.
type call struct {
	record.PlanEntry
	// key is unique among all runs.
	key, title string
	order      int
	deeds      []*deed
	// seen says that the plan was given its end.
	seen bool
	// allowed says that this run may repeat it.
	allowed bool
}

// deed is a call on one target. A function that has no targets has one, with no name.
type deed struct {
	record.Kept
	call           *call
	target, digest string

	// unfinished is to be done again, and unknown only on request. doubted is a secret that never worked.
	unfinished, unknown, doubted bool
	taken                        bool
	// superseded has had other work done in its place, so it is neither reused nor repeated unasked.
	superseded bool
}

// work is what makes two deeds the same.
type work struct{ strand, function, digest, target string }

func (d *deed) work() work { return work{d.call.Trace.Strand, d.call.Function, d.digest, d.target} }

// place is a target, within one batch.
type place struct{ batch, target string }

func batchOf(strand string) string {
	batch, _, _ := strings.Cut(strand, "/")
	return batch
}

// Ledger is what the earlier runs have done, less what this one has taken. Its zero value is empty.
type Ledger struct {
	// IncludeUnknown repeats work whose outcome is unknown. CanAsk says that a question can be answered.
	IncludeUnknown, CanAsk bool
	// Batches are those of the latest run that had any, and Patterns its -t.
	Batches  []record.Batch
	Patterns []string

	calls    []*call
	byTarget map[[2]string]*deed
	byKey    map[string]*call
	byWork   map[work][]*deed
	byStrand map[string][]*call
	// changes are the deeds that must not be repeated unasked.
	changes map[place][]*deed
	// reapplied are the targets of applies that are to be done again.
	reapplied map[place]bool

	// reached is the order of the latest call that each strand has taken, and changed has those that have changed something.
	reached map[string]int
	changed map[string]bool
}

func isAction(role record.Role) bool { return role == record.RoleChange || role == record.RoleLook }

func isGuarded(role record.Role) bool { return role == record.RoleChange || role == record.RoleEffect }

func targetsOf(entry record.PlanEntry) []string {
	if isAction(entry.Trace.Role) {
		return entry.Targets
	}
	return []string{""}
}

func digestAt(entry record.PlanEntry, position int) string {
	if each := entry.Trace.Each; each != nil {
		return each[position]
	}
	return entry.Digest
}

func (l *Ledger) index(calls []*call) {
	l.calls, l.byTarget, l.byKey, l.byWork, l.byStrand = calls, map[[2]string]*deed{}, map[string]*call{}, map[work][]*deed{}, map[string][]*call{}
	l.changes, l.reapplied, l.reached, l.changed = map[place][]*deed{}, map[place]bool{}, map[string]int{}, map[string]bool{}
	for i, c := range calls {
		strand := c.Trace.Strand
		c.order, c.allowed, l.byKey[c.key], l.byStrand[strand] = i+1, false, c, append(l.byStrand[strand], c)
		for _, d := range c.deeds {
			if d.taken {
				continue
			}
			at := place{batchOf(strand), d.target}
			l.byTarget[[2]string{c.key, d.target}], l.byWork[d.work()] = d, append(l.byWork[d.work()], d)
			if isGuarded(c.Trace.Role) && (d.unknown || d.Status == wire.Success) {
				l.changes[at] = append(l.changes[at], d)
			}
			if c.Function == "apply" && (d.unfinished || (d.unknown && l.IncludeUnknown)) && !d.superseded {
				l.reapplied[at] = true
			}
		}
	}
}

// Note takes each entry of a retry's log, whether it is new or replayed.
func (l *Ledger) Note(entry record.PlanEntry) {
	if entry.Reuse == nil {
		return
	}
	for _, key := range entry.Reuse.Allowed {
		if c := l.byKey[key]; c != nil {
			c.allowed = true
		}
	}
	for i, take := range entry.Reuse.Takes {
		trace := entry.Trace
		if take.Kept == nil && trace.Role == record.RoleChange && !entry.Reuse.Refreshes {
			l.changed[trace.Strand] = true
		}
		d := l.byTarget[[2]string{take.Call, targetsOf(entry)[i]}]
		if d == nil {
			continue
		}
		if d.taken = d.digest == digestAt(entry, i); !d.taken {
			d.superseded = true
		}
		if isGuarded(trace.Role) || isAction(trace.Role) {
			l.reached[trace.Strand] = max(l.reached[trace.Strand], d.call.order)
		}
	}
}

func (l *Ledger) hasPassed(c *call) bool { return c.order < l.reached[c.Trace.Strand] }

// leftovers are the calls that a run has not taken whole, for the retry after it.
func (l *Ledger) leftovers() []*call {
	return slices.DeleteFunc(l.calls, func(c *call) bool {
		left := false
		for _, d := range c.deeds {
			d.superseded = d.superseded || c.allowed || (isGuarded(c.Trace.Role) && l.hasPassed(c))
			left = left || !d.taken
		}
		return !left
	})
}

// Unreached lists the finished actions that this run has not come to.
func (l *Ledger) Unreached() []Repeat {
	var left []*deed
	for _, c := range l.calls {
		for _, d := range c.deeds {
			if c.Trace.Role == record.RoleChange && !c.allowed && !d.taken && !d.superseded && d.Status == wire.Success {
				left = append(left, d)
			}
		}
	}
	return repeatsOf(left)
}

// outcomeOf reads the evaluator's form of what a Ruby function did.
func outcomeOf(entry record.PlanEntry) (outcome struct {
	Rerun bool
	// Error is a message, a kind and details.
	Error []any
},
) {
	_ = json.Unmarshal(entry.Outcome, &outcome) // A value that nests too deeply is still neither.
	return outcome
}
