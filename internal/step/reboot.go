package step

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const (
	kindRebootTimeout fault.Kind = "bolt/reboot-timeout"
	kindRebootRefused fault.Kind = "rivet/reboot-refused"

	defaultRebootTimeout = 10 * time.Minute
	// lookTimeout bounds one look at a host, which may go down in the middle of it.
	lookTimeout = 30 * time.Second

	printBootID = `cat /proc/sys/kernel/random/boot_id || /usr/sbin/sysctl -n kern.bootsessionuuid || /sbin/sysctl -nx kern.boot_id`
)

//go:embed reboot.sh
var rebootScript string

// reboot is a visit that restarts its host. The store has the old boot ID before the host is asked,
// so any attempt can tell whether it has restarted, whatever became of the request.
type reboot struct {
	*visit
	oldBoot string
	timeout time.Duration
}

func checkReboot(part *scope.Part) error {
	if part.Spec.Reboot.Delay < 0 || part.Spec.Timeout < 0 {
		return fault.New(fault.Usage, "delay and timeout cannot be negative.")
	}
	return nil
}

func rebootHost(ctx context.Context, v *visit) error {
	if v.host.Transport == target.Local {
		return fault.New(fault.Unsupported, "%s is reached by the local transport, and Rivet does not reboot the machine that it runs on.", v.entry.Name)
	}
	r := reboot{visit: v, timeout: cmp.Or(v.part.Spec.Timeout, defaultRebootTimeout)}
	oldBoot, err := r.once(ctx, "boot", r.firstLook)
	if err != nil {
		return err
	}
	r.oldBoot = string(oldBoot)
	noted, err := r.once(ctx, "deadline", r.ask)
	if v.kept != nil {
		return nil
	}
	var deadline time.Time
	if err == nil {
		err = deadline.UnmarshalText(noted)
	}
	if err != nil {
		return err
	}
	return r.await(ctx, deadline)
}

// once returns what an earlier attempt noted under the name, or else finds and notes it.
func (r reboot) once(ctx context.Context, name string, find func(context.Context) ([]byte, error)) ([]byte, error) {
	value, err := r.store.Blob(ctx, store.Scratch(r.part.Run.ID), r.noteName(name))
	if !errors.Is(err, store.ErrNotFound) {
		return value, err
	}
	if value, err = find(ctx); err != nil {
		return nil, err
	}
	return r.note(ctx, name, value)
}

func (r reboot) note(ctx context.Context, name string, value []byte) ([]byte, error) {
	return r.store.AddBlob(ctx, store.Scratch(r.part.Run.ID), r.noteName(name), value)
}

func (r reboot) noteName(name string) string {
	return fmt.Sprintf("reboot/%d/%s", r.entry.Position, name)
}

func (r reboot) firstLook(ctx context.Context) ([]byte, error) {
	bounded, stop := r.bounded(ctx, r.timeout)
	defer stop()
	boot, err := r.look(bounded, r.part.Spec.RetriesOrDefault())
	if err != nil {
		return nil, fault.CauseOr(bounded, err)
	}
	if own, _ := os.ReadFile("/proc/sys/kernel/random/boot_id"); boot == string(bytes.TrimSpace(own)) {
		return nil, fault.New(kindRebootRefused, "%s is the machine that Rivet runs on, or a container on it, so it was not rebooted.", r.entry.Name)
	}
	return []byte(boot), nil
}

// look reads the host's boot ID. That needs no sudo.
func (r reboot) look(ctx context.Context, retries int) (boot string, err error) {
	login, err := r.runner.Pool.Login(ctx, r.host)
	if err != nil {
		return "", err
	}
	err = r.withShell(ctx, login.User, func(failures int, err error) bool { return fault.IsTransient(err) && failures < retries },
		func(remote *shell.Shell) error {
			reply, err := remote.Do(ctx, "say boot; "+printBootID+" || :")
			said, _ := reply.Find("boot")
			boot = string(bytes.TrimSpace(said.Body))
			return err
		})
	if err == nil && boot == "" {
		err = fault.New(kindRebootRefused, "%s shows no boot ID, so Rivet cannot tell when it has restarted.", r.entry.Name)
	}
	return boot, err
}

