package scope

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/remote/journal"
)

const cancelPoll = 250 * time.Millisecond

func (r *Root) watchCancel() {
	for Sleep(r.life, cancelPoll) == nil {
		_ = r.CheckCancel(r.life) // If the store is down, the next poll asks again.
	}
}

// CheckCancel learns from the store which of the tree's runs are cancelled.
func (r *Root) CheckCancel(ctx context.Context) error {
	cancelled, err := r.Store.Cancelled(ctx, r.Run.ID)
	for _, run := range cancelled {
		r.cancel(run)
	}
	return err
}

// RefuseIfCancelled asks the store, and returns journal.Cancelled if the root is.
func (r *Root) RefuseIfCancelled(ctx context.Context) error {
	if err := r.CheckCancel(ctx); err != nil || !isClosed(r.watch(r.Run.ID)) {
		return err
	}
	return journal.Cancelled
}

// cancel stops one run of the tree, or all of them if it is the root.
func (r *Root) cancel(run string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	closeOnce(r.cancelOf(run))
	if run == r.Run.ID {
		for _, signal := range r.cancels {
			closeOnce(signal)
		}
		r.end()
	}
}

// cancelOf needs the mutex.
func (r *Root) cancelOf(run string) chan struct{} {
	if r.cancels[run] == nil {
		r.cancels[run] = make(chan struct{})
		if isClosed(r.cancels[r.Run.ID]) {
			close(r.cancels[run])
		}
	}
	return r.cancels[run]
}

func (r *Root) watch(run string) <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.cancelOf(run)
}

func closeOnce(signal chan struct{}) {
	if !isClosed(signal) {
		close(signal)
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// IsCancelled reports whether the run or its root is known to be cancelled.
func (p *Part) IsCancelled() bool { return isClosed(p.Cancelled) }

// UntilCancelled bounds work that a cancel may simply cut off.
func (p *Part) UntilCancelled(ctx context.Context) (context.Context, context.CancelFunc) {
	return until(ctx, p.Cancelled)
}

func until(ctx context.Context, cancelled <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	if isClosed(cancelled) {
		stop(journal.Cancelled)
	}
	go func() {
		select {
		case <-cancelled:
			stop(journal.Cancelled)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { stop(nil) }
}
