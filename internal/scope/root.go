package scope

import (
	"context"
	"fmt"
	"sync"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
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
	memos     sync.Map
}

func (s *Scopes) newRoot(ctx context.Context, order Order) (*Root, error) {
	r := &Root{Order: order, Site: s.Site, Store: s.Store, cancels: map[string]chan struct{}{}}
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
}

// Content is the project as the tree sees it. It is read anew for each root, so a long-lived
// worker sees edits.
func (r *Root) Content() (*site.Content, error) {
	return r.content.Get(func() (*site.Content, error) {
		current, err := project.Open(r.Site.Project.Dir, r.Warn)
		if err != nil {
			return nil, err
		}
		return site.Read(current, r.reading())
	})
}

// Inventory is the one inventory of the tree.
func (r *Root) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	return r.inventory.Get(func() (*inventory.Inventory, error) {
		content, err := r.Content()
		if err != nil {
			return nil, err
		}
		applied, err := r.provisioned(ctx)
		if err != nil {
			return nil, err
		}
		content.Plugins.Follow(applied)
		hosts, err := content.Inventory(ctx)
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx) // Another attempt may get further.
		}
		return hosts, err
	})
}

// InventoryKey is the name under which the inventory's facts are stored.
func (r *Root) InventoryKey() string { return site.InventoryKey(r.Site.Project, r.reading()) }

func (r *Root) reading() site.Reading {
	overrides := r.Request.Overrides
	if r.Spec.AcceptNewHostKeys {
		overrides = data.DeepMerge(overrides, data.Map{"ssh": data.Map{"accept-new-host-key": true}})
	}
	return site.Reading{
		Modulepath: r.Spec.Modulepath, InventoryFile: r.Spec.InventoryFile, InventoryText: r.Request.InventoryText,
		PluginCache: r.Site.PluginCache(),
		Overrides:   overrides, Fresh: r.Spec.WaitForSSH > 0 || r.Spec.Command == wire.Provision, Prompt: r.Ask, Warn: r.Warn,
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

// Shared loads a value once for a whole tree. Its type and its name identify it.
func Shared[T any](root *Root, name string, load func() (T, error)) (T, error) {
	return memo(&root.memos, name, load)
}

type memoKey[T any] struct{ name string }

func memo[T any](memos *sync.Map, name string, load func() (T, error)) (T, error) {
	found, _ := memos.LoadOrStore(memoKey[T]{name}, &Lazy[T]{})
	return found.(*Lazy[T]).Get(load)
}
