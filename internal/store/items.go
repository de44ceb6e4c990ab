package store

import (
	"context"
	"database/sql"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// Items returns each of a run's targets once, in order.
func (s *Store) Items(ctx context.Context, run record.Run) (items []record.Item, err error) {
	final := run.Command.FinalStep()
	err = s.each(ctx, func(row scanner) error {
		var item record.Item
		var step, status sql.NullString
		if err := row.Scan(&item.Position, &item.Target, &step, &status); err != nil {
			return err
		}
		if len(items) == 0 || items[len(items)-1].Position != item.Position {
			item.Status, item.Completed = wire.Skipped, []wire.Step{}
			items = append(items, item)
		}
		if step.Valid {
			items[len(items)-1].Take(wire.Step(step.String), wire.Status(status.String), final)
		}
		return nil
	}, `SELECT targets.position, name, step, status
		FROM targets LEFT JOIN steps ON steps.run = targets.run AND steps.position = targets.position
		WHERE targets.run = $1 AND NOT proxy_only ORDER BY targets.position, try, finished_at`, run.ID)
	return items, err
}

// Unfinished returns the items that failed or were skipped. Those whose outcome is unknown are
// left out and named apart, unless they are asked for.
func (s *Store) Unfinished(ctx context.Context, run record.Run, also record.Retrying) (unfinished []record.Item, unknown []string, err error) {
	items, err := s.Items(ctx, run)
	for _, item := range items {
		if item.Status == wire.Failure && !also.Unknown {
			result, err := s.LeanResult(ctx, run.ID, item.Position, item.Step, 0)
			if err != nil {
				return nil, nil, err
			}
			if result.Error.Kind == fault.OutcomeUnknown {
				unknown = append(unknown, item.Target)
				continue
			}
		}
		if item.Status != wire.Success || also.Succeeded {
			unfinished = append(unfinished, item)
		}
	}
	return unfinished, unknown, err
}

// StoppedMidway returns the skipped items whose work had begun when a cancel came.
func (s *Store) StoppedMidway(ctx context.Context, run record.Run) (stopped []record.Item, err error) {
	err = s.each(ctx, func(row scanner) error {
		item := record.Item{Status: wire.Skipped}
		err := row.Scan(&item.Position, &item.Target, &item.Step)
		stopped = append(stopped, item)
		return err
	}, `SELECT targets.position, name, step
		FROM steps JOIN targets ON targets.run = steps.run AND targets.position = steps.position
		WHERE steps.run = $1 AND status = $2 AND NOT proxy_only ORDER BY targets.position`, run.ID, wire.Skipped)
	if err != nil {
		return nil, err
	}
	begun := stopped[:0]
	for _, item := range stopped {
		result, err := s.LeanResult(ctx, run.ID, item.Position, item.Step, 0)
		if err != nil {
			return nil, err
		} else if result.Error != nil && result.Error.Kind == fault.Cancelled {
			begun = append(begun, item)
		}
	}
	return begun, nil
}
