package store

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/wire"
)

// presumed stands in for a claim that the store may have lost. The target's own replaces it.
const presumed = "presumed"

// Presume records that the change may have started, unless there is a claim.
func (l Ledger) Presume(ctx context.Context) error {
	return l.Store.exec(ctx, `
		INSERT INTO claims (run, position, step, try, token, claimed_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		l.Run, l.Position, l.Step, l.Try, presumed, time.Now().UnixMicro())
}

// StepKey names one step on one target of a run.
type StepKey struct {
	Position int
	Step     wire.Step
}

// LatestTries returns the try of each result that a run has.
func (s *Store) LatestTries(ctx context.Context, run string) (map[StepKey]int, error) {
	tries := map[StepKey]int{}
	return tries, s.each(ctx, func(row scanner) error {
		var key StepKey
		var try int
		err := row.Scan(&key.Position, &key.Step, &try)
		tries[key] = try
		return err
	}, `SELECT position, step, try FROM steps WHERE run = $1`, run)
}
