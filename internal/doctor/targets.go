package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/inventory"
)

const probeTimeout = time.Minute

// Targets checks login, sudo and the agent on each target, or for a device on its proxy.
func Targets(ctx context.Context, pool *transport.Pool, hosts *inventory.Inventory, names []string, concurrency int) []Finding {
	findings := make([][]Finding, len(names))
	var checks errgroup.Group
	checks.SetLimit(transport.MaxConcurrency(concurrency))
	for i, name := range names {
		checks.Go(func() error {
			findings[i] = checkTarget(ctx, pool, hosts, name)
			for j := range findings[i] {
				findings[i][j].Target = name
			}
			return nil
		})
	}
	_ = checks.Wait() // Findings carry the errors.
	return slices.Concat(findings...)
}

func checkTarget(ctx context.Context, pool *transport.Pool, hosts *inventory.Inventory, name string) []Finding {
	host, err := hosts.Target(ctx, name)
	if err == nil && host.IsDevice() {
		host, err = hosts.Target(ctx, host.Options.RunOn)
	}
	if err != nil {
		return []Finding{Faulty("inventory", Failure, err, "Mend the target's entry in the inventory.")}
	}
	login, err := pool.LoginUser(host)
	if err == nil {
		err = enter(ctx, pool, host, login)
	}
	if err != nil {
		return []Finding{Faulty("login", Failure, err, loginRemedy(err))}
	}
	sudo := checkSudo(ctx, pool, host, login)
	runAs := ""
	if sudo.Severity != OK {
		runAs = login // A refused password is not offered again.
	}
	return []Finding{Fine("login", "Logged in to %s as %s.", host.Name, login), sudo, checkAgent(ctx, pool, host, runAs)}
}

func enter(ctx context.Context, pool *transport.Pool, host *target.Target, user string) error {
	remote, err := shell.Open(ctx, pool, host, user)
	if err != nil {
		return err
	}
	defer remote.Close()
	_, err = remote.Do(ctx, ":")
	return err
}

func loginRemedy(err error) string {
	return cmp.Or(map[fault.Code]string{
		fault.CodeAuth:    "Set user, and private-key or password, in the inventory, or add the key to an SSH agent.",
		fault.CodeHostKey: "Verify the host's key, then put it in known_hosts or in the target's host-keys.",
		fault.CodeConnect: "Check the target's address and port, and that it is up and runs sshd.",
	}[fault.From(err).Code], "Check the target's transport and login shell.")
}

func checkSudo(ctx context.Context, pool *transport.Pool, host *target.Target, login string) Finding {
	// Without run-as, only installing the agent and most manifests would miss root.
	user, severity := host.Options.RunAs, Failure
	if user == "" {
		user, severity = "root", Warning
	}
	if user == login {
		return Fine("sudo", "Not needed: the login user is %s.", user)
	}
	if err := enter(ctx, pool, host, user); err != nil {
		return Faulty("sudo", severity, err, "Let the login user run /bin/sh through sudo, and set sudo-password if it asks for one.")
	}
	return Fine("sudo", "%s can run as %s.", login, user)
}

func checkAgent(ctx context.Context, pool *transport.Pool, host *target.Target, runAs string) Finding {
	var ended journal.Result
	err := (&journal.Runner{Pool: pool}).Run(ctx, journal.Operation{
		ID: "probe-" + rand.Text(), Host: host, RunAs: runAs, Job: puppet.ProbeJob(host), ReadOnly: true, Timeout: probeTimeout,
		Keep: func(result journal.Result) error {
			ended = result
			return nil
		},
	})
	if err != nil {
		return Faulty("agent", Failure, err, "Run the check again.")
	} else if ended.Failure != nil {
		return Faulty("agent", Failure, ended.Failure, "Rivet needs to write to the user's home directory and to tmpdir.")
	}
	version, failure := puppet.ParseProbe(ended.Outcome)
	switch {
	case failure == nil:
		return Fine("agent", "Puppet %s.", version)
	case host.HasFeature(target.AgentFeature):
		return Faulty("agent", Failure, failure, "The inventory says that it has puppet-agent. Install the agent, or remove that feature.")
	}
	return Faulty("agent", Warning, failure, "Install it with: starter apply-prep --targets "+host.Name)
}
