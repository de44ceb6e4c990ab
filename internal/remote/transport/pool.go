// Package transport starts one command on a target, with streaming input and output. Each way to
// reach a target is one transport in the Pool's table, and passes the tests in contract_test.go.
package transport

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

// transport is one way to reach targets. It is safe for concurrent use. An error is a *fault.Error,
// marked Retryable if its cause may pass.
type transport interface {
	// Login says how Start would run a command, and starts nothing on the target.
	Login(ctx context.Context, t *target.Target) (Login, error)
	// Start runs command in a shell on the target. ctx bounds only the connecting and the opening.
	Start(ctx context.Context, t *target.Target, command string) (*Session, error)
	// Close lets go of what is kept between sessions.
	Close()
}

// Login is how a target's commands are run.
type Login struct {
	User string
	// AtHome says that the user's own login shell reads the command, in the user's home. Otherwise
	// /bin/sh does, wherever the transport puts it.
	AtHome bool
	// Terminal says that the command has a raw terminal, which merges its stderr into stdout.
	Terminal bool
}

// Config is what a Pool needs from the program around it.
type Config struct {
	// Prompt asks for a key's passphrase. Nil means that nobody can be asked.
	Prompt func(ctx context.Context, message string) (string, error)
	// MaxIdle is how many unused connections stay open. Zero sizes it from the limit on open files.
	MaxIdle int
	// Warn receives a warning at each Start that it concerns. It may be nil.
	Warn func(ctx context.Context, message string)
}

// Pool starts commands through each target's transport. It is safe for concurrent use.
type Pool struct {
	transports map[target.Transport]transport
}

// NewPool returns a pool with no connections yet.
func NewPool(config Config) *Pool {
	account := currentAccount()
	return &Pool{transports: map[target.Transport]transport{
		target.Local:  local{user: account.Name},
		target.Docker: containers{program: "docker"},
		target.Podman: containers{program: "podman"},
		target.SSH:    newSSH(config, account, "/etc/ssh/ssh_config"),
	}}
}

// Close drops every connection, including those in use.
func (p *Pool) Close() {
	for _, way := range p.transports {
		way.Close()
	}
}

// Login says how Start would run a command, and starts nothing on the target.
func (p *Pool) Login(ctx context.Context, t *target.Target) (Login, error) {
	way, err := p.transportOf(t)
	if err != nil {
		return Login{}, err
	}
	return way.Login(ctx, t)
}

// Start runs command in a shell on the target. ctx bounds only the connecting and the opening.
// After a transient error the command may, rarely, have started all the same.
func (p *Pool) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	way, err := p.transportOf(t)
	if err != nil {
		return nil, err
	}
	return way.Start(ctx, t, command)
}

func (p *Pool) transportOf(t *target.Target) (transport, error) {
	if way, known := p.transports[t.Transport]; known {
		return way, nil
	}
	if t.IsDevice() {
		return nil, fault.New(fault.Unsupported, "%s is a device (the remote transport), so it can run only tasks, through its proxy.", t.Name)
	}
	var supported strings.Builder
	for _, name := range slices.Sorted(maps.Keys(p.transports)) {
		supported.WriteString(string(name) + ", ")
	}
	return nil, fault.New(fault.Unsupported, "%s uses the %s transport. Rivet supports %s and remote.",
		t.Name, t.Transport, strings.TrimSuffix(supported.String(), ", "))
}

// currentAccount copes with a user whom /etc/passwd does not list, as in containers.
func currentAccount() sshconfig.Account {
	listed, err := user.Current()
	if err != nil {
		listed = &user.User{Username: cmp.Or(os.Getenv("LOGNAME"), strconv.Itoa(os.Getuid())), HomeDir: "/"}
	}
	return sshconfig.Account{Name: listed.Username, Home: cmp.Or(os.Getenv("HOME"), listed.HomeDir)}
}
