package scope

import (
	"context"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
)

const (
	// slotPoll finds the places that other workers have freed.
	slotPoll = 100 * time.Millisecond
	// slotPatience bounds how long a waiting step keeps its worker from one that has a place.
	slotPatience = 20 * time.Second
)

// ErrWindowFull says that a step should be taken again later.
var ErrWindowFull = errors.New("the run's other parts fill its window")

// SharesWindow reports whether other parts may run beside this one. If not, its workflow alone
// keeps to the window.
func (p *Part) SharesWindow() bool { return p.Run.ID != p.Run.Root && p.Root.Spec.Command.Branches() }

// TakeSlot waits for a place in the root's window, which is a target's until its result is stored.
// Places are rows, so they hold across workers, and while a job outlives its worker.
func (p *Part) TakeSlot(ctx context.Context, step store.StepKey, window int, mayHaveOne bool) error {
	r := p.Root
	// While nobody waits, steps ask side by side, and so share a commit.
	if mayHaveOne || len(r.slotLine) == 0 {
		if has, err := r.Store.TakeSlot(ctx, p.Run, step, window); has || err != nil {
			return err
		}
	}
	ctx, stop := context.WithTimeoutCause(ctx, slotPatience, ErrWindowFull)
	defer stop()
	// Only the step at the head of the line asks the store.
	select {
	case r.slotLine <- struct{}{}:
		defer func() { <-r.slotLine }()
	case <-p.Cancelled:
		return journal.Cancelled
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	for {
		if has, err := r.Store.TakeSlot(context.WithoutCancel(ctx), p.Run, step, window); has || err != nil {
			return err
		}
		select {
		case <-r.slotFreed:
		case <-time.After(slotPoll):
		case <-p.Cancelled:
			return journal.Cancelled
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// SlotFreed tells the next step in line, on this worker, to look again.
func (p *Part) SlotFreed() {
	select {
	case p.Root.slotFreed <- struct{}{}:
	default:
	}
}
