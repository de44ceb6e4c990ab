package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
)

// searchable is a user's name as the runs table has it. SQLite's LIKE ignores case, and PostgreSQL's does not.
func searchable(user string) string { return strings.ToLower(user) }

// indexHosts lists a run's targets under its root.
func indexHosts(ctx context.Context, tx *sql.Tx, run string) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO run_hosts (root, name, project, created_at)
		SELECT top.id, name, top.project, top.created_at
		FROM runs AS part JOIN runs AS top ON top.id = part.root JOIN targets ON targets.run = part.id
		WHERE part.id = $1 AND NOT proxy_only ON CONFLICT DO NOTHING`, run)
	return err
}

// indexEffect notes what a step did, on its host and its root, and on the facts that an apply has outdated.
func (s *Store) indexEffect(ctx context.Context, tx *sql.Tx, run string, step StepResult) error {
	if !record.MayChange(step.Step) {
		return nil
	}
	taken := record.Taken{Step: step.Step, Result: step.Result, Noop: step.Noop}
	var root, host string
	err := tx.QueryRowContext(ctx, `
		SELECT root, command, name, EXISTS (SELECT 1 FROM claims WHERE run = $1 AND position = $2 AND step = $3 AND token <> $4)
		FROM runs JOIN targets ON targets.run = runs.id WHERE runs.id = $1 AND position = $2`,
		run, step.Position, step.Step, journal.Abandoned).Scan(&root, &taken.Command, &host, &taken.Claimed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // A restored store may lack the targets.
	} else if err != nil {
		return err
	}
	effect := taken.Effect()
	if effect == record.Unchanged {
		return nil
	}
	if taken.IsPuppetApply() && step.Inventory != "" {
		if err := s.outdateFacts(ctx, tx, FactKey{Inventory: step.Inventory, Target: host}, root); err != nil {
			return err
		}
	}
	// The root is locked before its host, as a plan's turn does.
	if _, err := tx.ExecContext(ctx, `UPDATE runs SET effect = CASE WHEN effect < $2 THEN $2 ELSE effect END WHERE id = $1`, root, int(effect)); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE run_hosts SET effect = $3 WHERE root = $1 AND name = $2 AND effect < $3`, root, host, int(effect))
	return err
}

const unindexed = ` FROM runs WHERE project = $1 AND root = id AND NOT indexed AND created_at >= $2`

// CountUnindexed counts the roots, begun since a time, that an earlier release recorded and no search has indexed.
func (s *Store) CountUnindexed(ctx context.Context, since time.Time) (int, error) {
	return one[int](ctx, s, `SELECT count(*)`+unindexed, s.project, since.UnixMicro())
}

// Index makes those roots searchable, in commits small enough not to hold up runs.
func (s *Store) Index(ctx context.Context, since time.Time) error {
	roots, err := s.column(ctx, `SELECT id`+unindexed, s.project, since.UnixMicro())
	if err != nil {
		return err
	}
	return s.index(ctx, roots)
}

// IndexOne is Index for one root, which it returns.
func (s *Store) IndexOne(ctx context.Context, root string) (record.Run, error) {
	if err := s.index(ctx, []string{root}); err != nil {
		return record.Run{}, err
	}
	return s.Run(ctx, root)
}

func (s *Store) index(ctx context.Context, roots []string) error {
	writes := &writeQueue{store: s}
	for _, id := range roots {
		if err := s.indexRoot(ctx, writes, id); err != nil && !isLost(err) {
			return err
		}
	}
	return writes.commit(ctx)
}

// isLost is true of what has just been pruned, or cannot be read. Neither must stop a search.
func isLost(err error) bool { return errors.Is(err, ErrNotFound) || errors.Is(err, ErrDamaged) }

// push commits the queue once it is long.
func (q *writeQueue) push(ctx context.Context, statement func(context.Context, *sql.Tx) error) error {
	const mostStatements = 500
	if q.statements = append(q.statements, statement); len(q.statements) < mostStatements {
		return nil
	}
	return q.commit(ctx)
}

// indexRoot leaves an open root to be indexed again, as an earlier release's worker may be serving it.
func (s *Store) indexRoot(ctx context.Context, writes *writeQueue, id string) error {
	root, err := s.Run(ctx, id)
	if err != nil {
		return err
	}
	tree, err := s.column(ctx, `SELECT id FROM runs WHERE root = $1`, id)
	for _, run := range tree {
		if err == nil {
			err = writes.push(ctx, func(ctx context.Context, tx *sql.Tx) error { return indexHosts(ctx, tx, run) })
		}
		if err == nil {
			err = s.indexSteps(ctx, writes, run)
		}
	}
	if err == nil {
		writes.add(`UPDATE runs SET started_by = $2, indexed = $3 WHERE id = $1`, id, searchable(root.Origin.By), !root.Status.IsOpen())
	}
	return err
}

// indexSteps leaves out the steps that a run took over from an earlier one, which ended before it began.
func (s *Store) indexSteps(ctx context.Context, writes *writeQueue, run string) error {
	var steps []StepResult
	if err := s.each(ctx, func(row scanner) error {
		var step StepResult
		err := row.Scan(&step.Position, &step.Step)
		if record.MayChange(step.Step) {
			steps = append(steps, step)
		}
		return err
	}, `SELECT position, step FROM steps JOIN runs ON runs.id = steps.run WHERE run = $1 AND steps.finished_at >= created_at`, run); err != nil || len(steps) == 0 {
		return err
	}
	spec, err := s.Spec(ctx, run)
	if err != nil && !isLost(err) {
		return err
	}
	for _, step := range steps {
		step.Noop = spec.Noop
		if step.Result, err = s.LeanResult(ctx, run, step.Position, step.Step, 0); err == nil {
			err = writes.push(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.indexEffect(ctx, tx, run, step) })
		}
		if err != nil && !isLost(err) {
			return err
		}
	}
	return nil
}
