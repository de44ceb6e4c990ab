package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
)

// A turn that has this much to commit does so early.
const maxUnsavedBytes, maxUnsavedItems = 16 << 20, 20_000

// planLog replays a plan's entries in order, and then takes new ones.
type planLog struct {
	store *store.Store
	run   string
	// rows are in the store, and read of them have been read or written here.
	rows, read int
	// ahead is what is left to replay of the last row read. It is empty only at the log's end.
	ahead []record.PlanEntry

	next store.PlanCommit
	// unsettled is what has come since the last entry. A replay that ends at that entry will come to
	// it again, so it is committed only with a later one.
	unsettled store.PlanCommit
	// size is about that of what has been committed, and unsaved that of the rest.
	size, unsaved int
	// observe, if set, sees each entry as it is replayed or added.
	observe func(record.PlanEntry)
}

func (l *planLog) isLive() bool { return len(l.ahead) == 0 }

func (l *planLog) load(ctx context.Context) error {
	for len(l.ahead) == 0 && l.read < l.rows {
		entries, size, err := l.store.PlanLogRow(ctx, l.run, l.read)
		if err != nil {
			return err
		}
		l.ahead, l.read, l.size = entries, l.read+1, l.size+size
	}
	return nil
}

// nextIs reports whether the next entry to replay is of a kind.
func (l *planLog) nextIs(kind record.PlanEntryKind) bool {
	return !l.isLive() && l.ahead[0].Kind == kind
}

func (l *planLog) pop(ctx context.Context) (record.PlanEntry, error) {
	entry := l.ahead[0]
	if l.ahead = l.ahead[1:]; l.observe != nil {
		l.observe(entry)
	}
	return entry, l.load(ctx)
}

// replay returns the entry that the log has for a request, if it has not come to its end.
func (l *planLog) replay(ctx context.Context, asked record.PlanEntry, loose bool) (logged record.PlanEntry, found bool, err error) {
	if l.isLive() {
		return asked, false, nil
	}
	if had := l.ahead[0]; had.Kind != asked.Kind || had.ID != asked.ID || had.Function != asked.Function || had.Line != asked.Line ||
		!slices.Equal(had.Targets, asked.Targets) || (had.Digest != asked.Digest && !loose) {
		return logged, false, l.diverged(asked)
	}
	logged, err = l.pop(ctx)
	return logged, true, err
}

func (l *planLog) diverged(asked record.PlanEntry) error {
	had := l.ahead[0]
	difference := fmt.Sprintf("came to %s, where the first had come to %s", describe(asked), describe(had))
	if describe(asked) == describe(had) {
		difference = fmt.Sprintf("came to %s with other targets or arguments than the first", describe(asked))
	}
	at := callSite{File: asked.File, Line: asked.Line}
	if at.File == "" {
		at = callSite{File: had.File, Line: had.Line}
	}
	return at.halt(KindDiverged, "The plan cannot be resumed: its second evaluation %s. Nothing more was started. "+
		"Look for Ruby code in a module that keeps state of its own, or changes its arguments.", difference)
}

func describe(entry record.PlanEntry) string {
	switch {
	case entry.Function == "" && entry.Kind == record.PlanStart:
		return "its end"
	case entry.Function == "":
		return "a wait"
	case entry.File == "":
		return entry.Function
	}
	return fmt.Sprintf("%s (%s:%d)", entry.Function, entry.File, entry.Line)
}

func (l *planLog) add(entry record.PlanEntry) {
	l.settle()
	if l.next.Entries = append(l.next.Entries, entry); l.observe != nil {
		l.observe(entry)
	}
}

// note returns where to put a message, or a change to a group. In a replay it has been committed.
func (l *planLog) note() *store.PlanCommit {
	if !l.isLive() {
		return &store.PlanCommit{}
	}
	return &l.unsettled
}

func (l *planLog) settle() {
	l.next.Events = append(l.next.Events, l.unsettled.Events...)
	l.next.Opened = append(l.next.Opened, l.unsettled.Opened...)
	l.next.Closed = append(l.next.Closed, l.unsettled.Closed...)
	l.unsettled = store.PlanCommit{}
}

func itemsIn(commit store.PlanCommit) int {
	return len(commit.Entries) + len(commit.Events) + len(commit.Opened) + len(commit.Closed)
}

func (l *planLog) count() int { return itemsIn(l.next) + itemsIn(l.unsettled) }

func (l *planLog) hasNews() bool { return l.count() > 0 }

// commitIfLarge would rather have a replay repeat some messages than hold any number of them.
func (l *planLog) commitIfLarge(ctx context.Context) error {
	if l.unsaved < maxUnsavedBytes && l.count() < maxUnsavedItems {
		return nil
	}
	l.settle()
	return l.commit(ctx)
}

// commit outlasts an outage of the store, since a replay would not know what functions have done.
func (l *planLog) commit(ctx context.Context) error {
	if itemsIn(l.next) == 0 && l.next.Outcome == nil {
		return nil
	}
	_, err := backoff.Retry(ctx, func() (int, error) {
		size, err := l.store.CommitPlan(ctx, l.run, l.rows, l.next)
		if err == nil {
			l.size += max(size, l.unsaved)
		} else if !errors.Is(err, store.ErrUnavailable) {
			err = backoff.Permanent(err)
		}
		return size, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(time.Second)), backoff.WithMaxElapsedTime(0))
	if err == nil {
		l.rows++
		l.read, l.next, l.unsaved = l.rows, store.PlanCommit{}, 0
	}
	return err
}

// replay is how a handler asks the log.
func (e *evaluation) replay(ctx context.Context, asked record.PlanEntry, loose bool) (record.PlanEntry, bool, error) {
	return e.log.replay(ctx, asked, loose)
}

// checkRecord stops a plan whose store is behind Temporal. It would repeat what its log has lost.
func (e *evaluation) checkRecord(ctx context.Context) error {
	switch run, err := e.root.Store.Run(ctx, e.root.Run.ID); {
	case err != nil:
		return err
	case !run.Status.IsOpen():
		return store.ErrRunClosed
	case e.log.rows < e.turn.Logged:
		return halt{record.LogIsBehind()}
	case run.Ending.Error != nil: // Its results were found to be behind.
		return halt{run.Ending.Error}
	}
	return nil
}

// unlessOvertaken guards a fill that changes files. A worker that wakes from a freeze would
// otherwise make the change again, long after the call.
func unlessOvertaken(fill func(*evaluation, context.Context, *draft) error) func(*evaluation, context.Context, *draft) error {
	return func(e *evaluation, ctx context.Context, d *draft) error {
		if rows, err := e.root.Store.PlanLogRows(ctx, e.root.Run.ID); err != nil {
			return err
		} else if rows != e.log.rows {
			return store.ErrLogMoved
		}
		return fill(e, ctx, d)
	}
}
