package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// NewPart is a run that its root records whole, before its workflow starts.
type NewPart struct {
	// Run.Request is the ID to store Request under.
	Run     record.Run
	Request record.Request
	Entries []record.Entry
	// Spec is set, with Run.Execution, for a part that no workflow will adopt.
	Spec *wire.Spec
}

// addParts leaves a part whose ID is on record as it is.
func (s *Store) addParts(ctx context.Context, tx *sql.Tx, parts []NewPart) error {
	for _, part := range parts {
		added, err := s.insertRun(ctx, tx, part.Run)
		if added {
			err = s.insertRequest(ctx, tx, part.Run.Request, "", part.Request)
		}
		if added && err == nil && part.Spec != nil {
			err = s.bind(ctx, tx, part.Run, *part.Spec)
		}
		if added && err == nil && !part.Run.Command.IsTerraform() {
			err = s.fixTargets(ctx, tx, part.Run.ID, part.Entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// FirstTargets names a run's first targets.
func (s *Store) FirstTargets(ctx context.Context, run string, count int) ([]string, error) {
	return s.column(ctx, `SELECT name FROM targets WHERE run = $1 AND NOT proxy_only ORDER BY position LIMIT $2`, run, count)
}

// Parts lists the runs below a root, at any depth, oldest first.
func (s *Store) Parts(ctx context.Context, root string) ([]record.Run, error) {
	return s.selectRuns(ctx, ` FROM runs WHERE root = $1 AND id <> $1 ORDER BY created_at, id`, root)
}

// OpenParts lists those that have not ended.
func (s *Store) OpenParts(ctx context.Context, root string) ([]record.Run, error) {
	return s.selectRuns(ctx, ` FROM runs WHERE root = $1 AND id <> $1 AND finished_at = 0 ORDER BY created_at, id`, root)
}

// ErrSettled says that a step has its result, or that its run has ended. Nothing would free its place.
var ErrSettled = errors.New("the step is no longer due")

// TakeSlot gives a target a place in its root's window, if there is one, and reports whether it
// has one. Storing its next result frees the place.
func (s *Store) TakeSlot(ctx context.Context, part record.Run, step StepKey, window int) (has bool, err error) {
	const look = `SELECT count(*), count(CASE WHEN run = $2 AND position = $3 THEN 1 END) FROM slots WHERE root = $1`
	var taken, own int
	position, isDue := step.Position, true
	// Looking first spares a full window the writes.
	if err := s.reader.QueryRowContext(ctx, look, part.Root, part.ID, position).Scan(&taken, &own); err != nil || own > 0 || taken >= window {
		return own > 0, classify(err)
	}
	err = s.commitTogether(ctx, stepChange{apply: func(ctx context.Context, tx *sql.Tx) ([]record.Event, error) {
		isDue = true
		if err := lockRun(ctx, tx, part.Root); err != nil {
			return nil, err
		}
		if err := tx.QueryRowContext(ctx, look, part.Root, part.ID, position).Scan(&taken, &own); err != nil {
			return nil, err
		}
		if has = own > 0 || taken < window; !has {
			return nil, nil
		}
		if err := tx.QueryRowContext(ctx, `SELECT count(*) > 0 FROM runs WHERE id = $1 AND finished_at = 0
			AND NOT EXISTS (SELECT 1 FROM steps WHERE run = $1 AND position = $2 AND step = $3)`,
			part.ID, position, step.Step).Scan(&isDue); err != nil || !isDue {
			return nil, err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO slots (run, position, root) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			part.ID, position, part.Root)
		return nil, err
	}})
	if err == nil && !isDue {
		return false, ErrSettled
	}
	return has, err
}

func (s *Store) insertRun(ctx context.Context, tx *sql.Tx, run record.Run) (added bool, err error) {
	origin, err := sealJSON(s.sealer, runOrigin.at(run.ID), run.Origin)
	if err != nil {
		return false, err
	}
	return changedRows(tx.ExecContext(ctx, `
		INSERT INTO runs (id, project, command, workflow_id, execution, root, parent, schedule, request, status, created_at, origin, started_by, indexed)
		VALUES ($1, $2, $3, $4, '', $5, $6, $7, $8, $9, $10, $11, $12, TRUE) ON CONFLICT DO NOTHING`,
		run.ID, s.project, run.Command, run.WorkflowID, run.Root, run.Parent, run.Schedule, run.Request, wire.Running,
		time.Now().UnixMicro(), origin, searchable(run.Origin.By)))
}

func (s *Store) bind(ctx context.Context, tx *sql.Tx, run record.Run, spec wire.Spec) error {
	sealed, err := sealJSON(s.sealer, runSpec.at(run.ID), spec)
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE runs SET execution = $2, spec = $3 WHERE id = $1`, run.ID, run.Execution, sealed)
	}
	return err
}
