package puppet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

var errClosed = errors.New("the compiler is not running")

// Compiler compiles any manifests of one project, for many targets, with one start of Puppet. It
// starts Puppet again if that dies. It is safe for concurrent use.
type Compiler struct {
	config CompilerConfig
	slots  *semaphore.Weighted
	// open ends with Close.
	open  context.Context
	close context.CancelCauseFunc

	// replacing guards server. Unlike a mutex, it lets a wait be cancelled.
	replacing *semaphore.Weighted
	server    *server
}

// compileRequest is what ruby/compilation.rb reads.
type compileRequest struct {
	Name string `json:"name"`
	// Facts are merged in Ruby, which keeps the order of their keys for manifests that iterate.
	Facts          json.RawMessage `json:"facts"`
	InventoryFacts data.Map        `json:"inventory_facts"`
	Vars           data.Map        `json:"vars"`
	Scope          json.RawMessage `json:"scope,omitempty"`
	// Lookup, if set, asks for a value in place of the catalog.
	Lookup *Lookup `json:"lookup,omitempty"`
}

// StartCompiler loads Puppet. The context bounds only that; the compiler then runs until Close, or
// until this process ends.
func StartCompiler(ctx context.Context, config CompilerConfig) (*Compiler, error) {
	started, err := startServer(ctx, config)
	if err != nil {
		return nil, err
	}
	slots := config.Concurrency
	if slots <= 0 {
		slots = runtime.NumCPU()
	}
	c := &Compiler{config: config, slots: semaphore.NewWeighted(int64(slots)), replacing: semaphore.NewWeighted(1), server: started}
	c.open, c.close = context.WithCancelCause(context.Background())
	return c, nil
}

// CheckCompiler reports the version of the Puppet that would compile catalogs.
func CheckCompiler(ctx context.Context, ruby []string) (puppetVersion string, err error) {
	started, err := startServer(ctx, CompilerConfig{Ruby: ruby})
	if err != nil {
		return "", err
	}
	defer started.stop()
	return started.version, nil
}

// Close ends the compiler and any compile in progress.
func (c *Compiler) Close() {
	c.close(errClosed)
	_ = c.replacing.Acquire(context.Background(), 1) // Only a context's end would fail it.
	defer c.replacing.Release(1)
	c.server.stop()
}

// Check parses a manifest, and fails with KindManifest if Puppet refuses it. The logs that it returns
// also begin those of each catalog. When the context ends, the error is the context's.
func (c *Compiler) Check(ctx context.Context, manifest Manifest) ([]Log, error) {
	found, err := c.ask(ctx, manifest, []byte("null"))
	switch _, isFault := errors.AsType[*fault.Error](err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isFault:
		return nil, err
	case err != nil:
		return nil, fault.New(KindApply, "Could not check the manifest: %v.", err)
	case found.Error != nil:
		return nil, fault.New(KindApply, "Could not check the manifest: %s", *found.Error)
	}
	return found.Logs, nil
}

// Compile makes a target's catalog from its gathered facts, laid over those of the inventory.
// When the context ends, so does the compile, and the error is the context's.
func (c *Compiler) Compile(ctx context.Context, manifest Manifest, t *target.Target, gathered json.RawMessage) (Catalog, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return Catalog{}, err
	}
	defer c.slots.Release(1)

	if !isObject(gathered) {
		return Catalog{}, fault.New(KindApply, "Cannot compile a catalog for %s, because its facts were not gathered.", t.Name)
	}
	planned := cmp.Or(manifest.Scope, &Scope{})
	request, err := data.Encode(compileRequest{Name: t.Name, Facts: gathered, InventoryFacts: t.Facts, Vars: t.Vars, Scope: planned.Variables})
	if err != nil {
		return Catalog{}, fmt.Errorf("encoding the facts and variables of %s: %w", t.Name, err)
	}
	found, err := c.ask(ctx, manifest, request)
	if unread, is := errors.AsType[readError](err); is && ctx.Err() == nil {
		return Catalog{}, unread.error
	}
	found.Secrets = append(found.Secrets, planned.Secrets...)
	switch _, isFault := errors.AsType[*fault.Error](err); {
	case ctx.Err() != nil:
		return Catalog{}, ctx.Err()
	case isFault:
		return Catalog{}, err
	case err != nil:
		return Catalog{}, fault.New(KindApply, "Apply failed to compile for %s: %v.", t.Name, err)
	}
	return c.catalogOf(t, found)
}

func (c *Compiler) catalogOf(t *target.Target, found answer) (Catalog, error) {
	secrets := slices.Concat(t.Secrets, found.Secrets)
	hide := newMask(secrets)
	switch {
	case found.Error != nil:
		return Catalog{}, fault.New(KindApply, "Apply failed to compile for %s: %s%s",
			t.Name, hide.text(*found.Error), hide.text(compileHint(*found.Error, c.config.Modules)))
	case !isObject(found.Catalog):
		return Catalog{}, fault.New(KindApply, "Apply failed to compile for %s: %v.", t.Name, errNoCatalog)
	}
	return Catalog{JSON: found.Catalog, Secrets: secrets, Logs: hide.logs(found.Logs)}, nil
}

// ask has a child of the server answer a request about a manifest.
func (c *Compiler) ask(ctx context.Context, manifest Manifest, request []byte) (answer, error) {
	code, err := manifest.encode()
	if err != nil {
		return answer{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.open, stop)()

	found, err := c.exchange(ctx, code, request, manifest.Scope)
	switch {
	case c.open.Err() != nil:
		return answer{}, errClosed
	case err == nil && found.BadManifest != "":
		return answer{}, fault.New(KindManifest, "%s", found.BadManifest)
	}
	return found, err
}

// exchange tries once more on a new server if the present one is dead. No child had the request
// then, so none of the manifest's functions runs twice.
func (c *Compiler) exchange(ctx context.Context, manifest, request []byte, planned *Scope) (found answer, err error) {
	var dead *server
	for range 2 {
		var current *server
		if current, err = c.serverOtherThan(ctx, dead); err != nil {
			return answer{}, err
		}
		if found, err = current.exchange(ctx, manifest, request, planned); !errors.Is(err, errNoChild) {
			break
		}
		dead = current
	}
	return found, err
}

func (c *Compiler) serverOtherThan(ctx context.Context, dead *server) (*server, error) {
	if err := c.replacing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.replacing.Release(1)
	if c.open.Err() != nil {
		return nil, errClosed
	}
	if c.server == dead {
		dead.stop()
		started, err := startServer(ctx, c.config)
		if err != nil {
			return nil, err
		}
		c.server = started
	}
	return c.server, nil
}
