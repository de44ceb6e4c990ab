package retry

import (
	"context"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Load adds all the runs that a retry goes on from. They have ended, so it is the same each time.
func (l *Ledger) Load(ctx context.Context, records *store.Store, run record.Run) error {
	request, err := records.Request(ctx, run.Request)
	if err != nil || request.RetryOf == "" {
		return err
	}
	if successor, err := records.RetriedBy(ctx, request.RetryOf); err != nil {
		return err
	} else if successor != run.ID {
		return fault.New(fault.Usage, "The run %s has been pruned, or has another retry than %s. Take it up with: starter run retry %[1]s", request.RetryOf, run.ID)
	}
	if run, err = records.Run(ctx, request.RetryOf); err == nil {
		err = l.Load(ctx, records, run)
	}
	if err != nil {
		return err
	}
	earlier, err := read(ctx, records, run.ID)
	if err == nil {
		l.Add(earlier)
	}
	return err
}

func read(ctx context.Context, records *store.Store, id string) (run Earlier, err error) {
	run = Earlier{ID: id, Parts: map[string]record.Run{}, Ends: map[string][]End{}}
	if run.Outcome, err = records.PlanOutcome(ctx, id); err != nil {
		return run, err
	}
	if run.Batches, err = records.Batches(ctx, id); err != nil {
		return run, err
	}
	rows, err := records.PlanLogRows(ctx, id)
	for row := 0; row < rows && err == nil; row++ {
		var entries []record.PlanEntry
		entries, _, err = records.PlanLogRow(ctx, id, row)
		run.Entries = append(run.Entries, slices.DeleteFunc(entries, func(entry record.PlanEntry) bool {
			return entry.Kind == record.PlanRecord && entry.Trace == nil
		})...)
	}
	if err != nil {
		return run, err
	}
	parts, err := records.Parts(ctx, id)
	for _, part := range parts {
		if run.Parts[part.ID] = part; part.Command != wire.Group && err == nil {
			run.Ends[part.ID], err = endsOf(ctx, records, part)
		}
	}
	return run, err
}

// endsOf reads the part itself, as a cancelled plan was never told how its last calls ended.
func endsOf(ctx context.Context, records *store.Store, part record.Run) ([]End, error) {
	items, err := records.Items(ctx, part)
	if err != nil {
		return nil, err
	}
	ends := make([]End, len(items))
	for i, item := range items {
		ends[i].Kept = record.Kept{Status: item.Status, Run: part.ID, Position: item.Position, Step: item.Step}
		if item.Status == wire.Failure {
			result, err := records.LeanResult(ctx, part.ID, item.Position, item.Step, 0)
			if err != nil {
				return nil, err
			} else if result.Error != nil {
				ends[i].Kind = result.Error.Kind
			}
		}
	}
	if part.Status == wire.Completed {
		return ends, nil
	}
	inFlight, err := records.InFlight(ctx, part.ID)
	started := map[int]bool{}
	for _, change := range inFlight {
		started[change.Position] = true
	}
	unwitnessed := part.Ending.Error != nil && part.Ending.Error.Kind == fault.OutcomeUnknown
	for i := range ends {
		if end := &ends[i]; end.Step == "" && (started[end.Position] || unwitnessed) {
			end.Status, end.Kind = wire.Failure, fault.OutcomeUnknown
			end.Error = fault.New(end.Kind, "The outcome is unknown: the workflow %s ended without a result for this target. Check the target.", part.ID)
		}
	}
	return ends, err
}
