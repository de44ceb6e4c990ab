package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/rivet/rivet/internal/wire"
)

// JoinQueue puts a run in line for a Terraform state, if it is not there yet, and returns the run
// at the head of the line that it is in.
func (s *Store) JoinQueue(ctx context.Context, state, run string) (head string, err error) {
	const headOfLine = `SELECT run FROM turns WHERE state = (SELECT state FROM turns WHERE run = $1) ORDER BY ticket LIMIT 1`
	if head, err = one[string](ctx, s, headOfLine, run); !errors.Is(err, ErrNotFound) {
		return head, err
	}
	err = s.transact(ctx, func(tx *sql.Tx) error {
		// Writing a row that always exists makes joiners take tickets one after another.
		if _, err := tx.ExecContext(ctx, `UPDATE settings SET value = value WHERE name = $1`, keyCheckSetting); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO turns (run, state, ticket) SELECT $1, $2, (SELECT coalesce(max(ticket), 0) + 1 FROM turns)
			FROM runs WHERE id = $1 AND finished_at = 0 ON CONFLICT DO NOTHING`, run, state); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, headOfLine, run).Scan(&head)
	})
	return head, classify(err)
}

// LeaveQueue gives up a run's turn, or its place in line.
func (s *Store) LeaveQueue(ctx context.Context, run string) error {
	return s.exec(ctx, `DELETE FROM turns WHERE run = $1`, run)
}

// QueuedFor returns the state that a run is in line for, or "".
func (s *Store) QueuedFor(ctx context.Context, run string) (string, error) {
	return one[string](ctx, s, `SELECT coalesce(max(state), '') FROM turns WHERE run = $1`, run)
}

// MayNeedTerraformPlan reports whether a run may yet use a saved Terraform plan that is on disk. With
// no run, it asks that of any that is in the middle of saving one. If the store cannot say, the answer is yes.
func (s *Store) MayNeedTerraformPlan(ctx context.Context, run string) bool {
	needed, err := one[bool](ctx, s, `SELECT count(*) > 0 FROM runs WHERE finished_at = 0 AND (id = $1 OR $1 = '' AND EXISTS (
		SELECT 1 FROM claims WHERE claims.run = runs.id AND step = $2 AND NOT EXISTS (
			SELECT 1 FROM steps WHERE steps.run = claims.run AND steps.step = claims.step AND steps.try >= claims.try)))`, run, wire.StepTerraformPlan)
	return needed || err != nil
}
