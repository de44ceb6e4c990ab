package store

import (
	"context"
	"database/sql"
	"errors"
)

// JoinQueue puts a run in line for a Terraform state, if it is not there yet, and returns the run
// at the head of that line.
func (s *Store) JoinQueue(ctx context.Context, state, run string) (head string, err error) {
	const headOfLine = `SELECT run FROM turns WHERE state = $1 ORDER BY ticket LIMIT 1`
	if _, err := one[int64](ctx, s, `SELECT ticket FROM turns WHERE run = $1`, run); err == nil {
		return one[string](ctx, s, headOfLine, state)
	} else if !errors.Is(err, ErrNotFound) {
		return "", err
	}
	err = s.transact(ctx, func(tx *sql.Tx) error {
		// Writing a row that always exists makes joiners take tickets one after another.
		if _, err := tx.ExecContext(ctx, `UPDATE settings SET value = value WHERE name = $1`, keyCheckSetting); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO turns SELECT $1, $2, (SELECT coalesce(max(ticket), 0) + 1 FROM turns)
			FROM runs WHERE id = $1 AND finished_at = 0 ON CONFLICT DO NOTHING`, run, state); err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, headOfLine, state).Scan(&head)
	})
	return head, classify(err)
}

// LeaveQueue gives up a run's turn, or its place in line.
func (s *Store) LeaveQueue(ctx context.Context, run string) error {
	return s.exec(ctx, `DELETE FROM turns WHERE run = $1`, run)
}
