package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/workflows"
)

const (
	// careEvery paces the checks that a run has its state, a server and a worker.
	careEvery = time.Second
	// A live worker opens a run well within workerPatience. After workerGiveUp, one that Temporal
	// still lists is taken for dead.
	workerPatience, workerGiveUp = 2 * time.Second, 8 * time.Second
)

// supplyWorker gives a local run a worker, here or in the background, unless it has one.
func (f *follower) supplyWorker(ctx context.Context) (err error) {
	switch {
	case !f.run.Origin.OwnWorker:
	case !f.view.detach:
		f.worker, err = f.client.Serve(ctx, f.run)
	case client.HasLostWorker(f.site, f.run):
		err = f.background(f.site, f.run)
	}
	return err
}

func (f *follower) takeCare(ctx context.Context) (*departure, error) {
	if err := f.client.CheckState(); err != nil {
		return nil, err
	}
	f.sendNotifications(ctx) // The run may have come to wait.
	if f.client.Engine.Revive(ctx) {
		f.progress.Println("The local server had stopped, and was started again for this run.")
	}
	switch {
	case !f.run.Origin.OwnWorker:
		return f.checkWorker(ctx), nil
	case f.worker == nil && !f.view.detach:
		return nil, f.standIn(ctx)
	}
	return nil, nil
}

// standIn serves the run if the starter that was doing so has died, or is suspended.
func (f *follower) standIn(ctx context.Context) (err error) {
	if f.worker, err = f.client.Serve(ctx, f.run); err != nil || f.worker != nil {
		return err
	}
	// It takes a few checks in a row, as a live worker needs a moment to find a new server.
	const checks = 3
	if polled, err := f.isPolled(ctx, f.run.Origin.Queue); polled || err != nil {
		f.unpolled = 0
	} else if f.unpolled++; f.unpolled == checks {
		f.progress.Println("The starter that has this run's worker is suspended or stuck, so this one takes over.")
		f.worker, err = f.client.Relieve(ctx, f.run)
		return err
	}
	return nil
}

func (f *follower) isPolled(ctx context.Context, queue string) (bool, error) {
	ctx, stop := context.WithTimeout(ctx, workerPatience)
	defer stop()
	return f.client.Engine.HasWorker(ctx, queue)
}

func (f *follower) checkWorker(ctx context.Context) *departure {
	waited := time.Since(f.since)
	if waited < workerPatience {
		return nil
	}
	queue := workflows.TaskQueue(f.site.Name)
	polled, err := f.isPolled(ctx, queue)
	if err != nil || (polled && (f.run.Execution != "" || waited < workerGiveUp)) {
		return nil
	}
	f.progress.Clear()
	f.warn(fmt.Sprintf("No worker is serving the queue %s, so the run waits. Start one with: %s", queue, f.workerCommand()))
	if f.view.detach {
		return &departure{served: true}
	}
	return nil
}
