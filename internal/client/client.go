// Package client starts runs and controls them, from outside the workflows.
package client

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/workflows"
)

// KindUnknownRun is the kind of error for an ID that names no run.
const KindUnknownRun fault.Kind = "rivet/unknown-run"

// Client is a project with its store and its Temporal.
type Client struct {
	Site   *site.Site
	Store  *store.Store
	Engine Engine
	Logger *slog.Logger

	// submitted is the run that this client has just recorded, which can have no past.
	submitted string
	state     map[string]fs.FileInfo
}

// Connect opens the store and reaches Temporal.
func Connect(ctx context.Context, at *site.Site, dial Dialer, options engine.Options, logger *slog.Logger) (*Client, error) {
	if err := at.MakeStateDir(); err != nil {
		return nil, err
	}
	c := &Client{Site: at, Logger: logger}
	options.StateDir, options.ServerIdle, options.UIURL = at.StateDir, at.Settings.ServerIdle, at.Settings.UIURL
	options.Project = &localserver.Project{Dir: at.Project.Dir, StoreURL: at.Settings.StoreURL, StoreKey: at.Settings.StoreKey}
	var both errgroup.Group
	both.Go(func() (err error) {
		c.Store, err = at.OpenStore(ctx)
		return err
	})
	both.Go(func() (err error) {
		c.Engine, err = dial(ctx, options)
		return err
	})
	if err := both.Wait(); err != nil {
		c.Close()
		return nil, err
	}
	c.noteState()
	return c, nil
}

// Close lets go of both.
func (c *Client) Close() {
	if c.Engine != nil {
		c.Engine.Close()
	}
	if c.Store != nil {
		_ = c.Store.Close() // Only lines of the log can be lost.
	}
}

// Find returns one of the project's runs.
func Find(ctx context.Context, at *site.Site, records *store.Store, id string) (record.Run, error) {
	run, err := records.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || (err == nil && run.Project != at.Name) {
		return run, fault.New(KindUnknownRun, "The project %s has no run %q. `starter run list` shows its runs.", at.Name, id)
	}
	return run, err
}

// HasWorker reports whether the project's queue is served. It waits a moment before it says no,
// as a live worker needs one to find a server that has just started.
func (c *Client) HasWorker(ctx context.Context) bool {
	const patience, pause = 1500 * time.Millisecond, 250 * time.Millisecond
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		polled, err := c.Engine.HasWorker(ctx, workflows.TaskQueue(c.Site.Name))
		if err == nil && !polled {
			err = errors.New("no worker")
		}
		return struct{}{}, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(pause)), backoff.WithMaxElapsedTime(patience))
	return err == nil
}
