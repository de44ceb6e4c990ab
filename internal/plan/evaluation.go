package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// evaluation is one evaluator with all that its requests have built up. A replay builds the same.
type evaluation struct {
	runner  *Runner
	root    *scope.Root
	log     *planLog
	content *site.Content
	hosts   *inventory.Inventory
	ruby    *evaluator

	turn wire.Advance
	// held is the request that waits for a later turn.
	held *request

	// unstarted are the parts from number firstUnstarted on.
	unstarted      []wire.Part
	firstUnstarted int
	// open has the calls that have no answer yet, by the IDs of their parts.
	open      map[string]record.PlanEntry
	timers    []record.PlanEntry
	questions []openQuestion
	groups    map[string]*group
	calls     int
	search    search
	// outcomes has one for each time that the plan has been run.
	outcomes []record.PlanOutcome
	// rolling is nil unless the plan is run batch by batch.
	rolling *rolling
	// retry is nil unless the run takes up an earlier one.
	retry    *retrying
	main     strand
	outlines map[string]*outline

	tasks map[string]*task.Task
}

// halt is an error that ends the plan from outside, and so cannot be caught.
type halt struct{ problem *fault.Error }

func (h halt) Error() string { return h.problem.Msg }

func newEvaluation(runner *Runner, root *scope.Root, rows int) *evaluation {
	return &evaluation{
		runner: runner, root: root, log: &planLog{store: root.Store, run: root.Run.ID, rows: rows},
		open: map[string]record.PlanEntry{}, groups: map[string]*group{}, tasks: map[string]*task.Task{}, outlines: map[string]*outline{},
	}
}

func (e *evaluation) close() {
	if e.ruby != nil {
		e.ruby.close()
	}
}

func (e *evaluation) start(ctx context.Context) (err error) {
	if e.content, err = e.root.Content(); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		e.hosts, err = e.root.LoadInventory(ctx)
		return err
	})
	group.Go(func() (err error) {
		e.ruby, err = startEvaluator(ctx, e.root.Site, e.content)
		return err
	})
	group.Go(func() error { return e.log.load(ctx) })
	group.Go(func() error { return e.loadEarlier(ctx) })
	return group.Wait()
}

// take takes one turn. After an error, the evaluation is of no more use.
func (e *evaluation) take(ctx context.Context, turn wire.Advance) (wire.Progress, error) {
	e.turn = turn
	err := e.checkRecord(ctx)
	if err == nil {
		err = takeSignals(ctx, e.root, turn)
	}
	if err == nil && e.ruby == nil {
		err = e.start(ctx)
	} else if err == nil {
		err = e.log.load(ctx)
	}
	if err == nil {
		err = e.converse(ctx)
	}
	if ctx.Err() != nil {
		return wire.Progress{}, context.Cause(ctx)
	}
	if stopped, is := errors.AsType[halt](err); is {
		return e.fail(ctx, stopped.problem)
	} else if problem, is := errors.AsType[*fault.Error](err); is {
		return e.fail(ctx, problem)
	}
	switch {
	case errors.Is(err, errOver):
		return e.end(ctx, e.judgeSearch(e.outcomes[len(e.outcomes)-1]))
	case errors.Is(err, errLater):
		return e.pause(ctx)
	}
	return wire.Progress{}, err
}

func (e *evaluation) pause(ctx context.Context) (progress wire.Progress, err error) {
	if e.log.hasNews() {
		e.log.add(record.PlanEntry{Kind: record.PlanPause})
	}
	if err := e.log.commit(ctx); err != nil {
		return progress, err
	}
	if progress.Asking, err = e.putQuestions(ctx); err != nil {
		return progress, err
	}
	if started := min(e.turn.Started-e.firstUnstarted, len(e.unstarted)); started > 0 {
		e.unstarted, e.firstUnstarted = e.unstarted[started:], e.firstUnstarted+started
	}
	// An attempt that was given up long ago may ask about parts that have since been started.
	if e.turn.Started == e.firstUnstarted {
		progress.Parts = e.unstarted[:min(max(e.turn.Room, 0), len(e.unstarted))]
	}
	if len(e.timers) > 0 {
		progress.WakeAt = e.timers[0].Due
	}
	progress.Window, err = step.Window(e.root)
	return progress, err
}

// fail ends a plan that has not ended by itself. The parts that it has started run to their ends.
func (e *evaluation) fail(ctx context.Context, problem *fault.Error) (wire.Progress, error) {
	clear(e.open)
	return e.end(ctx, record.PlanOutcome{Error: e.root.UnpinError(problem)})
}

func (e *evaluation) end(ctx context.Context, outcome record.PlanOutcome) (wire.Progress, error) {
	started := maps.Clone(e.open)
	for _, part := range e.unstarted[min(max(e.turn.Started-e.firstUnstarted, 0), len(e.unstarted)):] {
		delete(started, part.ID)
	}
	outcome.Unwanted = slices.Sorted(maps.Keys(started))
	if e.log.next.Outcome = &outcome; outcome.Error == nil {
		e.warnOfUnreached()
	} else if e.content != nil {
		outcome.Error = withModuleHint(outcome.Error, e.content)
	}
	e.log.settle()
	return ended(&outcome), e.log.commit(ctx)
}

// now is the workflow's time, unless the turn is late or has taken long.
func (e *evaluation) now() time.Time {
	if now := time.Now(); now.After(e.turn.Now) {
		return now.Round(0)
	}
	return e.turn.Now
}

// count refuses a call that is past the limit.
func (e *evaluation) count(at callSite) error {
	if e.calls++; e.calls > e.runner.Limits.Calls {
		return at.halt(fault.Limit, "The plan has passed the limit of %d actions, sleeps and nested plans. "+
			"Look for a loop without an end, or give each action more targets.", e.runner.Limits.Calls)
	}
	return nil
}
