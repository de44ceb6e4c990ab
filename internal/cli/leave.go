package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// departure is leaving a run that has not ended.
type departure struct {
	// served says that a worker stays behind.
	served bool
	status exitStatus
}

// killedBy is the status that a shell gives a process which the signal ends.
func killedBy(received syscall.Signal) exitStatus {
	const signalBase = 128
	return signalBase + exitStatus(received)
}

// catchSignals keeps the process, and the worker in it, alive until stop is called.
func catchSignals() (signals <-chan os.Signal, stop func()) {
	heard := make(chan os.Signal, 2)
	signal.Notify(heard, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Any broken socket raises SIGPIPE too, so a closed stream is told by its write's error.
	// Ignoring the signal instead would be inherited by every process that the worker starts.
	unheard := make(chan os.Signal, 1)
	signal.Notify(unheard, syscall.SIGPIPE)
	return heard, func() { signal.Stop(heard); signal.Stop(unheard) }
}

// pipeWatcher notes when a stream's reader has gone, as `head` does.
type pipeWatcher struct {
	io.Writer
	broken *atomic.Bool
}

func (w pipeWatcher) Write(text []byte) (int, error) {
	count, err := w.Writer.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		w.broken.Store(true)
	}
	return count, err
}

func (f *follower) onSignal(ctx context.Context, received os.Signal) *departure {
	switch {
	case received == syscall.SIGHUP:
		return &departure{served: true, status: killedBy(syscall.SIGHUP)}
	case received == syscall.SIGTERM:
		return &departure{served: f.run.Status == wire.Waiting, status: killedBy(syscall.SIGTERM)}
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
	if f.prompt.typed != nil {
		fmt.Fprintln(f.errOut)
	}
	f.prompt.close()
	f.progress.Release()
	f.progress.Println("Cancelling: waiting for the work in progress to stop. Press Ctrl-C again to leave at once.")
	go func(run record.Run) {
		// It fails only when the follower has left.
		_, _ = client.UntilDone(ctx, func() (struct{}, error) { return struct{}{}, f.client.Cancel(ctx, run) })
	}(f.run)
}
