// Package journal runs a job on a target at most once, however often it is asked to.
//
// The job is claimed in a private directory on the target, started apart from the connection,
// and spools its output and exit status there. A later attempt finds the claim and reattaches.
// The controller's Ledger remembers each claim, so a claim that the target has lost is reported
// as an unknown outcome instead of being run again.
package journal

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transport"
)

// DefaultReconnectFor is how long a started job's host may be out of reach.
const DefaultReconnectFor = 3 * time.Minute

// reconnectAfterStop is shorter, as someone is waiting for the run to end.
const reconnectAfterStop = 20 * time.Second

// Memory is how long a target keeps a claim. rv_prune has the same figure.
const Memory = 14 * 24 * time.Hour

// ErrCollected says that another attempt has already kept the result.
var ErrCollected = errors.New("another attempt has collected the result")

// Reason is why a job was stopped.
type Reason string

// The reasons to stop a job.
const (
	Cancelled Reason = "cancelled"
	TimedOut  Reason = "timeout"
	// Abandoned withdraws a job that could not be started. It is also the token of such a claim.
	Abandoned Reason = "abandoned"
)

// Error lets a Reason be the cause of a context's end.
func (r Reason) Error() string { return string(r) }

// Stream names stdout or stderr.
type Stream string

// The two streams, as their spools are named.
const (
	Stdout Stream = "out"
	Stderr Stream = "err"
)

// Claim is what the controller remembers of an operation.
type Claim struct {
	Token string
	At    time.Time
}

// Ledger is the controller's durable memory of one operation's claim.
type Ledger interface {
	// Confirm records the token unless there is one, and returns what is on record.
	Confirm(ctx context.Context, token string) (Claim, error)
}

// Operation is one job on one host.
type Operation struct {
	// ID is the same for every attempt, and is made of characters that suit a file name.
	ID    string
	Host  *target.Target
	RunAs string
	Job   job.Job
	// Fill, if set, adds files to the job's WorkDir before the job starts.
	Fill func(context.Context, *shell.Shell) error
	// Ledger may be nil for a ReadOnly job.
	Ledger Ledger

	// ReadOnly jobs are safe to repeat, so they are run again if their claim is lost.
	ReadOnly bool
	// Terminal gives the job a terminal if the host has `tty: true`.
	Terminal bool
	// Graceful jobs are stopped with one SIGINT and then awaited, never killed.
	Graceful bool
	// Home replaces the user's private directory on the host.
	Home string
	// Shells, if set, may supply the shell, and keep it afterwards.
	Shells *Shells
	// MayHandOver tells a job of its shell and its journal, if the shell may be kept. The job can then
	// leave a process behind, and have it do a later job's work: see "helper" in runner.sh.
	MayHandOver bool

	// Retries bounds the extra attempts to reach the host before the job has started.
	Retries int
	// Timeout stops the job this long after it was claimed. Zero means never.
	Timeout time.Duration
	// Cancel stops the job when closed. The end of Run's context only leaves it behind.
	Cancel <-chan struct{}

	// Output, if set, receives output as it arrives. A new attempt starts again at offset 0.
	Output func(stream Stream, offset int, chunk []byte)
	// Sink, if set, takes the output in the same way, and the Result then holds none. An error ends
	// the call of Run.
	Sink func(stream Stream, offset int, chunk []byte) error
	// OutputLag spares a job some polls, if its output may be late and its streams need no order.
	OutputLag time.Duration
	// Warn, if set, is told of a journal that may not outlive a reboot.
	Warn func(message string)
	// Keep must make the result durable: the spool is removed once it returns nil.
	Keep func(Result) error
}

// Result is how an operation ended.
type Result struct {
	job.Outcome
	// DiskFull says that output is missing, as the spool had no room or was removed.
	DiskFull bool
	// Started is false if the job provably never ran.
	Started bool
	// Stopped is set if Rivet ended the job, or kept it from starting.
	Stopped Reason
	// Failure is set if there is no exit code: the job could not start, or its end is unknown.
	Failure *fault.Error
}

// Runner runs operations.
type Runner struct {
	Pool *transport.Pool
	// ReconnectFor replaces DefaultReconnectFor.
	ReconnectFor time.Duration

	// sinks counts the operations under way that have a Sink, and kept the shells that wait for one.
	sinks, kept atomic.Int64
}