// ask requests the reboot through the journal, and so at most once. It returns the time by which the
// host must be back, or else keeps a result.
func (r reboot) ask(ctx context.Context) ([]byte, error) {
	settings := r.part.Spec.Reboot
	deadline := time.Now().Add(settings.Delay + r.timeout)
	noted, err := deadline.MarshalText()
	if err != nil {
		return nil, err
	}
	op := r.operation(job.Job{Argv: job.Launcher(rebootScript, "rivet-reboot",
		printBootID, r.oldBoot, strconv.Itoa(int(settings.Delay.Round(time.Second).Seconds())), settings.Message)})
	op.Timeout = 0 // To stop the job would not call the reboot off.
	op.Keep = func(ended journal.Result) error {
		if result, refused := r.refusal(ended); refused {
			return r.keep(ctx, result)
		}
		_, err := r.note(ctx, "deadline", noted)
		return err
	}
	// The journal would wait for a host that has gone down for longer than the step may take.
	bounded, stop := context.WithDeadlineCause(ctx, deadline.Add(min(lookTimeout, r.timeout)), journal.TimedOut)
	defer stop()
	switch err = r.runner.Journal.Run(bounded, op); {
	case errors.Is(err, journal.ErrCollected):
		// If the store has no deadline either, it has lost the true old boot ID too.
		return r.once(ctx, "deadline", func(context.Context) ([]byte, error) { return nil, err })
	case err != nil && bounded.Err() != nil && ctx.Err() == nil:
		claim, err := r.ledger().Confirm(ctx, string(journal.Abandoned))
		if err == nil && claim.Token == string(journal.Abandoned) {
			err = journal.TimedOut
		}
		return noted, err
	}
	return noted, err
}

// refusal is the result of a request that provably did nothing. One that a signal ended, or whose
// end is unknown, is what a reboot looks like.
func (r reboot) refusal(ended journal.Result) (record.Result, bool) {
	const firstSignal = 128
	switch {
	case ended.Failure != nil && ended.Failure.Kind == fault.OutcomeUnknown:
		return record.Result{}, false
	case !ended.Started:
		return r.abnormalResult(ended)
	case ended.Stopped != "" || ended.ExitCode == 0 || ended.ExitCode > firstSignal:
		return record.Result{}, false
	}
	const maxQuoted = 2000
	said := wire.Shorten(strings.ToValidUTF8(string(bytes.TrimSpace(ended.Stderr)), "\uFFFD"), maxQuoted)
	return r.result(nil, fault.New(kindRebootRefused, "%s refused to reboot: %s", r.entry.Name, said).With("exit_code", ended.ExitCode)), true
}

// await looks at least once, since the deadline may have passed while no worker ran. It bears with
// every failure: a host that is starting may refuse a login, or show the key of its boot loader.
func (r reboot) await(ctx context.Context, deadline time.Time) error {
	r.part.Emit(record.Event{Kind: record.EventNotice, Step: r.stage.Step, Target: r.entry.Name, Text: "Waiting for it to restart."})
	waiting, stop := r.bounded(ctx, 0)
	defer stop()
	for {
		isLast := time.Now().After(deadline)
		brief, end := context.WithTimeoutCause(waiting, lookTimeout, errors.New("it did not answer"))
		boot, err := r.look(brief, 1) // The first try may find a connection to the old boot.
		end()
		switch {
		case err == nil && boot != r.oldBoot:
			return r.keep(ctx, r.result(data.Map{"_output": "rebooted"}, nil))
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case waiting.Err() != nil:
			result := r.result(nil, fault.New(fault.Cancelled, "The run was cancelled before %s came back. It may still be rebooting.", r.entry.Name))
			result.Status = wire.Skipped
			return r.keep(ctx, result)
		case isLast:
			return r.keep(ctx, r.result(data.Map{"_output": "failed to reboot"}, r.timedOut(err)))
		}
		_ = scope.Sleep(waiting, time.Second) // The next turn sees why it ended.
	}
}

func (r reboot) timedOut(lastLook error) *fault.Error {
	const advice = "Look at the host before you ask again. If it is only slow, allow more with --timeout, or reconnect_timeout in a plan."
	if lastLook == nil {
		return fault.New(kindRebootTimeout, "%s was asked to reboot, but after %s it has not gone down. %s", r.entry.Name, r.timeout, advice)
	}
	return fault.New(kindRebootTimeout, "%s was asked to reboot, but after %s it has not come back. %s\nThe last try: %s",
		r.entry.Name, r.timeout, advice, fault.From(lastLook).Msg)
}
