package retry

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// KindUnconfirmed ends a retry that would have repeated finished work.
const KindUnconfirmed fault.Kind = "rivet/retry-unconfirmed"

// Earlier is a run that has ended.
type Earlier struct {
	ID      string
	Entries []record.PlanEntry
	Outcome *record.PlanOutcome
	Batches []record.Batch
	// Parts and Ends go by the parts' IDs. Ends has one for each of a part's targets.
	Parts map[string]record.Run
	Ends  map[string][]End
}

// End is how a part ended on one target. Kind is that of a failure.
type End struct {
	record.Kept
	Kind fault.Kind
}

// Add takes the runs of a chain of retries, oldest first.
func (l *Ledger) Add(run Earlier) {
	if l.changed == nil {
		l.index(nil)
	}
	calls := l.read(run)
	if run.Batches != nil {
		l.Batches = run.Batches
	}
	outcomes := map[string]*record.PlanOutcome{"": run.Outcome}
	for _, batch := range l.Batches {
		outcomes[BatchID(batch)] = batch.Outcome
	}
	calls = needed(calls)
	judge(run, calls, outcomes)
	l.index(slices.DeleteFunc(append(calls, l.leftovers()...), func(c *call) bool {
		outcome := outcomes[batchOf(c.Trace.Strand)]
		return batchOf(c.Trace.Strand) != "" && outcome != nil && outcome.Error == nil
	}))
}

// BatchID begins the IDs and the strands of a batch's calls.
func BatchID(batch record.Batch) string { return "b" + strconv.Itoa(batch.Number) }

func (l *Ledger) read(run Earlier) (calls []*call) {
	byID := map[string]*call{}
	for _, entry := range run.Entries {
		l.Note(entry)
		c := byID[entry.ID]
		switch {
		case entry.Kind == record.PlanStart:
			l.Patterns = entry.Targets
		case c != nil:
			c.end(entry)
		case entry.Trace != nil && entry.Kind != record.PlanHeld && entry.Refusal == nil:
			c = l.newCall(run, entry)
			calls, byID[entry.ID] = append(calls, c), c
		}
	}
	return calls
}

func (l *Ledger) newCall(run Earlier, entry record.PlanEntry) *call {
	c := &call{PlanEntry: entry, key: run.ID + "." + entry.ID, title: entry.Function}
	if part, has := run.Parts[c.key]; has {
		c.title = part.Call().Title
	}
	ends := run.Ends[c.key]
	for i, name := range targetsOf(entry) {
		d := &deed{call: c, target: name, digest: digestAt(entry, i)}
		if kept := entry.KeptAt(i); kept != nil {
			before := l.byTarget[[2]string{entry.Reuse.Takes[i].Call, name}]
			d.Kept, d.unknown = *kept, before != nil && before.unknown
		} else if len(ends) > 0 {
			d.Kept, d.unknown = ends[0].Kept, ends[0].Kind == fault.OutcomeUnknown
			d.unfinished = !d.unknown && (d.Step == "" || d.Status == wire.Skipped || ends[0].Kind == fault.Cancelled)
			ends = ends[1:]
		} else {
			d.unfinished = isAction(entry.Trace.Role)
		}
		c.deeds = append(c.deeds, d)
	}
	switch {
	case entry.Kind == record.PlanBegun:
		d := c.deeds[0]
		d.Status, d.unknown, d.unfinished = wire.Failure, entry.Trace.Role == record.RoleEffect, entry.Trace.Role != record.RoleEffect
	case entry.Kind == record.PlanRecord || entry.Said != nil || (entry.Kind == record.PlanCall && entry.Part == nil):
		c.end(entry)
	}
	return c
}

// end takes the entry that gave the plan a call's end.
func (c *call) end(entry record.PlanEntry) {
	if c.seen = true; isAction(c.Trace.Role) {
		return
	}
	c.Said, c.Outcome = entry.Said, entry.Outcome
	d, outcome := c.deeds[0], outcomeOf(entry)
	d.Status, d.unknown, d.unfinished = wire.Success, false, false
	if outcome.Rerun {
		c.deeds = nil // It is called again in any case, and the calls within it are matched.
	} else if len(outcome.Error) > 1 {
		d.Status, d.unknown = wire.Failure, outcome.Error[1] == string(fault.OutcomeUnknown)
	}
}

// needed drops the values on which nothing can have depended. A "no" that ended the plan is so asked again.
func needed(calls []*call) (kept []*call) {
	type following struct{ work, success, write bool }
	after := map[string]following{}
	for _, c := range slices.Backward(calls) {
		if len(c.deeds) == 0 {
			continue
		}
		batch, role, reused := batchOf(c.Trace.Strand), c.Trace.Role, c.KeptAt(0) != nil
		later, succeeded := after[batch], slices.ContainsFunc(c.deeds, func(d *deed) bool { return d.Status == wire.Success || d.unknown })
		switch role {
		case record.RoleValue, record.RoleSecret, record.RoleRead:
			depended := later.write || (later.work && role != record.RoleRead)
			if !c.seen || !succeeded || (!depended && !reused) {
				continue
			}
			c.deeds[0].doubted = role == record.RoleSecret && !later.success && !reused
		default:
			after[batch] = following{work: true, success: later.success || succeeded, write: later.write || role == record.RoleWrite}
		}
		kept = append(kept, c)
	}
	slices.Reverse(kept)
	return kept
}

// judge tells the failures that stopped a plan from those that it caught and got past. The plan is
// given the latter again, and so takes the same path.
func judge(run Earlier, calls []*call, outcomes map[string]*record.PlanOutcome) {
	blamed, blames := blame(outcomes)
	recovered, wentOn := map[work]bool{}, map[string]bool{}
	for _, c := range slices.Backward(calls) {
		strand, batch := c.Trace.Strand, batchOf(c.Trace.Strand)
		outcome := outcomes[batch]
		failedItself := outcome != nil && outcome.Error != nil && outcome.Error.Kind != KindUnconfirmed
		branch := c.key[:strings.LastIndex(c.key, ".")]
		endedBranch := !wentOn[strand] && run.Parts[branch].Status != wire.Completed
		for i, d := range c.deeds {
			switch {
			case d.Status == wire.Success:
				recovered[d.work()] = true
			case d.unknown || d.unfinished || recovered[d.work()] || (c.KeptAt(i) != nil && !failedItself):
			default:
				d.unfinished = !c.seen || endedBranch || blamed[d.Run] || (failedItself && !blames[batch])
			}
		}
		for ; isAction(c.Trace.Role) && !wentOn[strand]; strand = strand[:max(strings.LastIndex(strand, "/"), 0)] {
			wentOn[strand] = true
		}
	}
}

// blame finds the parts whose failures the plan's errors hold, and the batches whose errors hold any.
func blame(outcomes map[string]*record.PlanOutcome) (parts, batches map[string]bool) {
	parts, batches = map[string]bool{}, map[string]bool{}
	for batch, outcome := range outcomes {
		if outcome == nil {
			continue
		}
		for _, piece := range outcome.Details {
			if piece.Status == wire.Failure && piece.Run != "" {
				parts[piece.Run], batches[batch] = true, true
			}
		}
	}
	return parts, batches
}
