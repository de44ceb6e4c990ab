package activities

import (
	"context"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/wire"
)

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
