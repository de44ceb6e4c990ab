package localserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

const (
	// controlTimeout is generous because a loaded machine is slow, not broken.
	controlTimeout = 90 * time.Second
	stopGrace      = 3 * time.Second
	redialPause    = 25 * time.Millisecond
	dialAttempts   = 8
)

var errStopped = errors.New("the local Temporal server was stopped; any command that needs it starts it again")

// Ensure returns the state directory's server, starting it if need be. The server will not exit
// for idleness before Release. One that this starts then stays for idle, or if that is zero, for
// the default time.
func Ensure(ctx context.Context, stateDir string, idle time.Duration) (*Server, error) {
	dir, err := home.Create(stateDir)
	if err != nil {
		return nil, failure("start", err)
	}
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()

	// The lease comes first: a server found after this cannot be on its way out.
	lease := flock.New(dir.Lease())
	if _, err := lease.TryRLockContext(ctx, home.LockRetry); err != nil {
		return nil, failure("start", err)
	}
	var server *Server
	err = withControl(ctx, dir, func() (err error) {
		if err := os.Remove(dir.Stopped()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		server, err = findOrSpawn(ctx, dir, idle)
		return err
	})
	if err != nil {
		return nil, failure("start", errors.Join(err, lease.Unlock()))
	}
	server.lease, server.idle = lease, idle
	return server, nil
}

// Dial connects to this server or its successor, on whatever port. It replaces a server that
// died, but not one that was stopped or whose directory is gone.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	return backoff.Retry(ctx, func() (net.Conn, error) {
		current, err := s.revive(ctx)
		if err != nil {
			return nil, backoff.Permanent(err)
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", current.Address)
		// A dying process closes its ports just before it drops its locks.
		if !errors.Is(err, syscall.ECONNREFUSED) {
			err = backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(redialPause)), backoff.WithMaxTries(dialAttempts))
}

func (s *Server) revive(ctx context.Context) (current *Server, err error) {
	err = withControl(ctx, s.dir, func() (err error) {
		if _, err := os.Stat(s.dir.Stopped()); err == nil {
			return errStopped
		}
		current, err = findOrSpawn(ctx, s.dir, s.idle)
		return err
	})
	return current, err
}

// Stop ends the server, and keeps connected clients from replacing it. Runs and schedules
// carry on after the next Ensure.
func Stop(ctx context.Context, stateDir string) (wasRunning bool, err error) {
	dir, err := home.In(stateDir)
	if err != nil {
		return false, failure("stop", err)
	}
	if _, err := os.Stat(string(dir)); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	err = withControl(ctx, dir, func() (err error) {
		wasRunning, err = stop(ctx, dir)
		return err
	})
	return wasRunning, failure("stop", err)
}

// WhileStopped stops the server as Stop does, and lets none start until action has returned.
func WhileStopped(ctx context.Context, stateDir string, action func() error) error {
	dir, err := home.Create(stateDir)
	if err != nil {
		return failure("stop", err)
	}
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	return withControl(ctx, dir, func() error {
		if _, err := stop(ctx, dir); err != nil {
			return failure("stop", err)
		}
		return action()
	})
}

func stop(ctx context.Context, dir home.Dir) (wasRunning bool, err error) {
	record, live, err := dir.Read()
	if err != nil {
		return false, err
	}
	if err := os.WriteFile(dir.Stopped(), nil, 0o600); err != nil || !live {
		return false, err
	}
	return true, terminate(ctx, dir, record.PID)
}

func terminate(ctx context.Context, dir home.Dir, pid int) error {
	// The second signal is for a frozen server.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
		for deadline := time.Now().Add(stopGrace); time.Now().Before(deadline); time.Sleep(home.LockRetry) {
			if _, live, err := dir.Read(); err != nil || !live {
				return err
			}
			if err := ctx.Err(); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("process %d did not end", pid)
}

func withControl(ctx context.Context, dir home.Dir, action func() error) error {
	control := flock.New(dir.Control())
	if _, err := control.TryLockContext(ctx, home.LockRetry); err != nil {
		return fmt.Errorf("locking %s: %w", dir.Control(), err)
	}
	return errors.Join(action(), control.Unlock())
}
