package store

import (
	"bytes"
	"context"
	"database/sql"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// StepResult is the end of one step on one target.
type StepResult struct {
	Position int
	Step     wire.Step
	// Try orders the results of a step that a workflow repeats. A later try replaces an earlier
	// one; within a try the first result stands.
	Try    int
	Result record.Result

	// FreesSlot gives up the target's place in its root's window.
	FreesSlot bool
	// Noop says that the work was asked to change nothing.
	Noop bool
	// Inventory, if set, has the target's facts, which an apply may outdate.
	Inventory string
	// Facts and Event are written with the result, or not at all.
	Facts *Gathering
	Event *record.Event
	// Spent is output that neither the result nor the log points to. It goes as the result comes.
	Spent *OutputFrom
}

// SaveSteps stores results in one transaction.
func (s *Store) SaveSteps(ctx context.Context, run string, results ...StepResult) error {
	_, err := s.saveSteps(ctx, run, results)
	return err
}

// SaveStep stores a result, and returns the one that stands, as LeanResult does.
func (s *Store) SaveStep(ctx context.Context, run string, step StepResult) (record.Result, error) {
	if saved, err := s.saveSteps(ctx, run, []StepResult{step}); err != nil || saved == 1 {
		return step.Result, err
	}
	return s.LeanResult(ctx, run, step.Position, step.Step, step.Try)
}

func (s *Store) saveSteps(ctx context.Context, run string, results []StepResult) (saved int, err error) {
	err = s.commitTogether(ctx, stepChange{logs: true, apply: func(ctx context.Context, tx *sql.Tx) (events []record.Event, err error) {
		saved = 0
		for _, result := range results {
			if result.FreesSlot {
				if _, err := tx.ExecContext(ctx, `DELETE FROM slots WHERE run = $1 AND position = $2`, run, result.Position); err != nil {
					return nil, err
				}
			}
			first, err := s.insertWithFacts(ctx, tx, run, result)
			if err != nil {
				return nil, err
			} else if !first {
				continue
			}
			saved++
			if err := s.indexEffect(ctx, tx, run, result); err != nil {
				return nil, err
			}
			if result.Spent != nil {
				if err := dropOutput(ctx, tx, *result.Spent); err != nil {
					return nil, err
				}
			}
			if result.Event != nil {
				events = append(events, *result.Event)
			}
		}
		return events, nil
	}})
	return saved, err
}

// storedResult has a Difference in place of its value, if its row names a base.
type storedResult struct {
	record.Result
	Difference []byte `json:"difference,omitempty"`
}

// insertWithFacts lets a result whose value is the target's facts share their base.
func (s *Store) insertWithFacts(ctx context.Context, tx *sql.Tx, run string, step StepResult) (first bool, err error) {
	whole := step.Result
	shares := step.Facts != nil && whole.Value != nil && bytes.Equal(whole.Value, step.Facts.Facts)
	if shares {
		step.Result.Value = nil
	}
	if first, err = s.insertStep(ctx, tx, run, step); err != nil || !first || step.Facts == nil {
		return first, err
	}
	baseID, held, err := s.recordGathering(ctx, tx, *step.Facts)
	if err != nil || !shares {
		return true, err
	}
	stored := storedResult{step.Result, held}
	if baseID == "" {
		stored.Result = whole
	}
	sealed, err := sealJSON(s.sealer, stepResult.at(run, step.Position, step.Step), stored)
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE steps SET result = $4, base = $5 WHERE run = $1 AND position = $2 AND step = $3`,
			run, step.Position, step.Step, sealed, baseID)
	}
	return true, err
}

func (s *Store) insertStep(ctx context.Context, tx *sql.Tx, run string, step StepResult) (bool, error) {
	sealed, err := sealJSON(s.sealer, stepResult.at(run, step.Position, step.Step), step.Result)
	if err != nil {
		return false, err
	}
	status := step.Result.Status
	if step.Step == wire.StepPreview && status == wire.Success && step.Result.Changes == 0 {
		status = record.Settled
	}
	return changedRows(tx.ExecContext(ctx, `
		INSERT INTO steps (run, position, step, try, status, finished_at, result) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (run, position, step) DO UPDATE
		SET try = excluded.try, status = excluded.status, finished_at = excluded.finished_at, result = excluded.result, base = ''
		WHERE excluded.try > steps.try`,
		run, step.Position, step.Step, step.Try, status, time.Now().UnixMicro(), sealed))
}

// LeanResult is StepResult with the value's long texts left in the store, as Excerpts.
func (s *Store) LeanResult(ctx context.Context, run string, position int, step wire.Step, try int) (record.Result, error) {
	var sealed []byte
	var from base
	if err := s.reader.QueryRowContext(ctx,
		`SELECT result, `+baseColumns+` FROM steps`+withBase+` WHERE run = $1 AND position = $2 AND step = $3 AND try >= $4`,
		run, position, step, try).Scan(&sealed, &from.id, &from.sealed); err != nil {
		return record.Result{}, classify(err)
	}
	stored, err := openJSON[storedResult](s.sealer, stepResult.at(run, position, step), sealed)
	if err == nil && from.id != "" {
		stored.Value, err = s.expand(from, stored.Difference)
	}
	return stored.Result, err
}
