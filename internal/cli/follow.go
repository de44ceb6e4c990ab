package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/workflows"
)

const (
	eventPoll = 100 * time.Millisecond
	// careEvery paces the checks that a run has a worker and a server.
	careEvery = time.Second
	// A live worker opens a run well within workerPatience. After workerGiveUp, one that Temporal
	// still lists is taken for dead.
	workerPatience, workerGiveUp = 2 * time.Second, 8 * time.Second
)

// departure is leaving a run that has not ended.
type departure struct {
	// served says that a worker stays behind.
	served bool
	status exitStatus
}

// follower watches one run, and supplies its worker if it is a local one.
type follower struct {
	*app
	run      record.Run
	view     viewFlags
	progress *render.Progress
	since    time.Time

	worker     *client.OwnWorker
	lastEvent  int64
	cancelling bool
	review     reviewer
}

// follow returns the run as it was last seen, and a departure if it had not ended.
func (a *app) follow(ctx context.Context, run record.Run, view viewFlags, act func(record.Run) error) (record.Run, *departure, error) {
	if !run.Status.IsOpen() {
		return run, nil, nil
	}
	f := &follower{app: a, run: run, view: view, since: time.Now()}
	f.progress = &render.Progress{Out: a.errOut, Width: a.width, Since: run.CreatedAt}
	if view.stream {
		if f.progress.Stream = a.out; a.wantsJSON() {
			f.progress.Stream = a.errOut
		}
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)

	left, err := f.attend(ctx, signals, act)
	f.progress.Clear()
	if f.worker != nil {
		f.worker.Stop(f.run.Status)
	}
	if err == nil && left != nil && left.served && run.Origin.OwnWorker && !view.detach {
		err = a.client.ServeInBackground(run)
	}
	return f.run, left, err
}

func (f *follower) attend(ctx context.Context, signals <-chan os.Signal, act func(record.Run) error) (*departure, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := f.begin(ctx, act); err != nil {
		return nil, err
	}
	execution, err := f.client.Start(ctx, f.run)
	if err != nil {
		return nil, err
	}
	ended := make(chan record.Run, 1)
	go func(run record.Run) {
		run.Execution = execution // Without it, the SDK would first ask Temporal for it.
		if run, err := f.client.AwaitEnd(ctx, run); err == nil {
			ended <- run
		}
	}(f.run)
	events, care := time.NewTicker(eventPoll), time.NewTicker(careEvery)
	defer events.Stop()
	defer care.Stop()

	for {
		var left *departure
		var err error
		select {
		case f.run = <-ended:
			f.catchUp(ctx)
			return nil, nil
		case <-events.C:
			left, err = f.update(ctx)
		case <-care.C:
			left, err = f.takeCare(ctx)
		case line := <-f.review.typed:
			left, err = f.takeAnswer(ctx, line)
		case received := <-signals:
			left = f.onSignal(ctx, received)
		}
		if left != nil || err != nil {
			return left, err
		}
	}
}

// begin acts before it supplies a worker, so that a run which is cancelled starts nothing more.
func (f *follower) begin(ctx context.Context, act func(record.Run) error) (err error) {
	fmt.Fprintf(f.errOut, "Run %s\n", render.Line(f.run.ID))
	if link := f.client.Engine.UILink(f.run.WorkflowID); link != "" {
		fmt.Fprintf(f.errOut, "Web UI: %s\n", link)
	}
	if act != nil {
		// What was logged before is old news to someone who comes only to act.
		f.lastEvent, _ = f.client.Store.Events(ctx, f.run.Root, 0, func(record.Event) {})
		if err := act(f.run); err != nil {
			return err
		}
		f.review.settle(f.run)
	}
	switch {
	case !f.run.Origin.OwnWorker:
	case !f.view.detach:
		f.worker, err = f.client.Serve(ctx, f.run)
	case client.HasLostWorker(f.site, f.run):
		err = f.client.ServeInBackground(f.run)
	}
	if err == nil {
		f.run, err = f.client.Store.Run(ctx, f.run.ID)
	}
	return err
}

