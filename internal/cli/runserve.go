package cli

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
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
		serving, giveUp := context.WithCancelCause(ctx)
		var watching sync.WaitGroup
		defer watching.Wait()
		defer giveUp(nil)
		watching.Go(func() { giveUp(a.watchOver(serving, worker)) })
		if run, err = a.client.AwaitEnd(serving, run); errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return nil // It was told to stop. The run waits for `run attach`.
		}
		return err
	}
	return command
}

// serveSoon tries more than once, since `run list` holds the lock for a moment to test it.
func (a *app) serveSoon(ctx context.Context, run record.Run) (*client.OwnWorker, error) {
	const tries = 20
	errHeld := errors.New("another process serves the run")
	worker, err := backoff.Retry(ctx, func() (*client.OwnWorker, error) {
		worker, err := a.client.Serve(ctx, run)
		if worker == nil && err == nil {
			return nil, errHeld
		}
		return worker, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(eventPoll)), backoff.WithMaxTries(tries))
	if !errors.Is(err, errHeld) {
		return worker, err
	}
	if polled, err := a.client.Engine.HasWorker(ctx, run.Origin.Queue); polled || err != nil {
		return nil, err
	}
	return a.client.Relieve(ctx, run)
}

// watchOver returns once a background worker cannot go on: without an error if its server was
// stopped. One that crashed is back sooner than this waits.
func (a *app) watchOver(ctx context.Context, worker *client.OwnWorker) error {
	const patience = 5 * time.Second
	for seen := time.Now(); time.Since(seen) < patience; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-worker.Failed():
			return err
		case <-time.After(careEvery):
		}
		if err := a.client.CheckState(); err != nil {
			return err
		}
		a.sendNotifications(ctx)                                         // The run may have come to wait.
		if _, running, _ := localserver.Find(a.site.StateDir); running { // An error counts as absence.
			seen = time.Now()
		}
	}
	return nil
}
