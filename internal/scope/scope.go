// Package scope holds what a worker loads once for a run: a Root, which a whole tree of runs
// shares, and a Part for each run in it. All of it can be made again from the store, so any worker
// can take over.
package scope

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Scopes are those of one worker. It is safe for concurrent use.
type Scopes struct {
	Site  *site.Site
	Store *store.Store

	roots shelf[*Root]
	parts shelf[*Part]
}

// Acquire returns a run's scope, which stays open until release is called.
func (s *Scopes) Acquire(ctx context.Context, run string) (part *Part, release func(), err error) {
	return s.parts.acquire(run, func() (*Part, error) { return s.loadPart(ctx, run) })
}

// Cancel tells this worker's steps of a run to stop, without waiting for the store.
func (s *Scopes) Cancel(run string) {
	if root, open := s.roots.find(run); open {
		root.cancel(run)
	} else if part, open := s.parts.find(run); open {
		part.Root.cancel(run)
	}
}

// Forget lets go of a run that has ended, and of its parts.
func (s *Scopes) Forget(run string) {
	s.parts.closeIfIdle(run)
	if _, isRoot := s.roots.find(run); isRoot {
		for _, id := range s.parts.ids() {
			if strings.HasPrefix(id, run+".") {
				s.parts.closeIfIdle(id)
			}
		}
	}
	s.roots.closeIfIdle(run)
}

// Close ends every scope, and the processes that they hold.
func (s *Scopes) Close() {
	s.parts.closeAll()
	s.roots.closeAll()
}

// Order is a run with its whole input.
type Order struct {
	Run record.Run
	// Spec has the request's values laid under its own.
	Spec    wire.Spec
	Request record.Request
}

func (s *Scopes) loadOrder(ctx context.Context, run string) (order Order, err error) {
	if order.Run, err = s.Store.Run(ctx, run); errors.Is(err, store.ErrNotFound) {
		return order, DifferentStore(s.Store, "run "+run)
	} else if err != nil {
		return order, err
	}
	if order.Spec, err = s.Store.Spec(ctx, run); err != nil {
		return order, err
	}
	if order.Request, err = s.Store.Request(ctx, order.Spec.Request); err != nil {
		return order, err
	}
	order.Request = order.Request.For(order.Spec)
	order.Spec = order.Request.Merge(order.Spec)
	return order, nil
}

// DifferentStore explains why a worker cannot find what a starter stored.
func DifferentStore(records *store.Store, what string) *fault.Error {
	return fault.New(store.KindStore, "A worker cannot find %s in its store, %s. Starters and workers must use the same store: "+
		"give them the same RIVET_STORE_URL and RIVET_STORE_KEY, or on one machine the same RIVET_STATE_DIR.", what, records.Location)
}

// Sleep waits, and returns the cause if the context ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
