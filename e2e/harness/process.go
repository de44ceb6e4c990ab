package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	*exec.Cmd

	t       testing.TB
	outputs string
	ended   chan struct{}
}

// Command prepares a program to run in the project: "starter", "worker", or any on PATH.
func (p *Project) Command(program string, arguments ...string) *exec.Cmd {
	if program == "starter" || program == "worker" {
		program = filepath.Join(p.bin, program)
	}
	command := exec.Command(program, arguments...)
	command.Dir, command.Env = p.Dir, p.Env
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It has no terminal, wherever the tests run.
	return command
}

// Start starts a program in the project.
func (p *Project) Start(program string, arguments ...string) *Process {
	p.t.Helper()
	return Launch(p.t, p.Command(program, arguments...))
}

// Launch starts a command. Its output goes to files, so that it can be read while it runs.
func Launch(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	outputs, err := os.MkdirTemp("", "rivet-output")
	require.NoError(t, err)
	process := &Process{Cmd: command, t: t, outputs: outputs, ended: make(chan struct{})}
	stdout, err := os.Create(filepath.Join(outputs, "stdout"))
	require.NoError(t, err)
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(outputs, "stderr"))
	require.NoError(t, err)
	defer stderr.Close()
	command.Stdout, command.Stderr = stdout, stderr

	require.NoError(t, command.Start())
	go func() {
		_ = command.Wait() // ProcessState has the result.
		close(process.ended)
	}()
	t.Cleanup(func() {
		process.Kill()
		_ = os.RemoveAll(outputs)
	})
	return process
}

// Output returns what it has written so far.
func (p *Process) Output() (stdout, stderr string) {
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(p.outputs, name))
		require.NoError(p.t, err)
		return string(content)
	}
	return read("stdout"), read("stderr")
}

// AwaitOutput waits until stdout or stderr holds text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Eventually(p.t, "it prints "+text, func() bool {
		ended := p.HasEnded()
		stdout, stderr := p.Output()
		found := strings.Contains(stdout+stderr, text)
		require.True(p.t, found || !ended, "it ended without printing %q\nstdout: %s\nstderr: %s", text, stdout, stderr)
		return found
	})
}

// HasEnded reports whether it has exited.
func (p *Process) HasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.Process.Signal(signal) }

// Kill sends SIGKILL, and waits.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Wait waits for its end.
func (p *Process) Wait() Outcome {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(Patience):
		stdout, stderr := p.Output()
		require.FailNow(p.t, "the program did not end", "%v\nstdout: %s\nstderr: %s", p.Args, stdout, stderr)
	}
	stdout, stderr := p.Output()
	return Outcome{Stdout: stdout, Stderr: stderr, Exit: p.ProcessState.ExitCode(), t: p.t}
}
