package retry

import (
	"cmp"
	"slices"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// Present is the project as the retry finds it.
type Present interface {
	// Copies counts the lines of a file that have a digest.
	Copies(file, text string) int
	// HasMoved reports whether a target has another address than it had for a result.
	HasMoved(target string, was record.Kept) bool
}

// Decision is what becomes of one call of the retry.
type Decision struct {
	record.Reuse
	// Earlier is the last of the calls that it takes, and Title describes that.
	Earlier record.PlanEntry
	Title   string
	// Resumes has, by target, where the work that is done anew was left.
	Resumes map[string]record.Kept
	// Unknown names the targets that are left alone because their outcome is unknown.
	Unknown []string
	// Mended says that it is the failed call, with other arguments.
	Mended bool
	// Late says that its branch has changed something since the work that it reuses was done.
	Late bool
	// Changed says that any branch has.
	Changed bool

	repeats []*deed
}

// Repeats reports whether the call must wait for consent.
func (d Decision) Repeats() bool { return len(d.repeats) > 0 }

// Decide changes nothing: that is left to Note. Gathers is set for a call that gathers facts.
func (l *Ledger) Decide(asked record.PlanEntry, gathers bool, now Present) Decision {
	targets, strand := targetsOf(asked), asked.Trace.Strand
	decided := Decision{Resumes: map[string]record.Kept{}, Late: l.changed[strand], Changed: len(l.changed) > 0}
	decided.Takes, decided.Refreshes = make([]record.Take, len(targets)), gathers
	deeds := make([]*deed, len(targets))
	for i := range targets {
		deeds[i] = l.match(asked, i, now)
	}
	if !slices.ContainsFunc(deeds, func(d *deed) bool { return d != nil }) {
		if failed := l.mendedBy(asked, now); failed != nil {
			deeds, decided.Mended = failed.deeds, true
		}
	}
	for i, d := range deeds {
		if d == nil {
			decided.repeats = append(decided.repeats, l.suspects(asked, i, now)...)
			continue
		}
		take := &decided.Takes[i]
		take.Call, decided.Earlier, decided.Title = d.call.key, d.call.PlanEntry, d.call.title
		uncaught := d.Status != wire.Success && d.call.Trace.Caught && !asked.Trace.Caught
		switch {
		case d.unknown && !l.IncludeUnknown:
			take.Kept, decided.Unknown = &d.Kept, append(decided.Unknown, cmp.Or(d.target, "the controller"))
		case d.Run != "" && now.HasMoved(d.target, d.Kept):
			if d.Status == wire.Success && isGuarded(d.call.Trace.Role) && !d.call.allowed {
				decided.repeats = append(decided.repeats, d)
			}
		case d.unknown || d.unfinished || uncaught || (d.doubted && l.CanAsk) || (gathers && l.reapplied[place{batchOf(strand), d.target}]):
			decided.Resumes[d.target] = d.Kept
		default:
			take.Kept = &d.Kept
		}
	}
	return decided
}

// isGone reports whether the call's line has been edited or removed.
func (c *call) isGone(now Present) bool { return now.Copies(c.File, c.Trace.Text) < c.Trace.Copies }

func (d *deed) isFree() bool { return !d.taken && !d.superseded }

// match prefers a deed that lies ahead of the branch, so that removing one of two identical calls
// does not give its success to the other.
func (l *Ledger) match(asked record.PlanEntry, position int, now Present) (passed *deed) {
	wanted := work{asked.Trace.Strand, asked.Function, digestAt(asked, position), targetsOf(asked)[position]}
	for len(l.byWork[wanted]) > 0 && !l.byWork[wanted][0].isFree() {
		l.byWork[wanted] = l.byWork[wanted][1:]
	}
	for _, d := range l.byWork[wanted] {
		had := d.call.Trace
		switch gone := d.call.isGone(now); {
		case !d.isFree(), had.Text != asked.Trace.Text && !gone:
		case asked.Trace.Content != "" && asked.Trace.Content != had.Content:
		case !isGuarded(had.Role) || !l.hasPassed(d.call):
			return d
		case passed == nil && !gone:
			passed = d
		}
	}
	return passed
}

// mendedBy returns the failed call that an action is an edit of, unless it may be a new one put before that.
func (l *Ledger) mendedBy(asked record.PlanEntry, now Present) *call {
	strand := l.byStrand[asked.Trace.Strand]
	at, _ := slices.BinarySearchFunc(strand, l.reached[asked.Trace.Strand]+1, func(c *call, order int) int { return c.order - order })
	next := slices.IndexFunc(strand[at:], func(c *call) bool { return isAction(c.Trace.Role) && !c.allowed })
	if next < 0 {
		return nil
	}
	c := strand[at+next]
	if c.Function != asked.Function || c.File != asked.File || asked.Trace.Kin > c.Trace.Kin || !slices.Equal(c.Targets, asked.Targets) ||
		slices.ContainsFunc(c.deeds, func(d *deed) bool { return !d.isFree() }) ||
		!slices.ContainsFunc(c.deeds, func(d *deed) bool { return d.unfinished || d.unknown }) {
		return nil
	}
	inLoop := slices.ContainsFunc(strand, func(other *call) bool {
		return other != c && other.Function == c.Function && other.Trace.Text == c.Trace.Text && slices.Equal(other.Targets, c.Targets)
	})
	if inLoop || (c.Trace.Text != asked.Trace.Text && !c.isGone(now)) {
		return nil
	}
	return c
}

// suspects are the finished deeds that new work on a target may be a repeat of: the same work from
// elsewhere, other work from the same line, or whatever a line did that is no more.
func (l *Ledger) suspects(asked record.PlanEntry, position int, now Present) (found []*deed) {
	if !isGuarded(asked.Trace.Role) {
		return nil
	}
	at := place{batchOf(asked.Trace.Strand), targetsOf(asked)[position]}
	l.changes[at] = slices.DeleteFunc(l.changes[at], func(d *deed) bool { return d.taken || d.call.allowed })
	for _, d := range l.changes[at] {
		c, sameFunction := d.call, d.call.Function == asked.Function
		sameLine := sameFunction && c.File == asked.File && c.Trace.Text == asked.Trace.Text
		replaced := (sameFunction || d.target != "") && !l.hasPassed(c) && c.isGone(now)
		if (sameFunction && d.digest == digestAt(asked, position)) || (!d.superseded && (sameLine || replaced)) {
			found = append(found, d)
		}
	}
	return found
}

// Repeat is an earlier call, with some of its targets.
type Repeat struct {
	Key, Title, Place string
	Targets           []string
	// Unknown says that it may not have finished.
	Unknown bool
}

// Repeats lists the finished calls that some decisions would repeat. So that one question will do,
// it adds those to come whose lines were edited, or whose targets are the same and have moved.
func (l *Ledger) Repeats(decisions []Decision, now Present) []Repeat {
	listed, places := map[*deed]bool{}, map[place]bool{}
	for _, decided := range decisions {
		for _, d := range decided.repeats {
			listed[d], places[place{batchOf(d.call.Trace.Strand), d.target}] = true, true
		}
	}
	var deeds []*deed
	for _, c := range l.calls {
		for _, d := range c.deeds {
			ahead := places[place{batchOf(c.Trace.Strand), d.target}] && d.isFree() && d.Status == wire.Success &&
				isGuarded(c.Trace.Role) && !c.allowed && !l.hasPassed(c)
			if listed[d] || (ahead && (c.isGone(now) || (d.Run != "" && now.HasMoved(d.target, d.Kept)))) {
				deeds = append(deeds, d)
			}
		}
	}
	return repeatsOf(deeds)
}

func repeatsOf(deeds []*deed) (repeats []Repeat) {
	for _, d := range deeds {
		if c := d.call; len(repeats) == 0 || repeats[len(repeats)-1].Key != c.key {
			repeats = append(repeats, Repeat{Key: c.key, Title: c.title, Place: record.Call{File: c.File, Line: c.Line}.Place()})
		}
		last := &repeats[len(repeats)-1]
		if last.Unknown = last.Unknown || d.unknown; d.target != "" {
			last.Targets = append(last.Targets, d.target)
		}
	}
	return repeats
}
