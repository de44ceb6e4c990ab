package step

import (
	"context"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const turnPoll = 500 * time.Millisecond

// ResolveTerraform checks the settings, ties the run to this machine and to a state, and joins the state's queue.
func (r *Runner) ResolveTerraform(ctx context.Context, at Attempt, run string) (place wire.Workplace, err error) {
	part := at.Part
	r.sweepTerraformPlans(ctx, part)
	pinned, err := r.beginPinned(ctx, part)
	if err != nil {
		place.Refusal, err = part.Refuse(ctx, err)
		return place, err
	}
	if err := r.Store.FixTargets(ctx, run, []record.Entry{terraformRow()}); err != nil {
		return place, err
	}
	place = wire.Workplace{HomeQueue: r.HomeQueue, HasTurn: true, NeedsInit: pinned.NeedsInit()}
	// Reading outputs changes nothing, and need not wait for an apply.
	if part.Spec.Command == wire.TerraformOutput {
		return place, nil
	}
	head, err := r.Store.JoinQueue(ctx, pinned.StateKey, run)
	place.HasTurn = head == run
	return place, err
}

// AwaitTurn returns when the turn has come, or when another run than before is ahead.
func (r *Runner) AwaitTurn(ctx context.Context, at Attempt, turn wire.Turn) (wire.Turn, error) {
	part := at.Part
	pinned, err := r.pinned(ctx, part)
	for err == nil && !part.IsCancelled() {
		head, err := r.Store.JoinQueue(ctx, pinned.StateKey, turn.Run)
		if err != nil || head == turn.Run {
			return wire.Turn{Run: turn.Run}, err
		}
		ahead, err := r.Store.Run(ctx, head)
		if errors.Is(err, store.ErrNotFound) {
			continue // It was pruned just now, and its place with it.
		} else if err != nil {
			return turn, err
		}
		if r.HasEnded(ctx, ahead) {
			if err := r.Store.LeaveQueue(ctx, head); err != nil {
				return turn, err
			}
			continue
		}
		if ahead.Root != turn.Behind {
			part.Root.Notice("Waiting for run %s (%s, started by %s), which is using the same state. "+
				"If it has lost its worker, resume it with: starter run attach %[1]s", ahead.Root, ahead.Command, ahead.Origin.By)
			return wire.Turn{Run: turn.Run, Behind: ahead.Root}, nil
		}
		if err := scope.Sleep(ctx, turnPoll); err != nil {
			return turn, err
		}
	}
	return wire.Turn{Run: turn.Run}, err // The next step reports a cancel.
}
