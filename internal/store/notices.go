package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// noteEnding counts a root that has just ended, and leaves a notice of it. It does nothing for a part.
func (s *Store) noteEnding(ctx context.Context, tx *sql.Tx, run string, cause record.Cause) error {
	isRoot, err := changedRows(tx.ExecContext(ctx, `
		INSERT INTO outcomes (project, command, schedule, status, cause, runs, duration, last_at, last_duration)
		SELECT project, command, schedule, status, CAST($2 AS TEXT), 1, finished_at - created_at, finished_at, finished_at - created_at
		FROM runs WHERE id = $1 AND root = id
		ON CONFLICT (project, command, schedule, status, cause) DO UPDATE SET runs = outcomes.runs + 1,
		duration = outcomes.duration + excluded.duration, last_at = excluded.last_at, last_duration = excluded.last_duration`, run, cause))
	if !isRoot {
		return err
	}
	return s.leaveNotice(ctx, tx, run, "")
}

// leaveNotice shares the commit of what it tells of, so no crash can part the two.
func (s *Store) leaveNotice(ctx context.Context, tx *sql.Tx, root, question string) error {
	if s.notifies == nil || !s.notifies() {
		return nil
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO notices (run, question, project, created_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		root, question, s.project, time.Now().UnixMicro())
	return err
}

// Outcomes returns the totals of all the roots that the project has ever ended, the latest last.
func (s *Store) Outcomes(ctx context.Context) (outcomes []record.Outcome, err error) {
	err = s.each(ctx, func(row scanner) error {
		var o record.Outcome
		var last int64
		err := row.Scan(&o.Command, &o.Schedule, &o.Status, &o.Cause, &o.Runs, &o.Duration, &last, &o.LastDuration)
		o.Duration, o.LastAt, o.LastDuration = o.Duration*time.Microsecond, timeOf(last), o.LastDuration*time.Microsecond
		outcomes = append(outcomes, o)
		return err
	}, `SELECT command, schedule, status, cause, runs, duration, last_at, last_duration FROM outcomes WHERE project = $1 ORDER BY last_at`, s.project)
	return outcomes, err
}

// Notices lists those that have yet to be routed, oldest first.
func (s *Store) Notices(ctx context.Context) (notices []record.Notice, err error) {
	err = s.each(ctx, func(row scanner) error {
		var notice record.Notice
		var at int64
		err := row.Scan(&notice.Run, &notice.Question, &at)
		notice.At = timeOf(at)
		notices = append(notices, notice)
		return err
	}, `SELECT run, question, created_at FROM notices WHERE project = $1 AND work = '' ORDER BY created_at`, s.project)
	return notices, err
}

// WorkOf returns the work under which a run's ending was routed, or nothing.
func (s *Store) WorkOf(ctx context.Context, run string) (string, error) {
	work, err := one[string](ctx, s, `SELECT work FROM notices WHERE run = $1 AND question = ''`, run)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return work, err
}

// WasFailing reports whether the last run of some work before a time, cancelled ones aside, did not complete.
func (s *Store) WasFailing(ctx context.Context, work string, before time.Time) (bool, error) {
	status, err := one[wire.RunStatus](ctx, s, `
		SELECT status FROM notices JOIN runs ON runs.id = notices.run
		WHERE notices.project = $1 AND work = $2 AND notices.created_at < $3 AND question = '' AND status <> $4
		ORDER BY notices.created_at DESC LIMIT 1`, s.project, work, before.UnixMicro(), wire.Cancelled)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return status != wire.Completed, err
}

// FailedTargets names, in order, each target on which a step of a root or of its parts failed.
func (s *Store) FailedTargets(ctx context.Context, root string) ([]string, error) {
	return s.column(ctx, `
		SELECT DISTINCT name FROM runs JOIN steps ON steps.run = runs.id JOIN targets ON targets.run = steps.run AND targets.position = steps.position
		WHERE root = $1 AND steps.status = $2 AND NOT proxy_only ORDER BY name`, root, wire.Failure)
}

// Route files a notice under its work, and adds its deliveries. The first call counts.
func (s *Store) Route(ctx context.Context, notice record.Notice, work string, deliveries []record.Delivery) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		first, err := changedRows(tx.ExecContext(ctx,
			`UPDATE notices SET work = $3 WHERE run = $1 AND question = $2 AND work = ''`, notice.Run, notice.Question, work))
		for _, d := range deliveries {
			if first && err == nil {
				_, err = tx.ExecContext(ctx, `
					INSERT INTO deliveries (event, receiver, run, project, kind, label, own_worker, created_at, state, due_at)
					VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING`,
					d.Event, d.Receiver, notice.Run, s.project, d.Kind, d.Label, d.OwnWorker, notice.At.UnixMicro(), record.Pending, time.Now().UnixMicro())
			}
		}
		return err
	})
}
