package client

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/temporal/workers"
	"github.com/rivet/rivet/internal/wire"
)

// OwnWorker serves a local run from inside a starter, with that caller's environment. A file lock
// keeps it to one at a time, and shows others whether there is one.
type OwnWorker struct {
	lock    *flock.Flock
	service Worker
}

func workerLock(at *site.Site, run record.Run) *flock.Flock {
	return flock.New(filepath.Join(at.StateDir, "worker-"+run.ID+".lock"), flock.SetPermissions(0o600))
}

// Serve starts the run's own worker. It returns nil if another process has one.
func (c *Client) Serve(ctx context.Context, run record.Run) (*OwnWorker, error) {
	lock := workerLock(c.Site, run)
	if locked, err := lock.TryLock(); err != nil || !locked {
		return nil, err
	}
	return c.serve(ctx, run, lock)
}

// Relieve starts a worker beside one that holds the lock and does not work. Should that one wake,
// the journal keeps the two from repeating each other.
func (c *Client) Relieve(ctx context.Context, run record.Run) (*OwnWorker, error) {
	return c.serve(ctx, run, workerLock(c.Site, run))
}

func (c *Client) serve(ctx context.Context, run record.Run, lock *flock.Flock) (*OwnWorker, error) {
	worker := &OwnWorker{lock: lock}
	err := c.checkStore(ctx, run)
	if err == nil {
		worker.service, err = c.Engine.Serve(ctx, workers.Config{Site: c.Site, Store: c.Store, Logger: c.Logger, RunQueue: run.Origin.Queue})
	}
	if err != nil {
		_ = lock.Close()
		return nil, err
	}
	return worker, nil
}

// Failed delivers an error that has stopped the worker for good. Without a worker, nothing comes.
func (w *OwnWorker) Failed() <-chan error {
	if w == nil {
		return nil
	}
	return w.service.Failed()
}

// Stop hands the run over. If it has ended, there is nothing to hand over and no need to wait.
func (w *OwnWorker) Stop(status wire.RunStatus) {
	if status.IsOpen() {
		w.service.Stop()
	} else {
		w.service.Abandon()
		_ = os.Remove(w.lock.Path())
	}
	_ = w.lock.Close() // The process's exit would release it too.
}

// HasLostWorker reports whether a local run is open with nobody to serve it.
func HasLostWorker(at *site.Site, run record.Run) bool {
	if !run.Origin.OwnWorker || !run.Status.IsOpen() {
		return false
	}
	lock := workerLock(at, run)
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && free
}

// ServeInBackground starts another starter that serves the run, in a session of its own.
func ServeInBackground(at *site.Site, run record.Run) error {
	if err := inBackground(at, "run", "serve", run.ID); err != nil {
		return fault.New(fault.Engine, "Could not start a worker in the background: %v. Go on with: starter run attach %s", err, run.ID)
	}
	return nil
}

func inBackground(at *site.Site, arguments ...string) error {
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(at.BackgroundLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(executable, arguments...)
	command.Args[0] = filepath.Join(filepath.Dir(executable), "starter") // A copy named bolt would read Bolt's command line.
	command.Env = append(os.Environ(), "BOLT_PROJECT="+at.Project.Dir, "RIVET_STATE_DIR="+at.StateDir)
	command.Stderr, command.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	return command.Process.Release()
}
