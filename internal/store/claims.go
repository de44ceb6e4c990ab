package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/wire"
)

// Ledger is the journal's memory of one try of one step on one target.
type Ledger struct {
	Store    *Store
	Run      string
	Position int
	Step     wire.Step
	Try      int
}

// Confirm records the token unless there is one, and returns what is on record.
func (l Ledger) Confirm(ctx context.Context, token string) (claim journal.Claim, err error) {
	var at int64
	// The update changes only a presumed claim. It is always made, so that the existing row is returned.
	err = l.Store.commitTogether(ctx, stepChange{apply: func(ctx context.Context, tx *sql.Tx) ([]record.Event, error) {
		return nil, tx.QueryRowContext(ctx, `
			INSERT INTO claims (run, position, step, try, token, claimed_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (run, position, step, try) DO UPDATE
			SET token = CASE WHEN claims.token = $7 AND excluded.token <> $8 THEN excluded.token ELSE claims.token END
			RETURNING token, claimed_at`,
			l.Run, l.Position, l.Step, l.Try, token, time.Now().UnixMicro(), presumed, journal.Abandoned).Scan(&claim.Token, &at)
	}})
	claim.At = timeOf(at)
	return claim, err
}

// MayHaveStarted reports whether a target has confirmed the claim.
func (l Ledger) MayHaveStarted(ctx context.Context) (bool, error) {
	return one[bool](ctx, l.Store,
		`SELECT count(*) > 0 FROM claims WHERE run = $1 AND position = $2 AND step = $3 AND try = $4 AND token <> $5`,
		l.Run, l.Position, l.Step, l.Try, journal.Abandoned)
}

// InFlight lists the changes of a run that may have started and have no result.
func (s *Store) InFlight(ctx context.Context, run string) (changes []Ledger, err error) {
	err = s.each(ctx, func(row scanner) error {
		change := Ledger{Store: s, Run: run}
		err := row.Scan(&change.Position, &change.Step, &change.Try)
		changes = append(changes, change)
		return err
	}, `SELECT position, step, try FROM claims WHERE run = $1 AND token <> $2 AND NOT EXISTS (
			SELECT 1 FROM steps WHERE steps.run = claims.run AND steps.position = claims.position
			AND steps.step = claims.step AND steps.try >= claims.try)`, run, journal.Abandoned)
	return changes, err
}

// LastTerraformChange is when the project's Terraform last ended, or began, an apply or a destroy.
func (s *Store) LastTerraformChange(ctx context.Context) (time.Time, error) {
	at, err := one[int64](ctx, s, `
		SELECT coalesce(max(CASE WHEN finished_at > 0 THEN finished_at ELSE claimed_at END), 0)
		FROM runs JOIN claims ON claims.run = runs.id
		WHERE project = $1 AND command IN ($2, $3) AND step IN ($4, $5) AND token <> $6`,
		s.project, wire.TerraformApply, wire.TerraformDestroy, wire.StepApply, wire.StepDestroy, journal.Abandoned)
	return timeOf(at), err
}
