package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/wire"
)

const eventPoll = 100 * time.Millisecond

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
	prompt     prompter
	// planTitle is set once the run's plan has been announced.
	planTitle string
	// unpolled counts the checks in a row that found no worker at work.
	unpolled int
	// unread says that the reader of a stream has gone.
	unread atomic.Bool
}

// follow returns the run as it was last seen, and a departure if it had not ended.
func (a *app) follow(ctx context.Context, run record.Run, view viewFlags, act func(record.Run) error) (record.Run, *departure, error) {
	if !run.Status.IsOpen() {
		return run, nil, nil
	}
	if err := a.client.CheckTemporal(ctx, run); err != nil {
		return run, nil, err
	}
	f := &follower{app: a, run: run, view: view, since: time.Now()}
	f.progress = &render.Progress{Out: pipeWatcher{a.errOut, &f.unread}, Width: a.width, Since: run.CreatedAt, Verbose: view.verbose, Least: a.consoleLevel()}
	if view.stream {
		if f.progress.Stream = f.progress.Out; !a.wantsJSON() {
			f.progress.Stream = pipeWatcher{a.out, &f.unread}
		}
	}
	if f.narrate(ctx); a.asBolt {
		f.narrateAsBolt(ctx)
	}
	signals, release := catchSignals()
	defer release()
	if a.keyboard != nil {
		suspendBetweenWrites(a.client.Store)
	}

	left, err := f.attend(ctx, signals, act)
	f.prompt.close()
	f.progress.Release()
	f.progress.Clear()
	if f.worker != nil {
		f.worker.Stop(f.run.Status)
	}
	if err == nil && left != nil && left.served && run.Origin.OwnWorker && !view.detach {
		err = a.background(a.site, run)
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
	ended, lost := make(chan record.Run, 1), make(chan error, 1)
	go func(run record.Run) {
		run.Execution = execution // Without it, the SDK would first ask Temporal for it.
		if run, err := f.client.AwaitEnd(ctx, run); err == nil {
			ended <- run
		} else {
			lost <- err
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
			f.concludePlan(ctx)
			return nil, nil
		case err = <-lost:
		case failure := <-f.worker.Failed():
			err = fault.New(fault.Engine, "%v. The run waits. Go on with: starter run attach %s", failure, f.run.ID)
		case <-events.C:
			left, err = f.update(ctx)
		case <-care.C:
			left, err = f.takeCare(ctx)
		case line := <-f.review.typed:
			left, err = f.takeAnswer(ctx, line)
		case line := <-f.prompt.typed:
			left = f.takePromptAnswer(ctx, line)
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
	f.introduce()
	if act != nil {
		// What was logged before is old news to someone who comes only to act.
		f.lastEvent, _ = f.client.Store.Events(ctx, f.run.Root, 0, func(record.Event) {})
		if err := act(f.run); err != nil {
			return err
		}
		f.review.settle(f.run)
	}
	// Whoever gave the last answer may have died before telling the run.
	if err = f.client.Wake(ctx, f.run); err != nil {
		return err
	}
	if err = f.supplyWorker(ctx); err == nil {
		f.run, err = f.client.Store.Run(ctx, f.run.ID)
	}
	return err
}

// introduce names the run, except where a script expects Bolt's silence.
func (f *follower) introduce() {
	f.logs.Print("info", "Run "+f.run.ID)
	if f.asBolt && !f.onScreen && !f.consoleTakes("info") {
		return
	}
	fmt.Fprintf(f.errOut, "Run %s\n", render.Line(f.run.ID))
	if link := f.client.Engine.UILink(f.run.WorkflowID); link != "" {
		if !f.onScreen {
			link = localserver.WithoutToken(link)
		}
		fmt.Fprintf(f.errOut, "Web UI: %s\n", link)
	}
	if page := f.settings.RunPage(f.run.ID); page != "" && !f.run.Origin.OwnWorker {
		fmt.Fprintf(f.errOut, "Run page: %s\n", page)
	}
}

// tell shows an event, and logs it.
func (f *follower) tell(event record.Event) {
	if event.Kind == record.EventWarning {
		event.Text = f.hint(event.Text)
	}
	f.logs.Add(f.run.ID, event)
	f.progress.Add(event)
}

// catchUp shows the events that have come. If the store is down, the next poll gets them.
func (f *follower) catchUp(ctx context.Context) {
	events := f.client.Store.Events
	if f.view.stream {
		events = f.client.Store.EventsWithOutput
	}
	f.lastEvent, _ = events(ctx, f.run.Root, f.lastEvent, func(event record.Event) {
		if event.Kind == record.EventBegan || event.Level.IsOutput() {
			f.announcePlan(ctx)
		}
		if event.Kind != record.EventWarning || f.firstTime(event.Text) {
			f.tell(event)
		}
	})
}

func (f *follower) update(ctx context.Context) (*departure, error) {
	// The record is read first, so that the events which led to it are shown before it is acted on.
	if current, err := f.client.Store.Run(ctx, f.run.ID); err == nil && current.Status.IsOpen() {
		f.run = current
	}
	if f.planTitle == "" && f.planIsUnderWay(ctx) {
		f.announcePlan(ctx)
	}
	f.catchUp(ctx)
	if f.unread.Load() {
		return &departure{served: true, status: killedBy(syscall.SIGPIPE)}, nil
	}
	if f.view.detach && f.hasBegun(ctx) {
		return &departure{served: true}, nil
	}
	if err := cmp.Or(f.offerPrompt(ctx), f.offerReview(ctx)); err != nil {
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
	if f.run.Command == wire.RunPlan {
		return f.planIsUnderWay(ctx)
	}
	parts, _ := f.client.Store.Parts(ctx, f.run.ID) // The next poll asks again.
	return len(parts) > 0 && parts[0].Resolved
}
