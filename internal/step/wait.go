package step

import (
	"context"
	"fmt"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/scope"
)

// waitForSSH gives a new host until the stage's deadline to accept a login.
func waitForSSH(ctx context.Context, v *visit) error {
	v.action = "wait_until_available"
	if v.part.Request.Part != nil {
		return waitUntilAvailable(ctx, v)
	}
	login, err := v.runner.Pool.Login(ctx, v.host)
	if err != nil {
		return err
	}
	bounded, stop := v.bounded(ctx, 0)
	defer stop()
	err = v.withShell(bounded, login.User, func(failures int, err error) bool {
		patient := v.mayYetComeUp(err) && time.Now().Before(v.stage.Deadline)
		if patient && failures == 0 {
			v.part.Emit(record.Event{Kind: record.EventNotice, Step: v.stage.Step, Target: v.entry.Name, Text: "Waiting for SSH. " + fault.From(err).Msg})
		}
		return patient
	}, func(remote *shell.Shell) error {
		_, err := remote.Do(bounded, ":")
		return err
	})
	if err != nil {
		return fault.CauseOr(bounded, v.withWaitAdvice(err))
	}
	return v.keep(ctx, v.result(nil, nil))
}

// waitUntilAvailable is a plan's wait, which has its own pace and one kind of failure.
func waitUntilAvailable(ctx context.Context, v *visit) error {
	v.object = v.part.Spec.Object
	login, err := v.runner.Pool.Login(ctx, v.host)
	if err != nil {
		return err
	}
	bounded, stop := v.bounded(ctx, 0)
	defer stop()
	for {
		err := v.withShell(bounded, login.User, func(int, error) bool { return false }, func(remote *shell.Shell) error {
			_, err := remote.Do(bounded, ":")
			return err
		})
		left := time.Until(v.stage.Deadline)
		switch {
		case err == nil:
			return v.keep(ctx, v.result(nil, nil))
		case bounded.Err() != nil:
			return context.Cause(bounded)
		case left <= 0 || !v.mayYetComeUp(err):
			return v.keep(ctx, v.result(nil, fault.New(fault.Unexpected, "%s did not become available. %s", v.entry.Name, fault.From(err).Msg)))
		}
		const minInterval = 100 * time.Millisecond
		if err := scope.Sleep(bounded, min(max(v.part.Request.Part.RetryInterval, minInterval), left)); err != nil {
			return err
		}
	}
}

// mayYetComeUp allows for a new machine that starts sshd before it has its users' keys. A password
// is never tried twice.
func (v *visit) mayYetComeUp(err error) bool {
	return fault.IsTransient(err) || fault.From(err).Code == fault.CodeAuth && v.host.Options.Password == ""
}

func (v *visit) withWaitAdvice(err error) error {
	problem := *fault.From(err)
	switch {
	case v.mayYetComeUp(err):
		problem.Msg += fmt.Sprintf(" It accepted no login within %s. If it only boots slowly, allow more with --wait-for-ssh.", v.part.Spec.WaitForSSH)
	case problem.Code == fault.CodeHostKey && !v.host.Options.AcceptNewHostKey && len(v.host.Options.HostKeys) == 0:
		problem.Msg += "\nFor hosts that were never seen before, --accept-new-host-keys trusts the first key that they show."
	default:
		return err
	}
	return &problem
}
