package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/record"
)

const flushDelay = 100 * time.Millisecond

// eventBuffer lets events share the commits of results, instead of each paying for its own.
type eventBuffer struct {
	// writing is held from taking events to committing them, which keeps them in order.
	writing sync.Mutex

	mutex   sync.Mutex
	pending []record.Event
	timer   *time.Timer
}

// Emit adds an event to a run's log soon, and at the latest with the next result.
func (s *Store) Emit(event record.Event) {
	event.At = time.Now()
	s.events.mutex.Lock()
	defer s.events.mutex.Unlock()
	s.events.pending = append(s.events.pending, event)
	if s.events.timer == nil {
		// After a failure the events wait for the next write.
		s.events.timer = time.AfterFunc(flushDelay, func() { _ = s.Flush(context.Background()) })
	}
}

// Flush writes the buffered events.
func (s *Store) Flush(ctx context.Context) error { return s.transactWithEvents(ctx, nil) }

func (b *eventBuffer) take() []record.Event {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.timer != nil {
		b.timer.Stop()
	}
	taken := b.pending
	b.pending, b.timer = nil, nil
	return taken
}

func (b *eventBuffer) putBack(events []record.Event) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.pending = append(events, b.pending...)
}

// transactWithEvents commits a change, the buffered events, and then the change's own events.
func (s *Store) transactWithEvents(ctx context.Context, change func(*sql.Tx) ([]record.Event, error)) error {
	s.events.writing.Lock()
	defer s.events.writing.Unlock()
	buffered := s.events.take()
	if change == nil && len(buffered) == 0 {
		return nil
	}
	err := s.transact(ctx, func(tx *sql.Tx) (err error) {
		var own []record.Event
		if change != nil {
			if own, err = change(tx); err != nil {
				return err
			}
		}
		return s.insertEvents(ctx, tx, slices.Concat(buffered, own))
	})
	if err != nil {
		s.events.putBack(buffered)
	}
	return err
}

// insertEvents numbers events from a counter in the run's row. Its lock makes the numbers
// visible in order, which a PostgreSQL sequence would not, so a follower misses none.
func (s *Store) insertEvents(ctx context.Context, tx *sql.Tx, events []record.Event) error {
	byRun := map[string][]record.Event{}
	for _, event := range events {
		byRun[event.Run] = append(byRun[event.Run], event)
	}
	for _, run := range slices.Sorted(maps.Keys(byRun)) {
		var last int64
		err := tx.QueryRowContext(ctx, `UPDATE runs SET last_event = last_event + $2 WHERE id = $1 RETURNING last_event`,
			run, len(byRun[run])).Scan(&last)
		if errors.Is(err, sql.ErrNoRows) {
			continue // The run was pruned.
		} else if err != nil {
			return err
		}
		for i, event := range byRun[run] {
			if event.At.IsZero() {
				event.At = time.Now()
			}
			sequence := last - int64(len(byRun[run])-1-i)
			sealed, err := sealJSON(s.sealer, eventContent.at(run, sequence), event)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO events (run, sequence, content, warning) VALUES ($1, $2, $3, $4)`,
				run, sequence, sealed, event.IsWarning()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) scanEvent(row scanner, run string) (record.Event, error) {
	var sequence int64
	var sealed []byte
	if err := row.Scan(&sequence, &sealed); err != nil {
		return record.Event{}, err
	}
	event, err := openJSON[record.Event](s.sealer, eventContent.at(run, sequence), sealed)
	event.Run, event.Sequence = run, sequence
	return event, err
}

// Warnings calls visit for each warning in a root's log, in order.
func (s *Store) Warnings(ctx context.Context, root string, visit func(record.Event)) error {
	return s.each(ctx, func(row scanner) error {
		event, err := s.scanEvent(row, root)
		if err == nil {
			visit(event)
		}
		return err
	}, `SELECT sequence, content FROM events WHERE run = $1 AND warning ORDER BY sequence`, root)
}

// Events calls visit for a run's events after a sequence number, and returns the last number.
func (s *Store) Events(ctx context.Context, run string, after int64, visit func(record.Event)) (int64, error) {
	// Pages keep the query short while visit waits for a slow terminal, or for a person.
	const pageSize = 64
	for {
		var page []record.Event
		if err := s.each(ctx, func(row scanner) error {
			event, err := s.scanEvent(row, run)
			page = append(page, event)
			return err
		}, `SELECT sequence, content FROM events WHERE run = $1 AND sequence > $2 ORDER BY sequence LIMIT $3`,
			run, after, pageSize); err != nil {
			return after, err
		}
		for _, event := range page {
			visit(event)
			after = event.Sequence
		}
		if len(page) < pageSize {
			return after, nil
		}
	}
}
