// Package plan runs Bolt's plans, as the program of a tree of runs. Puppet's own evaluator runs the
// plan, in a Ruby process that asks this package for everything that it needs from outside.
//
// The evaluator is deterministic but for its answers, and the plan's log holds those in order. So a
// lost evaluator is replaced by a new one that is given the same answers. It knows nothing of Temporal.
package plan

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// The kinds of error that this package raises.
const (
	// KindDiverged ends a plan whose replay asks for something else than its log has.
	KindDiverged fault.Kind = "rivet/plan-diverged"
	// kindFatal is the one kind that a plan cannot catch.
	kindFatal fault.Kind = "bolt/pal-error"

	kindUnknownPlan fault.Kind = "bolt/unknown-plan"
)

// Limits bound one run of a plan.
type Limits struct {
	// Calls counts actions, sleeps and nested plans.
	Calls int
	// Memory is the evaluator's, in bytes. Log is the size of the plan's log and its messages.
	Memory, Log int
}

// DefaultLimits are those that the manual states.
func DefaultLimits() Limits { return Limits{Calls: 100_000, Memory: 2 << 30, Log: 1 << 30} }

// Runner advances the plans of one worker.
type Runner struct {
	Steps  *step.Runner
	Limits Limits
}

// seat holds a root's evaluation between turns, for one attempt at a time.
type seat struct {
	taken      *semaphore.Weighted
	evaluation *evaluation
}

// Close ends the evaluator. A later turn replays the log.
func (s *seat) Close() {
	_ = s.taken.Acquire(context.Background(), 1) // Only a context's end would fail it.
	defer s.taken.Release(1)
	s.drop()
}

func (s *seat) drop() {
	if s.evaluation != nil {
		s.evaluation.close()
		s.evaluation = nil
	}
}

// Advance runs a plan until every branch is blocked, or it has ended. It is safe to repeat.
func (r *Runner) Advance(ctx context.Context, at step.Attempt, turn wire.Advance) (progress wire.Progress, err error) {
	if turn.OnlyAnswers {
		return progress, takeSignals(ctx, at.Root, turn)
	}
	held, _ := scope.Shared(at.Root, "", func() (*seat, error) { return &seat{taken: semaphore.NewWeighted(1)}, nil })
	bounded, stop := at.UntilCancelled(ctx)
	defer stop()
	if err = held.taken.Acquire(bounded, 1); err == nil {
		defer held.taken.Release(1)
		progress, err = r.advance(bounded, at.Root, held, turn)
	}
	if err != nil {
		progress.Error, err = at.Refuse(ctx, err)
	}
	progress.HomeQueue, progress.Chains = r.Steps.HomeQueue, true
	return progress, err
}

// advance replaces an evaluator that is lost, for as long as each gets further than the last.
func (r *Runner) advance(ctx context.Context, root *scope.Root, held *seat, turn wire.Advance) (wire.Progress, error) {
	const maxLosses = 3
	for losses, reached, missed := 0, 0, false; ; {
		rows, err := root.Store.PlanLogRows(ctx, root.Run.ID)
		if err != nil {
			return wire.Progress{}, err
		}
		if held.evaluation == nil || held.evaluation.log.rows != rows {
			if outcome, err := root.Store.PlanOutcome(ctx, root.Run.ID); err != nil || outcome != nil {
				held.drop()
				progress := ended(outcome)
				progress.Logged = rows
				return progress, err
			}
		}
		if held.evaluation == nil || held.evaluation.log.rows > rows {
			held.drop()
			held.evaluation = newEvaluation(r, root, rows)
		}
		e := held.evaluation
		e.log.rows = rows // It replays only the turns that other workers have taken since its last.
		progress, err := e.take(ctx, turn)
		if progress.Logged = e.log.rows; err == nil && !progress.Done {
			return progress, nil
		}
		if errors.Is(err, errLost) {
			if rows > reached {
				losses, reached = 0, rows
			}
			if losses++; losses == maxLosses {
				progress, err = e.fail(ctx, fault.New(fault.Engine, "The Ruby process that evaluates the plan ended %d times at the same point. "+
					"See whether this machine is out of memory, or a module's function crashes Ruby.", losses))
			}
		}
		if err != nil && !errors.Is(err, store.ErrLogMoved) {
			salvage(ctx, e)
		}
		held.drop()
		if errors.Is(err, store.ErrNotFound) && !missed {
			// A store that was restored during the turn shows as behind in the next. An error would stop the open parts.
			missed = true
		} else if !errors.Is(err, errLost) && !errors.Is(err, store.ErrLogMoved) {
			return progress, err
		}
	}
}

// salvage keeps what an interrupted turn has learnt, above all that a function has had its effect.
func salvage(ctx context.Context, e *evaluation) {
	const patience = 5 * time.Second
	if errors.As(context.Cause(ctx), new(journal.Reason)) {
		e.log.settle() // The run is cancelled, so no replay will repeat its last messages.
	}
	// While the attempt lasts, it waits out an outage of the store.
	if ctx.Err() == nil && (e.log.commit(ctx) == nil || ctx.Err() == nil) {
		return
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer stop()
	_ = e.log.commit(ctx) // Any start of a log is a sound one.
}

func ended(outcome *record.PlanOutcome) wire.Progress {
	if outcome == nil {
		return wire.Progress{}
	}
	progress := wire.Progress{Done: true, Unwanted: outcome.Unwanted}
	if outcome.Error != nil {
		problem := *outcome.Error
		problem.Foreign = true // A plan chooses its errors' words, and even their kinds.
		brief := wire.BriefOf(&problem)
		progress.Error = &brief
	}
	return progress
}
