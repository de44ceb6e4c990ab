package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

const recordGone = "its record in the journal there is gone."

// attempt takes the operation as far as one connection allows.
func (e *execution) attempt(ctx context.Context) error {
	approach, release := e.untilStopped(ctx)
	defer release()
	remote, found, err := e.claim(approach)
	if err != nil {
		return fault.CauseOr(approach, err)
	}
	result, err := e.advance(ctx, approach, remote, found)
	if err == nil {
		if err = e.Keep(result); err == nil {
			e.leave(ctx, remote)
			return nil
		}
		err = controllerError{err}
	}
	remote.Close()
	return err
}

// claim asks a kept shell first. If that has gone, or a new login would differ, it costs no retry.
func (e *execution) claim(ctx context.Context) (*remote, status, error) {
	if kept := e.Shells.take(e.shellKey); kept != nil {
		brief, stop := context.WithTimeout(ctx, keptPatience)
		defer stop()
		kept.opening = "rv_again && " + e.opening()
		if found, err := kept.claim(brief, e.Job.Cached); err == nil {
			return kept, found, nil
		}
		kept.Close()
	}
	opened, err := e.connect(ctx)
	if err != nil {
		return nil, status{}, err
	}
	found, err := opened.claim(ctx, e.Job.Cached)
	if err != nil {
		opened.Close()
	}
	return opened, found, err
}

// leave keeps only a shell that has heard its job end, as a late wake would be taken for the next job's.
func (e *execution) leave(ctx context.Context, remote *remote) {
	remote.release(e.ReadOnly)
	if e.shellKey != "" && remote.heardEnd {
		if remote.heardEnd = false; e.Shells.keep(e.shellKey, remote, e.runner) {
			return
		}
	}
	remote.hangUp(ctx, releasePatience)
}

// untilStopped bounds the steps before the launch, which a cancel or timeout can simply cut off.
// Once the job may be running, stopping it needs the connection.
func (e *execution) untilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	approach, stop := context.WithCancelCause(ctx)
	if e.confirmed && !e.ReadOnly {
		return approach, func() { stop(nil) }
	}
	deadline := e.deadline()
	go func() {
		select {
		case <-e.Cancel:
			stop(Cancelled)
		case <-deadline:
			stop(TimedOut)
		case <-approach.Done():
		}
	}()
	if reason := e.stopReason(); reason != "" {
		stop(reason)
	}
	return approach, func() { stop(nil) }
}

func (e *execution) advance(ctx, approach context.Context, remote *remote, found status) (Result, error) {
	if e.token = found.token; found.state == collected {
		return Result{}, ErrCollected
	}

	if found.volatile != "" && !e.ReadOnly && e.Warn != nil {
		e.Warn(fmt.Sprintf("The journal on %s is in %s, as neither the user's home nor /var/tmp can be written. "+
			"A reboot may erase it, and leave the outcome unknown.", e.Host.Name, found.volatile))
	}

	var unfit *fault.Error
	if found.state == claimed && e.stopReason() == "" {
		err := remote.stage(approach, e.Job, found.missing)
		if err == nil && e.Fill != nil {
			err = e.Fill(approach, remote.Shell)
		}
		// Only a failure that the shell itself reported leaves it fit to withdraw the claim.
		if err != nil && !fault.Is(err, fault.TaskFile) {
			return Result{}, fault.CauseOr(approach, err)
		}
		unfit, _ = errors.AsType[*fault.Error](err)
	}
	if verdict, err := e.confirm(ctx, found); verdict != nil || err != nil {
		return valueOf(verdict), err
	}

	if found.state == claimed {
		if reason := e.stopReason(); reason != "" || unfit != nil {
			return e.withdraw(ctx, remote, reason, unfit)
		}
		if err := remote.launch(ctx, e.Operation, found.token); err != nil {
			return Result{}, err
		}
	}
	return e.follow(ctx, remote, found.state == claimed)
}

func valueOf(result *Result) Result {
	if result == nil {
		return Result{}
	}
	return *result
}

// confirm checks the target's claim against the ledger, and gives a verdict if they disagree.
func (e *execution) confirm(ctx context.Context, found status) (*Result, error) {
	if e.ReadOnly {
		return nil, nil
	}
	claim, err := e.Ledger.Confirm(ctx, found.token+" "+found.boot)
	if err != nil {
		return nil, controllerError{err}
	}
	token, boot, _ := strings.Cut(claim.Token, " ")
	var verdict Result
	switch {
	case token == string(Abandoned):
		verdict = e.neverStarted(e.stopReason(), nil)
	case token != found.token:
		verdict = e.unknown(recordGone)
	case found.state == claimed && boot != found.boot:
		// The journal is not synced to disk, so a power cut may have taken the record of a start.
		verdict = e.unknown("the host restarted just then.")
	default:
		e.confirmed, e.since = true, claim.At
		return nil, nil
	}
	return &verdict, nil
}

// withdraw keeps every attempt from starting the job, unless one just has.
func (e *execution) withdraw(ctx context.Context, remote *remote, reason Reason, unfit *fault.Error) (Result, error) {
	if reason == "" {
		reason = Abandoned
	}
	now, err := remote.requestStop(ctx, reason)
	if err != nil {
		return Result{}, err
	}
	if (now.state == withdrawn || now.state == claimed) && now.token == e.token {
		return e.neverStarted(reason, unfit), nil
	}
	return e.follow(ctx, remote, false)
}

func (e *execution) neverStarted(reason Reason, unfit *fault.Error) Result {
	switch {
	case unfit != nil:
		return Result{Failure: unfit}
	case reason == Cancelled || reason == TimedOut:
		return Result{Stopped: reason}
	}
	return Result{Failure: fault.New(fault.Connect, "Nothing ran on %s: an earlier attempt could not start the work.",
		e.Host.Name).WithCode(fault.CodeExec)}
}

func (e *execution) deadline() <-chan time.Time {
	if e.Timeout == 0 {
		return nil
	}
	return time.After(time.Until(e.since.Add(e.Timeout)))
}

func newToken() string { return strings.ToLower(rand.Text()) }
