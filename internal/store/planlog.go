package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

const planOutcomeBlob = "plan outcome"

// ErrLogMoved says that another attempt has added to a plan's log.
var ErrLogMoved = errors.New("another attempt has added to the plan's log")

// ErrRunClosed refuses an attempt that has outlived its run, as a frozen worker's may.
var ErrRunClosed = errors.New("the run has ended")

// PlanCommit is what a plan has done since its last commit. It is written whole, or not at all.
type PlanCommit struct {
	Entries []record.PlanEntry
	Parts   []NewPart
	// Opened and Closed are groups.
	Opened []record.Run
	Closed []GroupEnd
	Events []record.Event
	// Batches replace those that have their numbers.
	Batches []record.Batch
	// Outcome is set once the plan has ended.
	Outcome *record.PlanOutcome
}

// GroupEnd is how a group ended.
type GroupEnd struct {
	ID     string
	Status wire.RunStatus
	Error  *fault.Error
}

// CommitPlan adds row number sequence, which counts from 0, to a plan's log, and returns its size.
func (s *Store) CommitPlan(ctx context.Context, run string, sequence int, commit PlanCommit) (size int, err error) {
	text, err := data.Encode(commit.Entries)
	if err != nil {
		return 0, err
	}
	sealed := s.sealer.seal(planLogContent.at(run, sequence), text)
	err = s.transactWithEvents(ctx, func(tx *sql.Tx) ([]record.Event, error) {
		var finished int64
		var follows bool
		if err := tx.QueryRowContext(ctx, `SELECT finished_at, EXISTS (SELECT 1 FROM plan_log WHERE run = $1 AND sequence = $2)
			FROM runs WHERE id = $1`, run, sequence-1).Scan(&finished, &follows); err != nil {
			return nil, err
		} else if finished > 0 {
			return nil, ErrRunClosed
		} else if sequence > 0 && !follows {
			return nil, ErrLogMoved // The store was restored, and a row past the gap would hide that.
		}
		added, err := changedRows(tx.ExecContext(ctx,
			`INSERT INTO plan_log (run, sequence, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, run, sequence, sealed))
		if err == nil && !added {
			err = ErrLogMoved
		}
		if err == nil {
			err = s.changeGroups(ctx, tx, commit)
		}
		if err == nil {
			err = s.addParts(ctx, tx, commit.Parts)
		}
		if err == nil {
			err = s.putBatches(ctx, tx, run, commit.Batches)
		}
		if err == nil && commit.Outcome != nil {
			err = s.endPlan(ctx, tx, run, *commit.Outcome)
		}
		return commit.Events, err
	})
	for _, refusal := range []error{ErrLogMoved, ErrRunClosed} {
		if errors.Is(err, refusal) {
			err = refusal // It is no outage.
		}
	}
	return len(text), err
}

func (s *Store) changeGroups(ctx context.Context, tx *sql.Tx, commit PlanCommit) error {
	for _, group := range commit.Opened {
		if _, err := s.insertRun(ctx, tx, group); err != nil {
			return err
		}
	}
	for _, end := range commit.Closed {
		ending, err := sealJSON(s.sealer, runEnding.at(end.ID), record.Ending{Error: end.Error})
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE runs SET status = $2, ending = $3, finished_at = $4 WHERE id = $1 AND finished_at = 0`,
			end.ID, end.Status, ending, time.Now().UnixMicro()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) endPlan(ctx context.Context, tx *sql.Tx, run string, outcome record.PlanOutcome) error {
	sealed, err := sealJSON(s.sealer, blobContent.at(OfRun(run), planOutcomeBlob), outcome)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO blobs (owner, name, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		OfRun(run), planOutcomeBlob, sealed); err != nil || outcome.Error == nil {
		return err
	}
	if sealed, err = sealJSON(s.sealer, runEnding.at(run), record.Ending{Error: outcome.Error}); err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE runs SET ending = $2 WHERE id = $1 AND finished_at = 0`, run, sealed)
	}
	return err
}

// PlanLogRows counts the rows of a plan's log.
func (s *Store) PlanLogRows(ctx context.Context, run string) (int, error) {
	return one[int](ctx, s, `SELECT coalesce(max(sequence) + 1, 0) FROM plan_log WHERE run = $1`, run)
}

// PlanLogRow returns the entries of one row, and its size.
func (s *Store) PlanLogRow(ctx context.Context, run string, sequence int) (entries []record.PlanEntry, size int, err error) {
	text, err := one[[]byte](ctx, s, `SELECT content FROM plan_log WHERE run = $1 AND sequence = $2`, run, sequence)
	if err == nil {
		text, err = s.sealer.open(planLogContent.at(run, sequence), text)
	}
	if err == nil {
		err = data.Decode(text, &entries)
	}
	return entries, len(text), err
}

// PlanOutcome returns nil for a plan that has not come to an end of its own.
func (s *Store) PlanOutcome(ctx context.Context, run string) (*record.PlanOutcome, error) {
	outcome, err := oneSealed[*record.PlanOutcome](ctx, s, blobContent.at(OfRun(run), planOutcomeBlob),
		`SELECT content FROM blobs WHERE owner = $1 AND name = $2`, OfRun(run), planOutcomeBlob)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return outcome, err
}
