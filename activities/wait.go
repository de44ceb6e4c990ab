package activities

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/shell"
)

// waitForSSH gives a new host until the stage's deadline to accept a login.
func waitForSSH(ctx context.Context, v *visit) error {
	v.action = "wait_until_available"
	login, err := v.pool.LoginUser(v.host)
	if err != nil {
		return err
	}
	bounded, stop := v.bounded(ctx, 0)
	defer stop()
	err = v.withShell(bounded, login, func(_ int, err error) bool {
		// A new machine may start sshd before it has its keys. A password is never tried twice.
		keyNotYetThere := fault.From(err).Code == fault.CodeAuth && v.host.Options.Password == ""
		return (fault.IsTransient(err) || keyNotYetThere) && time.Now().Before(v.stage.Deadline)
	}, func(remote *shell.Shell) error {
		_, err := remote.Do(bounded, ":")
		return err
	})
	if err != nil {
		return causeOr(bounded, err)
	}
	return v.keep(ctx, v.result(nil, nil))
}
