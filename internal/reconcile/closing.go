package reconcile

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

// patience bounds a check that a worker makes in passing. History can be very long.
const patience = 30 * time.Second

// Closing checks a run that is about to end, and fails it if the store is behind. It reads history
// only if a target would be reported as skipped, or a plan has not come to a sound end of its own.
func Closing(ctx context.Context, records *store.Store, history History, run record.Run, closing wire.Closing) (wire.Closing, error) {
	if run.Root != run.ID || !run.Status.IsOpen() {
		return closing, nil
	}
	parts, err := records.Parts(ctx, run.ID)
	if err != nil {
		return closing, err
	}
	items, err := records.Items(ctx, run.ItemSource(parts))
	if err != nil {
		return closing, err
	}
	problem := Noted(run)
	doubtful := slices.ContainsFunc(items, func(item record.Item) bool { return item.Step == "" })
	if run.Command.Branches() {
		outcome, err := records.PlanOutcome(ctx, run.ID)
		if err != nil {
			return closing, err
		}
		doubtful = problem != nil || outcome == nil
		for i := 0; i < len(parts) && !doubtful; i++ {
			if doubtful, err = wasCutShort(ctx, records, parts[i]); err != nil {
				return closing, err
			}
		}
	}
	if doubtful {
		bounded, stop := context.WithTimeout(ctx, patience)
		defer stop()
		switch finding, err := Run(bounded, records, history, run); {
		case err == nil:
			problem = finding.Problem
		case errors.Is(err, engine.ErrNoExecution): // Its history has expired.
		case bounded.Err() != nil && ctx.Err() == nil: // Trying again would keep the run open for ever.
			records.Emit(record.Event{Run: run.ID, Kind: record.EventWarning,
				Text: "The store could not be checked against Temporal in time. If it has been restored, check the skipped targets."})
		default:
			return closing, err
		}
	}
	if problem != nil {
		if closing.Status != wire.Cancelled {
			closing.Status = wire.Failed
		}
		closing.Error = &wire.Brief{Kind: problem.Kind, Reason: problem.Msg}
	}
	return closing, nil
}

// Stalled checks a run whose steps wait for its window. A restored store has places in it that
// belong to steps which have ended.
func Stalled(ctx context.Context, records *store.Store, history History, id string) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	if run, err := records.Run(ctx, id); err == nil {
		_, _ = Run(ctx, records, history, run) // It is checked again if it goes on waiting.
	}
}

// OpenRuns checks the runs that a project's worker is about to take up. One that cannot be checked
// now is checked when it ends.
func OpenRuns(ctx context.Context, records *store.Store, history History, warn func(run record.Run, problem string)) {
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	open, _ := records.Runs(ctx, store.RunFilter{})
	for _, run := range open {
		if run.Origin.OwnWorker || run.Execution == "" {
			continue
		}
		if finding, err := Run(ctx, records, history, run); err == nil && finding.Problem != nil {
			warn(run, finding.Problem.Msg)
		}
	}
}
