package reconcile

import (
	"context"
	"errors"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Ended closes those of the parts that the store has as open, though their workflows have ended,
// as when terminated. Each would otherwise keep its places in the window for ever.
func Ended(ctx context.Context, records *store.Store, parts ...string) error {
	for _, id := range parts {
		part, err := records.Run(ctx, id)
		if err == nil && part.Status.IsOpen() {
			err = closePart(ctx, records, part)
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

// Leftovers closes the parts that are open when their root has waited for all that it started.
func Leftovers(ctx context.Context, records *store.Store, parts []record.Run) (err error) {
	for _, part := range parts {
		switch {
		case !part.Status.IsOpen():
		case part.HasWorkflow() && part.Execution != "":
			err = closePart(ctx, records, part)
		default: // It was never started, or the end cut it short.
			if err = MarkUnknown(ctx, records, part); err == nil {
				err = records.FinishRun(ctx, part.ID, wire.Cancelled, part.TargetCount, record.Ending{})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ClosingPart checks a part that is ending, as its root's checks pass over those that have ended.
// If every target has had its turn, one without a result has lost it. That fails the root too.
func ClosingPart(ctx context.Context, records *store.Store, part record.Run, closing wire.Closing) (wire.Closing, error) {
	failedAtLast := closing.Error != nil && closing.Error.Kind == fault.RunFailure && closing.FailedStep == part.Command.FinalStep()
	if part.Root == part.ID || (closing.Status != wire.Completed && closing.Status != wire.Partial && !failedAtLast) {
		return closing, nil
	}
	items, err := records.Items(ctx, part)
	if err != nil || !slices.ContainsFunc(items, func(item record.Item) bool { return item.Step == "" }) {
		return closing, err
	}
	// The ending goes first, as in Run.
	root, err := records.Run(ctx, part.Root)
	if err == nil && Noted(root) == nil {
		err = records.SetEnding(ctx, root.ID, record.Ending{Error: resultsLost()})
	}
	if err == nil {
		_, err = WriteOff(ctx, records, part, takenAndLost)
	}
	brief := wire.BriefOf(resultsLost())
	closing.Status, closing.Error = wire.Failed, &brief
	return closing, err
}

// wasCutShort reports whether a part has ended with skipped targets that ClosingPart could not check.
// Only its history says whether they were skipped, or their results lost.
func wasCutShort(ctx context.Context, records *store.Store, part record.Run) (bool, error) {
	if part.Status != wire.Cancelled && part.Status != wire.Failed {
		return false, nil
	}
	items, err := records.Items(ctx, part)
	return slices.ContainsFunc(items, func(item record.Item) bool { return item.Status == wire.Skipped }), err
}

func closePart(ctx context.Context, records *store.Store, part record.Run) error {
	written, err := WriteOff(ctx, records, part, "the workflow "+part.ID+" ended without a result for this target")
	if err != nil {
		return err
	}
	if part.Origin.Call != nil {
		records.Emit(part.Ended(written))
	}
	return records.FinishRun(ctx, part.ID, wire.Failed, part.TargetCount, record.Ending{Error: fault.New(fault.OutcomeUnknown,
		"The workflow %s ended without closing its run, as when it is terminated in Temporal. Check its targets.", part.ID)})
}

// WriteOff makes the outcome unknown for each of a run's targets that has none, and counts them.
// A step outlives its workflow by a heartbeat, so the lack of a claim does not clear a target.
func WriteOff(ctx context.Context, records *store.Store, run record.Run, because string) (int, error) {
	items, err := records.Items(ctx, run)
	if err != nil {
		return 0, err
	}
	var results []store.StepResult
	for _, item := range items {
		if step := run.Command.FinalStep(); item.Step == "" {
			results = append(results, store.StepResult{Position: item.Position, Step: step, Result: Unknown(step, because)})
		}
	}
	return len(results), records.SaveSteps(ctx, run.ID, results...)
}

// MarkUnknown keeps a change that nobody will collect from being reported as skipped.
func MarkUnknown(ctx context.Context, records *store.Store, run record.Run) error {
	changes, err := records.InFlight(ctx, run.ID)
	if err != nil || len(changes) == 0 {
		return err
	}
	results := make([]store.StepResult, len(changes))
	for i, change := range changes {
		results[i] = store.StepResult{Position: change.Position, Step: change.Step, Try: change.Try,
			Result: Unknown(change.Step, "the work had started when the workflow ended")}
	}
	return records.SaveSteps(ctx, run.ID, results...)
}
