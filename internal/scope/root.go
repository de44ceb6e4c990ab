package scope

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope/pin"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/inventory"
)

// Root is what the runs of one tree share.
type Root struct {
	Order
	Site  *site.Site
	Store *store.Store

	// life ends with the scope or when the root is cancelled. It bounds the shared work.
	life context.Context
	end  context.CancelFunc

	mutex sync.Mutex
	// cancels has a channel for each run of the tree that is loaded or known to be cancelled.
	cancels map[string]chan struct{}

	content   Lazy[*site.Content]
	inventory Lazy[*inventory.Inventory]
	compiler  Lazy[*Compiler]
	mirror    atomic.Pointer[pin.Mirror]
	memos     sync.Map

	slotLine, slotFreed chan struct{}
}

func (s *Scopes) newRoot(ctx context.Context, order Order) (*Root, error) {
	r := &Root{Order: order, Site: s.Site, Store: s.Store, cancels: map[string]chan struct{}{}}
	r.slotLine, r.slotFreed = make(chan struct{}, 1), make(chan struct{}, 1)
	r.life, r.end = context.WithCancel(context.Background())
	if err := r.CheckCancel(ctx); err != nil {
		r.end()
		return nil, err
	}
	go r.watchCancel()
	return r, nil
}

func (r *Root) close() {
	r.end()
	if compiler, started := r.compiler.peek(); started {
		compiler.Close()
	}
	for _, shared := range r.memos.Range {
		shared.(interface{ closeValue() }).closeValue()
	}
	if mirror := r.mirror.Load(); mirror != nil {
		mirror.Close()
	}
}

// Warn adds a warning to the tree's log.
func (r *Root) Warn(message string) {
	r.Store.Emit(record.Event{Run: r.Run.ID, Kind: record.EventWarning, Text: message})
}

// Notice adds a line to the tree's log.
func (r *Root) Notice(format string, args ...any) {
	r.Store.Emit(record.Event{Run: r.Run.ID, Kind: record.EventNotice, Text: fmt.Sprintf(format, args...)})
}

// Shared loads a value once for a whole tree. Its type and its name identify it. If it has a Close
// method, that is called when the root's scope ends.
func Shared[T any](root *Root, name string, load func() (T, error)) (T, error) {
	return memo(&root.memos, name, load)
}

type memoKey[T any] struct{ name string }

func memo[T any](memos *sync.Map, name string, load func() (T, error)) (T, error) {
	found, _ := memos.LoadOrStore(memoKey[T]{name}, &Lazy[T]{})
	return found.(*Lazy[T]).Get(load)
}
