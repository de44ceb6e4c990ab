package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

type smallTaker = func(context.Context, wire.SmallPart) (wire.Closed, error)

// withNextTurn lets a part take its root's next turn, which spares an activity and a workflow task.
// Whenever it does not, or the turn fails, the workflow asks for that turn as usual.
func (a *Activities) withNextTurn(take smallTaker, advance func(context.Context, wire.Advance) (wire.Progress, error),
) func(context.Context, wire.SmallPart) (wire.SmallEnding, error) {
	return func(ctx context.Context, part wire.SmallPart) (wire.SmallEnding, error) {
		closed, err := take(ctx, part)
		if err != nil || closed.Cancelled || part.Then == nil || part.HomeQueue != a.config.HomeQueue || !a.mayTakeTurn(ctx) {
			return wire.SmallEnding{}, err
		}
		if progress, err := advance(ctx, *part.Then); err == nil {
			return wire.SmallEnding{Turned: true, Progress: progress}, nil
		}
		return wire.SmallEnding{}, nil
	}
}

// unlessForgotten lets a part end that a restored store no longer has. The next turn then ends the
// plan, whose other parts run to their ends. An error would stop those midway.
func (a *Activities) unlessForgotten(take smallTaker) smallTaker {
	return func(ctx context.Context, part wire.SmallPart) (wire.Closed, error) {
		closed, err := take(ctx, part)
		if err == nil {
			return closed, nil
		}
		_, rootErr := a.store.RunOfWorkflow(ctx, activity.GetInfo(ctx).WorkflowExecution.ID)
		if _, partErr := a.store.Run(ctx, part.Run); rootErr == nil && errors.Is(partErr, store.ErrNotFound) {
			return wire.Closed{}, nil
		}
		return closed, err
	}
}

// mayTakeTurn asks Temporal, which would start no turn of an execution that is terminated or cancelled.
func (a *Activities) mayTakeTurn(ctx context.Context) bool {
	info := activity.GetInfo(ctx)
	if info.Attempt > 1 {
		return false
	}
	described, err := a.config.Client.DescribeWorkflowExecution(ctx, info.WorkflowExecution.ID, info.WorkflowExecution.RunID)
	return err == nil && isRunning(described) && !described.GetWorkflowExtendedInfo().GetCancelRequested()
}

// takeSmallPart does what a part's own workflow would: its one step on all of its targets, and its end.
func (a *Activities) takeSmallPart(ctx context.Context, at step.Attempt, part wire.SmallPart) (wire.Closed, error) {
	if part.Again {
		at.Number++
	}
	if at.Number == 1 {
		if _, err := a.beginCall(ctx, part.Run); err != nil {
			return wire.Closed{}, err
		}
	}
	stage := wire.Stage{Run: part.Run, Step: part.Step}
	members, err := a.listTargets(ctx, wire.Span{Stage: stage, To: part.Targets})
	if err != nil {
		return wire.Closed{}, err
	}
	var all errgroup.Group
	for _, member := range members {
		all.Go(func() error { return a.persist(ctx, at, wire.Assignment{Stage: stage, Member: member}) })
	}
	if err := all.Wait(); err != nil {
		return wire.Closed{}, err
	}

	items, err := a.store.Items(ctx, at.Run)
	if err != nil {
		return wire.Closed{}, err
	}
	closing := wire.Closing{Run: part.Run, Status: wire.Completed}
	switch failed := record.CountItems(items).Failed; {
	case at.IsCancelled():
		closing.Cancel()
	case failed > 0 && part.CatchErrors:
		closing.Status = wire.Partial
	case failed > 0:
		closing.Status, closing.FailedStep, closing.Error = wire.Failed, part.Step, wire.FailedOn(at.Run.Command, failed)
	}
	closed, err := a.finishRun(ctx, closing)
	closed.Cancelled = closed.Cancelled || at.IsCancelled()
	return closed, err
}

// persist takes a step on one target as Temporal would retry it, so that it holds up no other.
func (a *Activities) persist(ctx context.Context, at step.Attempt, assignment wire.Assignment) error {
	for ; ; at.Number++ {
		err := a.takeGuarded(ctx, at, assignment)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if errors.Is(err, scope.ErrWindowFull) {
			a.checkStall(ctx, at.Root)
		}
		if final := finalError(err, at.Number); final != nil {
			_, err = a.steps.Fail(ctx, at, wire.Mishap{Assignment: assignment, Message: "Rivet could not take this step: " + final.Reason})
			return err
		}
		if err := scope.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// takeGuarded makes a panic the failure of one target. The SDK guards only its own goroutine.
func (a *Activities) takeGuarded(ctx context.Context, at step.Attempt, assignment wire.Assignment) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.Engine, "%v", cause)
		}
	}()
	_, err = a.steps.Take(ctx, at, assignment)
	return err
}
