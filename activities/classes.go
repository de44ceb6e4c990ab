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
		if errors.As(err, new(interruption)) {
			return output, err
		} else if ctx.Err() != nil {
			return output, interruption{err.Error()}
		}
		attempt := int(activity.GetInfo(ctx).Attempt)
		if final := finalError(err, attempt); final != nil {
			return output, temporal.NewNonRetryableApplicationError(final.Reason, string(final.Kind), nil)
		}
		if errors.Is(err, store.ErrUnavailable) && attempt == 1 {
			a.config.Logger.Warn("A step waits for the store", "error", err)
		}
		return output, err
	}
}

// finalError is nil for an error that is worth another attempt.
func finalError(err error, attempt int) *wire.Brief {
	problem, isFault := errors.AsType[*fault.Error](err)
	switch {
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, scope.ErrWindowFull):
		return nil
	case isFault:
		return new(wire.BriefOf(problem))
	case attempt < doubtfulAttempts && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrDamaged):
		return nil
	}
	return &wire.Brief{Kind: fault.Engine, Reason: err.Error()}
}
