package scope

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// Part is one run of a tree. A run that has no parts is the only one of its own tree.
type Part struct {
	Order
	Root *Root
	// Cancelled is closed when the run or its root is cancelled.
	Cancelled <-chan struct{}

	memos       sync.Map
	releaseRoot func()
}

func (s *Scopes) loadPart(ctx context.Context, run string) (*Part, error) {
	order, err := s.loadOrder(ctx, run)
	if err != nil {
		return nil, err
	}
	p := &Part{Order: order}
	p.Root, p.releaseRoot, err = s.roots.acquire(order.Run.Root, func() (*Root, error) {
		if order.Run.Root == run {
			return s.newRoot(ctx, order)
		}
		outermost, err := s.loadOrder(ctx, order.Run.Root)
		if err != nil {
			return nil, err
		}
		return s.newRoot(ctx, outermost)
	})
	if err != nil {
		return nil, err
	}
	p.Cancelled = p.Root.watch(run)
	return p, nil
}

func (p *Part) close() { p.releaseRoot() }

// Once loads a value once for a run. Its type identifies it.
func Once[T any](part *Part, load func(*Part) (T, error)) (T, error) {
	return memo(&part.memos, "", func() (T, error) { return load(part) })
}

// OperationID is the same for every attempt at a step, and for nothing else: the execution keeps
// apart runs that reuse an ID, and projects that share a host. Journals on targets are named by it.
func (p *Part) OperationID(step wire.Step, position, try int) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%d", p.Run.ID, p.Run.JournalExecution(), position, try))
	return string(step) + "-" + hex.EncodeToString(digest[:16])
}

// InLog addresses an event to the tree's log.
func (p *Part) InLog(event record.Event) record.Event { return p.Run.InLog(event) }

// Emit adds an event to the tree's log.
func (p *Part) Emit(event record.Event) { p.Root.Store.Emit(p.InLog(event)) }

// Refuse turns a fault in the run's input into its ending. Other errors stay errors, to be retried.
func (p *Part) Refuse(ctx context.Context, err error) (*wire.Brief, error) {
	problem, isFault := errors.AsType[*fault.Error](err)
	switch {
	case err == nil:
		return nil, nil
	case p.IsCancelled():
		problem = fault.New(fault.Cancelled, "The run was cancelled.")
	case !isFault || ctx.Err() != nil:
		return nil, err
	}
	problem = p.Root.UnpinError(problem)
	brief := wire.BriefOf(problem)
	return &brief, p.Root.Store.SetEnding(ctx, p.Run.ID, record.Ending{Error: problem})
}
