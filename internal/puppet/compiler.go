package puppet

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// MaxCatalogBytes bounds one catalog, as JSON.
const MaxCatalogBytes = 128 << 20

// Compiler compiles one manifest for many targets. It is safe for concurrent use.
type Compiler struct {
	server *server
	slots  *semaphore.Weighted
}

// Catalog is one target's compiled manifest. It holds Sensitive values in clear.
type Catalog struct {
	JSON json.RawMessage
	// Logs are the compile's warnings and notices.
	Logs []string
}

// compileRequest is what ruby/compilation.rb reads.
type compileRequest struct {
	Name string `json:"name"`
	// Facts are merged in Ruby, which keeps the order of their keys for manifests that iterate.
	Facts          json.RawMessage `json:"facts"`
	InventoryFacts data.Map        `json:"inventory_facts"`
	Vars           data.Map        `json:"vars"`
}

// StartCompiler loads Puppet and parses the manifest. The context bounds only that; the compiler
// then runs until Close, or until this process ends.
func StartCompiler(ctx context.Context, config CompilerConfig) (*Compiler, error) {
	setup, err := config.setup()
	if err != nil {
		return nil, err
	}
	started, err := startServer(ctx, config, setup)
	if err != nil {
		return nil, err
	}
	slots := config.Concurrency
	if slots <= 0 {
		slots = runtime.NumCPU()
	}
	return &Compiler{server: started, slots: semaphore.NewWeighted(int64(slots))}, nil
}

// CheckCompiler reports the version of the Puppet that would compile catalogs.
func CheckCompiler(ctx context.Context, ruby []string) (puppetVersion string, err error) {
	compiler, err := StartCompiler(ctx, CompilerConfig{Ruby: ruby})
	if err != nil {
		return "", err
	}
	defer compiler.Close()
	return compiler.server.version, nil
}

// Close ends the compiler and any compile in progress.
func (c *Compiler) Close() { c.server.stop() }

// Compile makes a target's catalog from its gathered facts, laid over those of the inventory.
// When the context ends, so does the compile, and the error is the context's.
func (c *Compiler) Compile(ctx context.Context, t *target.Target, gathered json.RawMessage) (Catalog, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return Catalog{}, err
	}
	defer c.slots.Release(1)

	if !isObject(gathered) {
		return Catalog{}, fault.New(KindApply, "Cannot compile a catalog for %s, because its facts were not gathered.", t.Name)
	}
	ask, err := data.Encode(compileRequest{Name: t.Name, Facts: gathered, InventoryFacts: t.Facts, Vars: t.Vars})
	if err != nil {
		return Catalog{}, fmt.Errorf("encoding the facts and variables of %s: %w", t.Name, err)
	}
	found, err := c.exchange(ctx, ask)
	switch {
	case ctx.Err() != nil:
		return Catalog{}, ctx.Err()
	case err != nil:
		return Catalog{}, fault.New(KindApply, "Apply failed to compile for %s: %v.", t.Name, err)
	case found.Error != nil:
		return Catalog{}, fault.New(KindApply, "Apply failed to compile for %s: %s", t.Name, *found.Error)
	}
	return Catalog{JSON: found.Catalog, Logs: found.Warnings}, nil
}

// exchange sends a request to a new child of the server. The child says its process ID, answers,
// and ends when its socket closes.
func (c *Compiler) exchange(ctx context.Context, ask []byte) (answer, error) {
	socket, err := c.server.fork()
	if err != nil {
		return answer{}, fmt.Errorf("the compiler is not running (%w)", err)
	}
	defer socket.Close()
	for _, life := range []context.Context{ctx, c.server.running} {
		defer context.AfterFunc(life, func() { _ = socket.Close() })()
	}

	limited := &io.LimitedReader{R: socket, N: MaxCatalogBytes}
	reader := bufio.NewReader(limited)
	var child int
	if _, err := fmt.Fscanln(reader, &child); err != nil || child <= 1 {
		return answer{}, errNoCatalog
	}
	if _, err := socket.Write(append(ask, '\n')); err != nil {
		return answer{}, errNoCatalog
	}
	found, _, err := awaitAnswer(reader)
	if errors.Is(err, net.ErrClosed) {
		// A child stuck in native code would never notice that its socket has closed.
		_ = syscall.Kill(-child, syscall.SIGKILL)
	}
	switch {
	case limited.N == 0:
		return answer{}, fmt.Errorf("the catalog is larger than the limit of %d MiB", MaxCatalogBytes>>20)
	case err != nil, found.Error == nil && !isObject(found.Catalog):
		return answer{}, errNoCatalog
	}
	return found, nil
}

var errNoCatalog = errors.New("the compiler ended without giving a catalog")

func isObject(text json.RawMessage) bool { return bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) }
