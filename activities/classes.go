package activities

import (
	"context"
	"errors"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// doubtfulAttempts is how often an error of no known class is tried.
const doubtfulAttempts = 3

// interruption is the end of an attempt's context. Temporal would take the context's own error
// for a cancel.
type interruption struct{ cause string }

func (i interruption) Error() string { return i.cause }

// classified gives an activity's errors their class. Only one that may pass is retried without
// limit: an outage of the store, or the loss of a worker. Any other fails the step.
func classified[In, Out any](a *Activities, body func(context.Context, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, input In) (Out, error) {
		output, err := body(ctx, input)
		if err == nil {
			return output, nil
		}
		info := activity.GetInfo(ctx)
		problem, isFault := errors.AsType[*fault.Error](err)
		switch {
		case errors.As(err, new(interruption)), errors.Is(err, scope.ErrWindowFull):
			return output, err
		case ctx.Err() != nil:
			return output, interruption{err.Error()}
		case errors.Is(err, store.ErrUnavailable):
			if info.Attempt == 1 {
				a.config.Logger.Warn("A step waits for the store", "error", err)
			}
			return output, err
		case isFault:
			return output, temporal.NewNonRetryableApplicationError(wire.BriefOf(problem).Reason, string(problem.Kind), nil)
		case info.Attempt < doubtfulAttempts && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDamaged):
			return output, err
		}
		return output, temporal.NewNonRetryableApplicationError(err.Error(), string(fault.Engine), nil)
	}
}
