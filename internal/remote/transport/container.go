package transport

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
)

const (
	// The engines' exit codes overlap those of commands, so the command says when it has begun.
	enteredPrefix = "echo rivet-in'-'container; "
	enteredMark   = "rivet-in-container\n"

	engineTimeout = time.Minute
)

// containers runs commands through the exec of a container engine's program, such as podman.
type containers struct{ program string }

func (containers) Close() {}

func (c containers) command(ctx context.Context, t *target.Target, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if t.Options.ServiceURL != "" {
		cmd.Env = append(os.Environ(), "DOCKER_HOST="+t.Options.ServiceURL)
	}
	return cmd
}

func (c containers) Login(ctx context.Context, t *target.Target) (Login, error) {
	ctx, stop := context.WithTimeout(ctx, engineTimeout)
	defer stop()
	var login Login
	// Start reports any failure, where it may be waited out.
	if configured, err := c.command(ctx, t, "container", "inspect", "--format", "{{.Config.User}}", "--", t.Options.Host).Output(); err == nil {
		if login.User, _, _ = strings.Cut(strings.TrimSpace(string(configured)), ":"); login.User == "" || login.User == "0" {
			login.User = "root"
		}
	}
	return login, nil
}

func (c containers) Start(ctx context.Context, t *target.Target, command string) (*Session, error) {
	if t.Options.Host == "" {
		return nil, fault.New(fault.Validation, "%s names no container. Give it a uri, such as %s://NAME, or set host.", t.Name, c.program)
	}
	enter := enteredPrefix + `exec ` + cmp.Or(t.Options.ShellCommand, "/bin/sh -c") + ` "$0"`
	p, err := startProcess(c.command(context.WithoutCancel(ctx), t, "exec", "--interactive", "--", t.Options.Host, "/bin/sh", "-c", enter, command))
	if err != nil {
		return nil, spawnError(c.program, err)
	}
	ctx, stop := context.WithTimeout(ctx, engineTimeout)
	defer stop()
	defer context.AfterFunc(ctx, p.terminate)()
	stdout, entered := skipPast(p.stdout, enteredMark)
	if entered {
		return &Session{Stdin: p.stdin, Stdout: stdout, Stderr: p.stderr, wait: p.wait, release: p.terminate}, nil
	}
	defer p.terminate()
	said := cmp.Or(watchStderr(p.stderr, nil).text(), "it gave no reason")
	if ctx.Err() != nil {
		said = "it gave no answer in time"
	}
	return nil, connectError(fault.CodeConnect, "Failed to connect to %s: %s could not start /bin/sh in the container %s. It must be running. (%s)",
		t.Name, c.program, t.Options.Host, said).Retryable()
}
