package store

import (
	"context"
	"database/sql"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/work"
)

// Item is one target's part in a run, without its result, which StepResult reads.
type Item struct {
	Position int
	Target   string
	Status   work.Status
	// Step has the result that speaks for the target. It is empty if none does.
	Step work.Step
	// Completed lists the steps that succeeded, in order.
	Completed []work.Step
}

// ItemSource returns the run that holds a run's items: the last of its parts, or else itself.
func (r Run) ItemSource(parts []Run) Run {
	if len(parts) == 0 {
		return r
	}
	return parts[len(parts)-1]
}

// Items returns each of a run's targets once, in order.
func (s *Store) Items(ctx context.Context, run Run) (items []Item, err error) {
	final := run.Command.FinalStep()
	err = s.each(ctx, func(row scanner) error {
		var item Item
		var step, status sql.NullString
		if err := row.Scan(&item.Position, &item.Target, &step, &status); err != nil {
			return err
		}
		if len(items) == 0 || items[len(items)-1].Position != item.Position {
			item.Status, item.Completed = work.Skipped, []work.Step{}
			items = append(items, item)
		}
		if step.Valid {
			items[len(items)-1].take(work.Step(step.String), work.Status(status.String), final)
		}
		return nil
	}, `SELECT targets.position, name, step, status
		FROM targets LEFT JOIN steps ON steps.run = targets.run AND steps.position = targets.position
		WHERE targets.run = $1 AND NOT proxy_only ORDER BY targets.position, try, finished_at`, run.ID)
	return items, err
}

func (i *Item) take(step work.Step, status work.Status, final work.Step) {
	if status == work.Success && step != work.StepHook {
		i.Completed = append(i.Completed, step)
	}
	// A failure is never outranked by a later skip.
	if status == work.Failure || (i.Status != work.Failure && (status == work.Skipped || step == final)) {
		i.Status, i.Step = status, step
	}
}

// CountItems adds up items by status.
func CountItems(items []Item) (counts work.Counts) {
	for _, item := range items {
		switch item.Status {
		case work.Success:
			counts.Succeeded++
		case work.Failure:
			counts.Failed++
		case work.Skipped:
			counts.Skipped++
		}
	}
	return counts
}

// Unfinished returns the items that failed or were skipped. Those whose outcome is unknown are
// left out and named apart, unless withUnknown is set.
func (s *Store) Unfinished(ctx context.Context, run Run, withUnknown bool) (unfinished []Item, unknown []string, err error) {
	items, err := s.Items(ctx, run)
	for _, item := range items {
		if item.Status == work.Failure && !withUnknown {
			result, err := s.StepResult(ctx, run.ID, item.Position, item.Step, 0)
			if err != nil {
				return nil, nil, err
			}
			if result.Error.Kind == fault.OutcomeUnknown {
				unknown = append(unknown, item.Target)
				continue
			}
		}
		if item.Status != work.Success {
			unfinished = append(unfinished, item)
		}
	}
	return unfinished, unknown, err
}
