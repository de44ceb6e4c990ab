package store

import (
	"context"
	"database/sql"
)

// linkRetry does nothing if the earlier run has gone, or has another retry. The worker then refuses this one.
func linkRetry(ctx context.Context, tx *sql.Tx, run, earlier string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO plan_retries (run, earlier) SELECT $1, id FROM runs WHERE id = $2 ON CONFLICT DO NOTHING`, run, earlier)
	return err
}

// RetriedBy names the one run that has taken up a plan's run. It is empty if none has.
func (s *Store) RetriedBy(ctx context.Context, earlier string) (string, error) {
	return one[string](ctx, s, `SELECT coalesce(max(run), '') FROM plan_retries WHERE earlier = $1`, earlier)
}
