package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/rivet/rivet/internal/record"
)

// PendingDeliveries lists those that are still to be made, oldest first.
func (s *Store) PendingDeliveries(ctx context.Context) ([]record.Delivery, error) {
	return s.selectDeliveries(ctx, `AND state = $2 ORDER BY created_at`, record.Pending)
}

// Deliveries lists the latest ones and all that are pending, newest first. An empty run means any.
func (s *Store) Deliveries(ctx context.Context, run string, limit int) ([]record.Delivery, error) {
	return s.selectDeliveries(ctx, `AND ($2 = '' OR run = $2) AND (state = $3 OR (event, receiver) IN (
		SELECT event, receiver FROM deliveries WHERE project = $1 AND ($2 = '' OR run = $2) ORDER BY created_at DESC, label LIMIT $4))
		ORDER BY created_at DESC, label`, run, record.Pending, limit)
}

func (s *Store) selectDeliveries(ctx context.Context, clauses string, args ...any) (deliveries []record.Delivery, err error) {
	err = s.each(ctx, func(row scanner) error {
		var d record.Delivery
		var created, tried, due int64
		err := row.Scan(&d.Event, &d.Kind, &d.Run, &d.Receiver, &d.Label, &d.OwnWorker, &d.State, &d.Attempts, &created, &tried, &due, &d.Problem)
		if d.CreatedAt, d.TriedAt = timeOf(created), timeOf(tried); d.State == record.Pending {
			d.DueAt = timeOf(due)
		}
		deliveries = append(deliveries, d)
		return err
	}, `SELECT event, kind, run, receiver, label, own_worker, state, attempts, created_at, tried_at, due_at, problem
		FROM deliveries WHERE project = $1 `+clauses, append([]any{s.project}, args...)...)
	return deliveries, err
}

// CountDeliveries counts those in a state.
func (s *Store) CountDeliveries(ctx context.Context, state record.DeliveryState) (int, error) {
	return one[int](ctx, s, `SELECT count(*) FROM deliveries WHERE project = $1 AND state = $2`, s.project, state)
}

// ClaimDelivery begins the attempt that follows those which d counts, and reports whether it is
// the caller's. Nobody else gets one until it is settled, or the time is up.
func (s *Store) ClaimDelivery(ctx context.Context, d record.Delivery, hold time.Duration) (bool, error) {
	now := time.Now()
	return changedRows(s.writer.ExecContext(ctx, `
		UPDATE deliveries SET attempts = attempts + 1, tried_at = $5, held_until = $6
		WHERE event = $1 AND receiver = $2 AND state = $3 AND attempts = $4 AND held_until <= $5`,
		d.Event, d.Receiver, record.Pending, d.Attempts, now.UnixMicro(), now.Add(hold).UnixMicro()))
}

// SettleDelivery ends an attempt with the state, the problem and the next time that d has. Those
// that wait behind it are put off until the same time.
func (s *Store) SettleDelivery(ctx context.Context, d record.Delivery, behind []record.Delivery) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `
			UPDATE deliveries SET state = $4, problem = $5, due_at = $6, held_until = 0 WHERE event = $1 AND receiver = $2 AND state = $3`,
			d.Event, d.Receiver, record.Pending, d.State, d.Problem, d.DueAt.UnixMicro())
		for _, later := range behind {
			if err == nil {
				_, err = tx.ExecContext(ctx, `UPDATE deliveries SET due_at = $3 WHERE event = $1 AND receiver = $2`,
					later.Event, later.Receiver, d.DueAt.UnixMicro())
			}
		}
		return err
	})
}
