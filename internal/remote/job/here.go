package job

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

const (
	// pipeGrace is how long a process's children may keep its output open after it has ended.
	pipeGrace = time.Second
	maxStderr = 64 << 10
)

// RunHere runs a job's Argv as a child of this process, for work that changes nothing and so
// needs no journal. It stops a process that prints more than limit bytes. The process inherits
// the environment, less the variables that are withheld.
func RunHere(ctx context.Context, work Job, limit int, withheld ...string) (Outcome, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	stdout := &boundedBuffer{limit: limit, full: func() { stop(fault.New(fault.Limit, "it printed more than %d MiB", limit>>20)) }}
	stderr := &boundedBuffer{limit: maxStderr, full: func() {}}

	command := exec.CommandContext(ctx, work.Argv[0], work.Argv[1:]...)
	command.Dir = work.Dir
	command.Env = slices.DeleteFunc(command.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains(withheld, name)
	})
	if work.Argv[0] == Shell {
		work.Env = Carrying(work.Env)
	}
	for name, value := range work.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(work.Stdin), stdout, stderr
	// In a session of its own, it can be ended with its children, cannot wait on the terminal, and
	// does not hear the Ctrl-C that is meant for the run.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = pipeGrace

	err := command.Run()
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	outcome := Outcome{Stdout: stdout.content, Stderr: stderr.content}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		outcome.ExitCode = ExitCode(exit.ProcessState)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return outcome, fault.New(fault.Task, "%v", err).WithCode(fault.CodeExec)
	}
	return outcome, nil
}

// ExitCode is a process's exit code as a shell gives it.
func ExitCode(ended *os.ProcessState) int {
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return SignalBase + int(status.Signal())
	}
	return ended.ExitCode()
}

// boundedBuffer keeps the start of a stream, and calls full when it has to drop some.
type boundedBuffer struct {
	content []byte
	limit   int
	full    func()
}

func (b *boundedBuffer) Write(chunk []byte) (int, error) {
	kept := min(len(chunk), b.limit-len(b.content))
	b.content = append(b.content, chunk[:kept]...)
	if kept < len(chunk) {
		b.full()
	}
	return len(chunk), nil
}
