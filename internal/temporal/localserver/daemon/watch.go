package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/front"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

const (
	maxLogSize   = 2 << 20
	queryTimeout = 10 * time.Second
)

type daemon struct {
	dir       home.Dir
	claim     *flock.Flock
	idle      time.Duration
	tls       *tls.Config
	record    home.Record
	published io.Closer
	front     front.Front
	// failed receives the error of a part that runs in the background.
	failed   chan error
	lastBusy atomic.Pointer[time.Time]
}

func (d *daemon) markBusy() { d.lastBusy.Store(new(time.Now())) }

// watch returns when the process should exit.
func (d *daemon) watch() error {
	lease := flock.New(d.dir.Lease())
	d.markBusy()

	ticks := time.Tick(min(time.Second, max(d.idle/4, 10*time.Millisecond)))
	for {
		select {
		case err := <-d.failed:
			return err
		case <-ticks:
		}
		if d.directoryGone() {
			return nil
		}
		d.trimLog()
		if d.idledOut(lease, d.front.Temporal) {
			// The lease stays locked until we exit, so the next client starts a new server.
			return d.published.Close()
		}
	}
}

func (d *daemon) directoryGone() bool {
	held, err := d.claim.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(d.claim.Path())
	return errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, named)
}

// idledOut keeps the lease locked when it says yes.
func (d *daemon) idledOut(lease *flock.Flock, service workflowservice.WorkflowServiceClient) bool {
	if locked, _ := lease.TryLock(); !locked {
		d.markBusy()
		return false
	}
	if info, err := lease.Stat(); err == nil && min(time.Since(info.ModTime()), time.Since(*d.lastBusy.Load())) >= d.idle {
		if !hasWork(service) {
			return true
		}
		d.markBusy()
	}
	_ = lease.Unlock()
	return false
}

// hasWork reports whether a workflow is open or a schedule exists. In doubt, it says so.
func hasWork(service workflowservice.WorkflowServiceClient) bool {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	open, err := service.CountWorkflowExecutions(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Namespace: localserver.Namespace, Query: "ExecutionStatus = 'Running'",
	})
	if err != nil || open.GetCount() > 0 {
		return true
	}
	schedules, err := service.ListSchedules(ctx, &workflowservice.ListSchedulesRequest{Namespace: localserver.Namespace})
	return err != nil || len(schedules.GetSchedules()) > 0
}

// trimLog truncates in place, because the log is also where the runtime reports a crash.
func (d *daemon) trimLog() {
	if info, err := os.Stat(d.dir.Log()); err != nil || info.Size() <= maxLogSize {
		return
	}
	if content, err := os.ReadFile(d.dir.Log()); err == nil {
		// On a full disk it is better to lose the old lines than to keep growing.
		_ = os.WriteFile(d.dir.OldLog(), content[max(0, len(content)-maxLogSize):], 0o600)
	}
	if err := os.Truncate(d.dir.Log(), 0); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
