package main

import (
	"context"
	"sync"
	"time"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/notify"
)

const refreshEvery = 30 * time.Second

// startAlerts delivers the project's notifications until it is stopped.
func startAlerts(ctx context.Context, c *client.Client) (stop func()) {
	if _, err := c.Site.Config(); err != nil {
		c.Logger.Error("Notifications wait, and nothing is pruned, until a mistake is mended", "error", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	courier := &notify.Courier{Site: c.Site, Store: c.Store, Logger: c.Logger}
	running.Go(func() { courier.Serve(ctx, c.PublicLink) })
	running.Go(func() { closeTerminated(ctx, c) })
	return func() {
		cancel()
		running.Wait()
	}
}

// closeTerminated ends the runs that no workflow will, of which nobody would hear until they looked.
func closeTerminated(ctx context.Context, c *client.Client) {
	for ticks := time.Tick(refreshEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if err := c.RefreshAll(ctx); err != nil && ctx.Err() == nil {
			c.Logger.Warn("could not check the open runs against Temporal", "error", err)
		}
	}
}
