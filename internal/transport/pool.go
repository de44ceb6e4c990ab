// Package transport starts one command on a target, over SSH or locally, with streaming input
// and output.
package transport

import (
	"cmp"
	"context"
	"os/user"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/target"
)

// Config is what a Pool needs from the program around it.
type Config struct {
	// Prompt asks for a key's passphrase. Nil means that nobody can be asked.
	Prompt func(ctx context.Context, message string) (string, error)
	// MaxIdle is how many unused connections stay open. Zero sizes it from the limit on open files.
	MaxIdle int
	// Warn receives each warning once. It may be nil.
	Warn func(string)
}

// Pool starts commands. It is safe for concurrent use.
type Pool struct{ config Config }

// NewPool returns a pool with no connections yet.
func NewPool(config Config) *Pool {
	config.MaxIdle = cmp.Or(config.MaxIdle, defaultMaxIdle())
	return &Pool{config: config}
}

// Close drops every connection.
func (p *Pool) Close() {}

// Start runs command in a shell on the target. ctx bounds only the connecting and the opening.
func (p *Pool) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	login, err := p.LoginUser(t)
	if err != nil {
		return nil, err
	}
	switch t.Transport {
	case target.Local:
		return startLocal(command, login)
	case target.SSH:
		return startNative(ctx, t, command, login)
	default:
		return nil, fault.New(fault.Unsupported, "%s uses the %s transport, which Rivet does not support.", t.Name, t.Transport)
	}
}

// LoginUser names the user that Start would log in as, without connecting.
func (p *Pool) LoginUser(t *target.Target) (string, error) {
	if t.Transport == target.SSH && t.Options.User != "" {
		return t.Options.User, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fault.From(err)
	}
	return current.Username, nil
}

func enabled(option *bool) bool { return option == nil || *option }

func connectTimeout(options target.Options) time.Duration {
	return time.Duration(cmp.Or(options.ConnectTimeout, 10)) * time.Second
}
