package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
)

// errHandedOver fails an activity at once when its worker stops, so that another can take it
// without waiting for a heartbeat to be missed.
var errHandedOver = errors.New("the worker is stopping; another will carry on")

// inScope makes an activity that heartbeats, and has its run's scope.
func inScope[In, Out any](a *Activities, runOf func(In) string, take func(context.Context, step.Attempt, In) (Out, error),
) func(context.Context, In) (Out, error) {
	return classified(a, func(ctx context.Context, input In) (output Out, err error) {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		info := activity.GetInfo(ctx)
		go heartbeat(ctx, info.HeartbeatTimeout, end)

		attempt := step.Attempt{Number: int(info.Attempt), Due: info.ScheduledTime}
		if attempt.Due.IsZero() {
			attempt.Due = time.Now() // A local activity has none.
		}
		var release func()
		if attempt.Part, release, err = a.scopes.Acquire(ctx, runOf(input)); err == nil {
			defer release()
			output, err = take(scope.WithAsker(ctx, attempt.Root), attempt, input)
			if errors.Is(err, scope.ErrWindowFull) {
				a.checkStall(ctx, attempt.Root)
			}
		}
		if err != nil && ctx.Err() != nil {
			err = interruption{context.Cause(ctx).Error()}
		}
		return output, err
	})
}

func heartbeat(ctx context.Context, timeout time.Duration, end context.CancelCauseFunc) {
	const beatsInTimeout = 3
	var beats <-chan time.Time
	if timeout > 0 {
		beats = time.Tick(timeout / beatsInTimeout)
	}
	for {
		select {
		case <-beats:
			activity.RecordHeartbeat(ctx)
		case <-activity.GetWorkerStopChannel(ctx):
			end(errHandedOver)
			return
		case <-ctx.Done():
			return
		}
	}
}
