package activities

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/wire"
)

// program takes a turn of a tree.
type program = func(context.Context, step.Attempt, wire.Advance) (wire.Progress, error)

// afterClosingParts sees to it that each part which a program is told of has its ending in the store.
func (a *Activities) afterClosingParts(advance program) program {
	return func(ctx context.Context, at step.Attempt, turn wire.Advance) (wire.Progress, error) {
		if err := reconcile.Ended(ctx, a.store, turn.Ended...); err != nil {
			return wire.Progress{}, err
		}
		return advance(ctx, at, turn)
	}
}

// checkStall looks, now and then, at whether a window that stays full is really so.
func (a *Activities) checkStall(ctx context.Context, root *scope.Root) {
	sometimes, _ := scope.Shared(root, "stall", func() (*rate.Sometimes, error) { return &rate.Sometimes{Interval: 5 * time.Minute}, nil })
	if a.config.History != nil {
		sometimes.Do(func() { reconcile.Stalled(ctx, a.store, a.config.History, root.Run.ID) })
	}
}

// awaitParts returns once any of the parts has ended, and names those that have.
func (a *Activities) awaitParts(ctx context.Context, _ step.Attempt, awaited wire.Awaited) (ended []string, err error) {
	// Only Temporal knows of a part that was terminated, and asking it costs more.
	const poll, pollsPerDescribe = 100 * time.Millisecond, 50
	for polls := 1; ; polls++ {
		open, err := a.store.OpenParts(ctx, awaited.Run)
		if err != nil {
			return nil, err
		}
		ended = slices.Clone(awaited.Parts)
		for _, part := range open {
			if at := slices.Index(ended, part.ID); at >= 0 && (polls%pollsPerDescribe != 0 || !a.hasEnded(ctx, part)) {
				ended = slices.Delete(ended, at, at+1)
			}
		}
		if len(ended) > 0 {
			return ended, nil
		}
		if err := scope.Sleep(ctx, poll); err != nil {
			return nil, err
		}
	}
}
