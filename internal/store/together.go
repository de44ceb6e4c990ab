package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"

	"github.com/rivet/rivet/internal/record"
)

// stepChange is a change that many targets make at about the same time. It may be rolled back and
// called again, and must use the context that it is given.
type stepChange struct {
	apply func(context.Context, *sql.Tx) ([]record.Event, error)
	// logs says that the buffered events go first.
	logs bool
}

// commitLine holds the changes that wait for SQLite's one writer. Whoever is first commits them all.
type commitLine struct {
	mutex   sync.Mutex
	waiting []*waitingChange
}

type waitingChange struct {
	stepChange
	abandoned func() error
	// woken closes when the change has its outcome, or has come first in the line.
	woken   chan struct{}
	settled bool
	err     error
}

var errNeighbourPanicked = errors.New("another change in the same commit broke off")

// commitTogether returns once the change is durable. It adds no wait: a commit takes only those
// that came while the last one was written.
func (s *Store) commitTogether(ctx context.Context, change stepChange) error {
	// PostgreSQL has several writers, groups their commits itself, and could deadlock on a mix of row locks.
	if s.writer.door == "" {
		return s.commitAll(ctx, []stepChange{change})
	}
	own := &waitingChange{stepChange: change, abandoned: ctx.Err, woken: make(chan struct{}), err: classify(errNeighbourPanicked)}
	if !s.line.join(own) {
		<-own.woken
	}
	if !own.settled {
		group := s.line.snapshot()
		defer s.line.release(group)
		// A cancel would roll back the others' changes too.
		s.commitGroup(context.WithoutCancel(ctx), group)
	}
	return own.err
}

// commitGroup gives each change its outcome. One that fails takes no other with it.
func (s *Store) commitGroup(ctx context.Context, group []*waitingChange) {
	var wanted []*waitingChange
	var changes []stepChange
	for _, member := range group {
		if err := member.abandoned(); err != nil {
			member.err = classify(err)
		} else {
			wanted, changes = append(wanted, member), append(changes, member.stepChange)
		}
	}
	if len(changes) == 0 {
		return
	}
	err := s.commitAll(ctx, changes)
	for _, member := range wanted {
		if err == nil || len(wanted) == 1 || errors.Is(err, ErrUnavailable) {
			member.err = err
		} else {
			s.commitGroup(ctx, []*waitingChange{member})
		}
	}
}

func (s *Store) commitAll(ctx context.Context, changes []stepChange) error {
	applyAll := func(tx *sql.Tx) (all []record.Event, err error) {
		for _, change := range changes {
			events, err := change.apply(ctx, tx)
			if err != nil {
				return nil, err
			}
			all = append(all, events...)
		}
		return all, nil
	}
	if slices.ContainsFunc(changes, func(change stepChange) bool { return change.logs }) {
		return s.transactWithEvents(ctx, applyAll)
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := applyAll(tx)
		return err
	})
}

func (l *commitLine) join(change *waitingChange) (isFirst bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.waiting = append(l.waiting, change)
	return len(l.waiting) == 1
}

func (l *commitLine) snapshot() []*waitingChange {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return slices.Clone(l.waiting)
}

// release lets the first's followers go, and wakes the next to be first.
func (l *commitLine) release(group []*waitingChange) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, member := range group[1:] {
		member.settled = true
		close(member.woken)
	}
	if l.waiting = slices.Delete(l.waiting, 0, len(group)); len(l.waiting) > 0 {
		close(l.waiting[0].woken)
	}
}
