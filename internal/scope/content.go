package scope

import (
	"context"
	"errors"
	"os"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/scope/pin"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

// Content is the project as the tree sees it. A root that runs the project's code pins it on first
// need, and from then on every worker sees that version.
func (r *Root) Content() (*site.Content, error) {
	return r.content.Get(func() (*site.Content, error) {
		reading := r.reading()
		if !r.usesCode() {
			current, err := project.Open(r.Site.Project.Dir, r.Warn)
			if err != nil {
				return nil, err
			}
			return site.Read(current, reading)
		}
		keeper := pin.Keeper{Store: r.Store, Dir: r.Site.PinCache()}
		pinned, err := agreed(r.despiteCancel(), r, "pin", func() (pin.Pin, error) { return r.takePin(keeper) })
		if err != nil {
			return nil, err
		}
		mirror, err := keeper.Open(r.despiteCancel(), pinned, r.Site.Project.Dir)
		if err != nil {
			return nil, err
		}
		r.mirror.Store(mirror)
		// The pin has these settings already.
		reading.Modulepath, reading.HieraConfig, reading.CompileConcurrency, reading.Modules = nil, "", 0, mirror.Modules
		return site.Read(mirror.Project, reading)
	})
}

// despiteCancel is for reading the project. A worker that takes over a cancelled run needs that to
// find the jobs that it must stop.
func (r *Root) despiteCancel() context.Context { return context.WithoutCancel(r.life) }

func (r *Root) usesCode() bool {
	if r.Spec.Command == wire.RunScript {
		return r.Request.Script == nil
	}
	return r.Spec.Command.UsesCode()
}

func (r *Root) takePin(keeper pin.Keeper) (pin.Pin, error) {
	current, err := project.Open(r.Site.Project.Dir, r.Warn)
	if err != nil {
		return pin.Pin{}, err
	}
	live, err := site.Read(current, r.reading())
	if err != nil {
		return pin.Pin{}, err
	}
	// A manifest or a script may be anywhere.
	var named []string
	if path, err := live.FindFile(r.Spec.Object); err == nil && r.Spec.Code == "" {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			named = append(named, path)
		}
	}
	return keeper.Take(r.despiteCancel(), store.OfRun(r.Run.ID), live.Project, named...)
}

// Pinned returns the version of a file that the run began with, or else the file itself.
func (r *Root) Pinned(path string) string {
	if mirror := r.mirror.Load(); mirror != nil {
		return mirror.Pinned(path)
	}
	return path
}

// Unpin puts the user's own paths in place of those of pinned files.
func (r *Root) Unpin(text string) string {
	if mirror := r.mirror.Load(); mirror != nil {
		return mirror.Unpin(text)
	}
	return text
}

// UnpinError does the same for a copy of an error.
func (r *Root) UnpinError(problem *fault.Error) *fault.Error {
	shown := *problem
	shown.Msg, shown.Details = r.Unpin(problem.Msg), data.DeepMerge(nil, problem.Details)
	for key, value := range shown.Details {
		if text, isText := value.(string); isText {
			shown.Details[key] = r.Unpin(text)
		}
	}
	return &shown
}

// Inventory is the tree's inventory, as its files and plugins give it.
func (r *Root) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	return r.inventory.Get(func() (*inventory.Inventory, error) { return r.LoadInventory(ctx) })
}

// LoadInventory returns a copy to lay changes over. It is the same on every worker.
func (r *Root) LoadInventory(ctx context.Context) (*inventory.Inventory, error) {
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
}

// InventoryKey is the name under which the inventory's facts are stored.
func (r *Root) InventoryKey() string { return site.InventoryKey(r.Site.Project, r.reading()) }

func (r *Root) reading() site.Reading {
	overrides := r.Request.Overrides
	if r.Spec.AcceptNewHostKeys {
		overrides = data.DeepMerge(overrides, data.Map{"ssh": data.Map{"accept-new-host-key": true}})
	}
	reading := site.Reading{
		Modulepath: r.Spec.Modulepath, InventoryFile: r.Spec.InventoryFile, InventoryText: r.Request.InventoryText,
		Overrides: overrides, HieraConfig: r.Request.HieraConfig, CompileConcurrency: r.Request.CompileConcurrency,
		PluginCache: r.Site.PluginCache(), Fresh: r.Request.FreshPlugins || r.Spec.WaitForSSH > 0 || r.Spec.Command == wire.Provision,
		PuppetDB: r.Spec.PuppetDB, Answers: answers{r}, Prompt: r.Ask, Warn: r.Warn,
	}
	// Any other run reads its inventory only to fix its targets. The file is pinned when it is
	// first read, since Terraform may be what writes it.
	if r.Spec.Command.Branches() {
		reading.ReadInventory = func(path string) ([]byte, error) {
			return agreed(r.despiteCancel(), r, "inventory", func() ([]byte, error) { return textfile.ReadBytes(path) })
		}
	}
	return reading
}

// agreed returns what the first attempt at a root found, on whichever worker.
func agreed[T any](ctx context.Context, r *Root, name string, find func() (T, error)) (value T, err error) {
	text, err := r.Store.Blob(ctx, store.Scratch(r.Run.ID), name)
	if errors.Is(err, store.ErrNotFound) {
		var found T
		if found, err = find(); err != nil {
			return value, err
		}
		if text, err = data.Encode(found); err == nil {
			text, err = r.Store.AddBlob(ctx, store.Scratch(r.Run.ID), name, text)
		}
	}
	if err == nil {
		err = data.Decode(text, &value)
	}
	return value, err
}

// answers keeps what plugins said, and so what the user typed, until the root ends.
type answers struct{ root *Root }

func (a answers) Get(ctx context.Context, digest string) (value any, found bool, err error) {
	value, err = agreed(ctx, a.root, a.name(digest), func() (any, error) { return nil, store.ErrNotFound })
	if errors.Is(err, store.ErrNotFound) {
		return nil, false, nil
	}
	return value, err == nil, err
}

func (a answers) Put(ctx context.Context, digest string, value any) (any, error) {
	return agreed(ctx, a.root, a.name(digest), func() (any, error) { return value, nil })
}

// name hides the digest, as a reference may hold a secret.
func (a answers) name(digest string) string {
	return "plugin/" + a.root.Store.Fingerprint([]byte(digest))
}