// Run takes the operation to its end and passes the result to Keep. An error means that no
// result was kept and the job may still be running: call Run again.
func (r *Runner) Run(ctx context.Context, op Operation) error {
	e := &execution{Operation: op, runner: r, since: time.Now(), shellKey: shellKey(op)}
	if op.Sink != nil {
		r.sinks.Add(1)
		defer r.sinks.Add(-1)
	}
	pauses := &backoff.ExponentialBackOff{
		InitialInterval: 500 * time.Millisecond, MaxInterval: 4 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	failures := 0
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		again, err := e.try(ctx, failures)
		if failures++; err != nil && !again {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}

// try makes one attempt, and says whether its error calls for another.
func (e *execution) try(ctx context.Context, failures int) (again bool, err error) {
	if err = e.attempt(ctx); ctx.Err() != nil && err != nil {
		return false, context.Cause(ctx)
	}
	problem, isTargets := errors.AsType[*fault.Error](err)
	reason, isStop := errors.AsType[Reason](err)
	if isOurs := errors.As(err, new(controllerError)); isOurs || (!isTargets && !isStop) {
		return false, err
	}
	if isStop || !e.worthRetrying(problem, failures) {
		if settled, err := e.giveUp(ctx, problem, reason); settled || err != nil {
			return false, err
		}
	}
	return true, err
}

// Tidy removes the spool of an operation whose result was kept by an attempt that then died.
func (r *Runner) Tidy(ctx context.Context, op Operation) {
	e := &execution{Operation: op, runner: r}
	if remote, err := e.connect(ctx); err == nil {
		defer remote.hangUp(ctx, releasePatience)
		if status, err := remote.ask(ctx, "rv_status"); err == nil && (status.state == exited || status.state == lingering) {
			remote.release(op.ReadOnly)
		}
	}
}

// controllerError is a failure of the Ledger, the Sink or Keep, which says nothing about the target.
type controllerError struct{ error }

func (e controllerError) Unwrap() error { return e.error }

// execution is the state that one call of Run carries across connections.
type execution struct {
	Operation
	runner *Runner
	spool  spool
	// shellKey is empty if the shell is not to be kept.
	shellKey string
	// token is the claim as this connection found it. Any other means that the journal was lost.
	token string

	since     time.Time // when the timeout began
	confirmed bool      // the job may have started
	lostAt    time.Time // the first failure since the last good poll
}

func (e *execution) worthRetrying(problem *fault.Error, failures int) bool {
	if !problem.Transient {
		return false
	}
	if !e.confirmed || e.ReadOnly {
		return failures < e.Retries
	}
	patience := cmp.Or(e.runner.ReconnectFor, DefaultReconnectFor)
	if e.stopReason() != "" {
		patience = min(patience, reconnectAfterStop)
	}
	// Counting from here gives a controller that was frozen its full time to reconnect.
	if e.lostAt.IsZero() {
		e.lostAt = time.Now()
	}
	return time.Since(e.lostAt) < patience
}

// giveUp ends an operation whose host cannot be used. It declines if it learns that an earlier
// attempt may have started the job, which is worth more patience.
func (e *execution) giveUp(ctx context.Context, problem *fault.Error, reason Reason) (settled bool, err error) {
	if !e.confirmed && !e.ReadOnly {
		// Taking the claim keeps an overlapping attempt from starting what is reported as not run.
		claim, err := e.Ledger.Confirm(ctx, string(Abandoned))
		if err != nil {
			return false, err
		}
		if claim.Token != string(Abandoned) {
			e.confirmed, e.since = true, claim.At
			if problem == nil || problem.Transient {
				return false, nil
			}
		}
	}
	if e.confirmed && !e.ReadOnly {
		return true, e.Keep(e.unknown("it can no longer be reached. " + problem.Msg))
	}
	return true, e.Keep(Result{Stopped: reason, Failure: problem})
}

func (e *execution) stopReason() Reason {
	select {
	case <-e.Cancel:
		return Cancelled
	default:
	}
	if e.Timeout > 0 && time.Since(e.since) >= e.Timeout {
		return TimedOut
	}
	return ""
}

func (e *execution) unknown(because string) Result {
	result := e.spool.result()
	result.Failure = Unknown(e.Host.Name, because)
	return result
}

// Unknown is the error for a change that may or may not have run.
func Unknown(targetName, because string) *fault.Error {
	return fault.New(fault.OutcomeUnknown,
		"The outcome on %s is unknown, so check it before you run this again. The work may have started, but %s", targetName, because)
}
