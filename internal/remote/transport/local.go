package transport

import (
	"context"
	"os/exec"
	"syscall"

	"github.com/rivet/rivet/internal/bolt/target"
)

// local runs commands on this machine, in the directory and environment of this process.
type local struct{ user string }

func (l local) Login(context.Context, *target.Target) (Login, error) { return Login{User: l.user}, nil }

func (local) Start(_ context.Context, _ *target.Target, command string) (*Session, error) {
	cmd := exec.Command("/bin/sh", "-c", command)
	// A session of its own keeps the terminal, and its Ctrl-C, away from the command.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p, err := startProcess(cmd)
	if err != nil {
		return nil, spawnError("/bin/sh", err)
	}
	return &Session{Stdin: p.stdin, Stdout: p.stdout, Stderr: p.stderr, wait: p.wait, release: p.close}, nil
}

func (local) Close() {}
