package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// CreateRun adds a running run unless one has its ID, and returns the one on record.
func (s *Store) CreateRun(ctx context.Context, run record.Run) (record.Run, error) {
	if err := s.transact(ctx, func(tx *sql.Tx) error {
		added, err := s.insertRun(ctx, tx, run)
		if added && run.Origin.TakesUp != "" {
			err = linkRetry(ctx, tx, run.ID, run.Origin.TakesUp)
		}
		return err
	}); err != nil {
		return record.Run{}, err
	}
	return s.Run(ctx, run.ID)
}

// AdoptRun binds a run to an execution, and reports whether it is that execution's.
func (s *Store) AdoptRun(ctx context.Context, id, execution string, spec wire.Spec) (bool, error) {
	sealed, err := sealJSON(s.sealer, runSpec.at(id), spec)
	if err != nil {
		return false, err
	}
	return changedRows(s.writer.ExecContext(ctx, `
		UPDATE runs SET execution = $2, spec = $3
		WHERE id = $1 AND project = $4 AND (execution = $2 OR (execution = '' AND finished_at = 0 AND request = $5))`,
		id, execution, sealed, s.project, spec.Request))
}

const runColumns = `id, project, command, workflow_id, execution, root, parent, schedule, request, status,
	created_at, finished_at, target_count, resolved, indexed, effect, origin, review, ending`

func (s *Store) scanRun(row scanner) (run record.Run, err error) {
	var created, finished int64
	var origin, review, ending []byte
	if err := row.Scan(&run.ID, &run.Project, &run.Command, &run.WorkflowID, &run.Execution, &run.Root, &run.Parent, &run.Schedule,
		&run.Request, &run.Status, &created, &finished, &run.TargetCount, &run.Resolved, &run.Indexed, &run.Effect, &origin, &review, &ending); err != nil {
		return record.Run{}, classify(err)
	}
	if run.Parent == "" && run.Root != run.ID {
		run.Parent = run.Root // The first release had one level.
	}
	run.CreatedAt, run.FinishedAt = timeOf(created), timeOf(finished)
	if run.Origin, err = openJSON[record.Origin](s.sealer, runOrigin.at(run.ID), origin); err != nil {
		return record.Run{}, err
	}
	if run.Review, err = openJSON[*record.Review](s.sealer, runReview.at(run.ID), review); err != nil {
		return record.Run{}, err
	}
	run.Ending, err = openJSON[record.Ending](s.sealer, runEnding.at(run.ID), ending)
	return run, err
}

// Run returns one run. In a shared database it may be another project's.
func (s *Store) Run(ctx context.Context, id string) (record.Run, error) {
	return s.scanRun(s.reader.QueryRowContext(ctx, `SELECT `+runColumns+` FROM runs WHERE id = $1`, id))
}

// RunOfWorkflow returns the latest run with a workflow ID.
func (s *Store) RunOfWorkflow(ctx context.Context, workflowID string) (record.Run, error) {
	return s.scanRun(s.reader.QueryRowContext(ctx,
		`SELECT `+runColumns+` FROM runs WHERE workflow_id = $1 AND project = $2 ORDER BY created_at DESC LIMIT 1`, workflowID, s.project))
}

func (s *Store) selectRuns(ctx context.Context, from string, args ...any) (runs []record.Run, err error) {
	err = s.each(ctx, func(row scanner) error {
		run, err := s.scanRun(row)
		runs = append(runs, run)
		return err
	}, `SELECT `+runColumns+from, args...)
	return runs, err
}

// Spec returns a run's input.
func (s *Store) Spec(ctx context.Context, run string) (wire.Spec, error) {
	return oneSealed[wire.Spec](ctx, s, runSpec.at(run), `SELECT spec FROM runs WHERE id = $1`, run)
}

// RequestCancel tells the activities of a run to stop.
func (s *Store) RequestCancel(ctx context.Context, run string) error {
	return s.exec(ctx, `UPDATE runs SET cancel_requested = TRUE WHERE id = $1`, run)
}

// Cancelled lists the runs of a tree for which RequestCancel was called.
func (s *Store) Cancelled(ctx context.Context, root string) ([]string, error) {
	return s.column(ctx, `SELECT id FROM runs WHERE root = $1 AND cancel_requested`, root)
}

// SetOrigin adds what has since been learnt of how a run began.
func (s *Store) SetOrigin(ctx context.Context, run string, origin record.Origin) error {
	sealed, err := sealJSON(s.sealer, runOrigin.at(run), origin)
	if err != nil {
		return err
	}
	return s.exec(ctx, `UPDATE runs SET origin = $2 WHERE id = $1`, run, sealed)
}

// SetEnding keeps the error that is about to end an open run.
func (s *Store) SetEnding(ctx context.Context, run string, ending record.Ending) error {
	sealed, err := sealJSON(s.sealer, runEnding.at(run), ending)
	if err != nil {
		return err
	}
	return s.exec(ctx, `UPDATE runs SET ending = $2 WHERE id = $1 AND finished_at = 0`, run, sealed)
}

// FinishRun closes a run, gives up its turn and drops its scratch blobs. The first call counts.
func (s *Store) FinishRun(ctx context.Context, run string, status wire.RunStatus, targetCount int, ending record.Ending) error {
	sealed, err := sealJSON(s.sealer, runEnding.at(run), ending)
	if err != nil {
		return err
	}
	return s.transactWithEvents(ctx, func(tx *sql.Tx) ([]record.Event, error) {
		first, err := changedRows(tx.ExecContext(ctx, `
			UPDATE runs SET status = $2, ending = $3, finished_at = $4, target_count = $5, review = NULL
			WHERE id = $1 AND finished_at = 0`, run, status, sealed, time.Now().UnixMicro(), targetCount))
		if first {
			err = s.noteEnding(ctx, tx, run, ending.Cause())
		}
		if err != nil {
			return nil, err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM turns WHERE run = $1`, run); err != nil {
			return nil, err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM slots WHERE run = $1`, run); err != nil {
			return nil, err
		}
		_, err = tx.ExecContext(ctx, `DELETE FROM blobs WHERE owner = $1`, Scratch(run))
		return nil, err
	})
}
