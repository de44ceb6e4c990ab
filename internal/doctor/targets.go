package doctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/inventory"
)

const probeTimeout = time.Minute

// Targets checks login, sudo and the agent on each target, or for a device on its proxy. It then asks
// the device itself.
func Targets(ctx context.Context, pool *transport.Pool, hosts *inventory.Inventory, found *modules.Set, names []string, concurrency int) []Finding {
	plugins := sync.OnceValues(func() (puppet.Bundle, error) {
		synced, err := found.Synced(nil)
		if err != nil {
			return nil, err
		}
		return puppet.FactsBundle(synced, puppet.InMemory)
	})
	findings := make([][]Finding, len(names))
	var checks errgroup.Group
	checks.SetLimit(transport.MaxConcurrency(concurrency))
	for i, name := range names {
		checks.Go(func() error {
			findings[i] = checkTarget(ctx, pool, hosts, name, plugins)
			for j := range findings[i] {
				findings[i][j].Target = name
			}
			return nil
		})
	}
	_ = checks.Wait() // Findings carry the errors.
	return slices.Concat(findings...)
}

func checkTarget(ctx context.Context, pool *transport.Pool, hosts *inventory.Inventory, name string, plugins func() (puppet.Bundle, error)) []Finding {
	named, err := hosts.Target(ctx, name)
	host := named
	if err == nil && host.IsDevice() {
		host, err = hosts.Target(ctx, host.Options.RunOn)
	}
	if err != nil {
		return []Finding{Faulty("inventory", Failure, err, "Mend the target's entry in the inventory.")}
	}
	way, err := pool.Login(ctx, host)
	login := way.User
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
	agent := checkAgent(ctx, pool, host, runAs)
	findings := []Finding{Fine("login", "Logged in to %s as %s.", host.Name, login), sudo, agent}
	if named.IsDevice() {
		findings = append(findings, checkDevice(ctx, pool, puppet.Node{Target: named, Host: host}, runAs, agent, plugins))
	}
	return findings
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

// probe runs a job that changes nothing.
func probe(ctx context.Context, pool *transport.Pool, host *target.Target, runAs string, work job.Job) (ended journal.Result, err error) {
	err = (&journal.Runner{Pool: pool}).Run(ctx, journal.Operation{
		ID: "probe-" + rand.Text(), Host: host, RunAs: runAs, Job: work, ReadOnly: true, Timeout: probeTimeout,
		Keep: func(result journal.Result) error {
			ended = result
			return nil
		},
	})
	if err == nil && ended.Stopped != "" {
		err = fault.New(fault.Timeout, "There was no answer in %v.", probeTimeout)
	}
	return ended, err
}

func checkAgent(ctx context.Context, pool *transport.Pool, host *target.Target, runAs string) Finding {
	ended, err := probe(ctx, pool, host, runAs, puppet.ProbeJob(host))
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