// catchUp shows the events that have come. If the store is down, the next poll gets them.
func (f *follower) catchUp(ctx context.Context) {
	f.lastEvent, _ = f.client.Store.Events(ctx, f.run.Root, f.lastEvent, func(event record.Event) {
		switch {
		case event.Kind == record.EventQuestion:
			f.answerQuestion(ctx, event)
		case event.Kind != record.EventWarning || f.firstTime(event.Text):
			f.progress.Add(event)
		}
	})
}

func (f *follower) answerQuestion(ctx context.Context, event record.Event) {
	question, open := f.client.Store.OpenQuestion(ctx, event)
	if !open || f.keyboard == nil {
		return
	}
	f.progress.Clear()
	answer, err := f.askSecret(ctx, event.Text)
	if err != nil {
		f.cancel(ctx)
	} else if err := question.Answer(ctx, answer); err != nil {
		f.warn(fmt.Sprintf("Could not pass on the answer: %v", err))
	}
}

func (f *follower) update(ctx context.Context) (*departure, error) {
	// The record is read first, so that the events which led to it are shown before it is acted on.
	if current, err := f.client.Store.Run(ctx, f.run.ID); err == nil && current.Status.IsOpen() {
		f.run = current
	}
	f.catchUp(ctx)
	if f.view.detach && f.hasBegun(ctx) {
		return &departure{served: true}, nil
	}
	if err := f.offerReview(ctx); err != nil {
		return nil, err
	}
	if f.run.Review == nil {
		f.progress.Draw()
	}
	return nil, nil
}

// hasBegun reports whether the run's input has been accepted, so that --detach can still report a
// mistake in it.
func (f *follower) hasBegun(ctx context.Context) bool {
	if f.run.Resolved {
		return true
	}
	parts, _ := f.client.Store.Parts(ctx, f.run.ID) // The next poll asks again.
	return len(parts) > 0 && parts[0].Resolved
}

func (f *follower) takeCare(ctx context.Context) (left *departure, err error) {
	if f.client.Engine.Local {
		f.reviveServer(ctx)
	}
	switch {
	case !f.run.Origin.OwnWorker:
		return f.checkWorker(ctx), nil
	case f.worker == nil && !f.view.detach:
		// The starter that was serving the run may have died.
		f.worker, err = f.client.Serve(ctx, f.run)
	}
	return nil, err
}

// reviveServer brings back a server that was stopped under a run which someone is watching.
func (f *follower) reviveServer(ctx context.Context) {
	if _, running, err := localserver.Find(f.site.StateDir); err != nil || running {
		return
	}
	if _, err := os.Stat(f.site.StateDir); err != nil {
		return
	}
	if server, err := localserver.Ensure(ctx, f.site.StateDir); err == nil {
		server.Release()
		f.progress.Println("The local server had stopped, and was started again for this run.")
	}
}

func (f *follower) checkWorker(ctx context.Context) *departure {
	waited := time.Since(f.since)
	if waited < workerPatience {
		return nil
	}
	ctx, stop := context.WithTimeout(ctx, workerPatience)
	defer stop()
	queue := workflows.TaskQueue(f.site.Name)
	polled, err := f.client.Engine.HasWorker(ctx, queue)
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

func (f *follower) onSignal(ctx context.Context, received os.Signal) *departure {
	const signalBase = 128
	switch {
	case received == syscall.SIGHUP:
		return &departure{served: true, status: signalBase + exitStatus(syscall.SIGHUP)}
	case received == syscall.SIGTERM:
		return &departure{served: f.run.Review != nil, status: signalBase + exitStatus(syscall.SIGTERM)}
	case f.cancelling:
		return &departure{served: true, status: exitCancelled}
	}
	f.cancel(ctx)
	return nil
}

// cancel does not wait for Temporal, so that a second Ctrl-C is heard even in an outage.
func (f *follower) cancel(ctx context.Context) {
	f.cancelling = true
	f.review.settle(f.run)
	f.progress.Println("Cancelling: waiting for the work in progress to stop. Press Ctrl-C again to leave at once.")
	go func(run record.Run) {
		for f.client.Cancel(ctx, run) != nil && ctx.Err() == nil {
			time.Sleep(careEvery)
		}
	}(f.run)
}
