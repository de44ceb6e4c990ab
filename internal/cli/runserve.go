package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// runServeCommand is the worker that --detach leaves in the background.
func runServeCommand(a *app) *cobra.Command {
	command := onRun(a, "serve", "Serve one local run until it ends")
	command.Hidden = true
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx, stop := untilInterrupted(command.Context())
		defer stop()
		run, err := a.steerable(ctx, arguments[0])
		if err != nil || !run.Status.IsOpen() {
			return err
		}
		worker, err := a.serveSoon(ctx, run)
		if err != nil || worker == nil {
			return err
		}
		defer func() { worker.Stop(run.Status) }()
		if _, err := a.client.Start(ctx, run); err != nil {
			return err
		}
		go a.stopWithServer(ctx, stop)
		if run, err = a.client.AwaitEnd(ctx, run); ctx.Err() != nil {
			return nil //nolint:nilerr // It was told to stop. The run waits for `run attach`.
		}
		return err
	}
	return command
}

// serveSoon tries more than once, since `run list` holds the lock for a moment to test it.
func (a *app) serveSoon(ctx context.Context, run record.Run) (worker *client.OwnWorker, err error) {
	const tries = 20
	for try := 0; try < tries && worker == nil && err == nil; try++ {
		if worker, err = a.client.Serve(ctx, run); worker == nil {
			time.Sleep(eventPoll)
		}
	}
	return worker, err
}

// stopWithServer ends a background worker whose server is gone for good. One that crashed is back
// sooner than this waits.
func (a *app) stopWithServer(ctx context.Context, stop context.CancelFunc) {
	const patience = 5 * time.Second
	for seen := time.Now(); time.Since(seen) < patience && ctx.Err() == nil; time.Sleep(careEvery) {
		if _, running, _ := localserver.Find(a.site.StateDir); running { // An error counts as absence.
			seen = time.Now()
		}
	}
	stop()
}
