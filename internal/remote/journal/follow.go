package journal

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

const (
	firstPoll   = 100 * time.Millisecond
	slowestPoll = time.Second
	// quietPoll serves a job whose output nobody watches and whose end will wake the shell.
	quietPoll = 5 * time.Second
	// lingerGrace is how long output is awaited from the processes that a job leaves behind. A filter
	// such as tee needs a moment, and a daemon must not hold up the result.
	lingerGrace = 500 * time.Millisecond
	// launchPatience is how long a runner may take to note its start. One that is killed before then wakes nobody.
	launchPatience = time.Minute
)

// follow collects a job's output until it ends. Only the shell that launched it is woken at the
// end; any other has to poll.
func (e *execution) follow(ctx context.Context, remote *remote, launchedHere bool) (Result, error) {
	pause, stopping, woken := firstPoll, false, false
	if launchedHere && e.Output == nil && e.Sink == nil {
		pause = quietPoll
	} else if launchedHere {
		pause = max(pause, e.OutputLag)
	}
	var lingeringSince time.Time
	launchedAt := time.Now()
	for atOnce := !launchedHere; ; {
		if !atOnce {
			ended, err := e.wait(ctx, remote, pause, stopping)
			if err != nil {
				return Result{}, err
			}
			if woken = woken || ended; woken {
				pause = min(pause, slowestPoll)
			}
			pause = max(pause, min(pause*5/4, slowestPoll))
		}
		now, more, err := e.poll(ctx, remote)
		if err != nil {
			return Result{}, err
		}
		e.lostAt, atOnce = time.Time{}, more
		if more && (now.state != running || stopping || e.stopReason() == "") {
			continue
		}
		if now.state == lingering && (now.stop == "" || stopping) {
			if lingeringSince.IsZero() {
				lingeringSince = time.Now()
			} else if time.Since(lingeringSince) >= lingerGrace {
				return e.conclude(ctx, remote, now)
			}
			pause, stopping = lingerGrace, true // It is too late to stop it.
			continue
		}
		mayYetStart := now.state == claimed && now.token == e.token && !woken && time.Since(launchedAt) < launchPatience
		if !now.state.hasProcesses() && !mayYetStart {
			if launchedHere && !woken && now.state == exited && remote.name != "" {
				_, _ = e.wait(ctx, remote, lingerGrace, true) // The wake is on its way, and lets the shell be kept.
			}
			return e.conclude(ctx, remote, now)
		}
		reason := e.stopReason()
		if now.stop != "" {
			reason = now.stop // An earlier attempt began to stop it.
		}
		if reason != "" && !stopping {
			stopping, pause = true, firstPoll
			if ended, err := e.stop(ctx, remote, reason); err != nil {
				return Result{}, err
			} else if !ended {
				return e.unknown("some of its processes survived being killed."), nil
			}
		}
	}
}

// wait reports whether the runner that this shell launched has ended.
func (e *execution) wait(ctx context.Context, remote *remote, pause time.Duration, stopping bool) (bool, error) {
	cancel, deadline := e.Cancel, e.deadline()
	if stopping {
		cancel, deadline = nil, nil
	}
	select {
	case <-remote.Woken():
		remote.heardEnd = true
		return true, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-cancel:
	case <-deadline:
	case <-time.After(pause):
	}
	return false, nil
}

func (e *execution) conclude(ctx context.Context, remote *remote, now status) (Result, error) {
	switch {
	case now.state == exited || now.state == lingering:
		result := e.spool.result()
		result.ExitCode, result.Stopped = now.exitCode, now.stop
		result.DiskFull = now.lostOutput && !result.Truncated
		return result, nil
	case now.state == collected:
		return Result{}, ErrCollected
	case now.state == withdrawn && now.token == e.token:
		return e.neverStarted(now.stop, nil), nil
	case now.state == claimed && now.token == e.token:
		return e.withdraw(ctx, remote, "", fault.New(fault.TaskFile,
			"Could not start the work on %s, as its journal cannot be written or no process could be started. Is the disk or the memory full?", e.Host.Name).
			WithCode(fault.CodeWrite))
	case e.ReadOnly:
		remote.release(true)
		remote.hangUp(ctx, releasePatience)
		e.spool = spool{}
		return Result{}, fault.New(fault.Connect, "The process on %s vanished, as it would in a reboot.", e.Host.Name).
			WithCode(fault.CodeExec).Retryable()
	case now.token != e.token:
		return e.unknown(recordGone), nil
	}
	return e.unknown("its process is gone and left no exit status, as after a reboot, or a logout under systemd's KillUserProcesses=yes."), nil
}
