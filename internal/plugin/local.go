package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/job"
	"github.com/rivet/rivet/internal/target"
	"github.com/rivet/rivet/internal/task"
)

const (
	// runTimeout keeps a hung plugin from holding an unattended run for ever.
	runTimeout = 10 * time.Minute
	// pipeGrace is how long a process's children may keep its output open after it has ended.
	pipeGrace = time.Second
	maxStderr = 64 << 10
)

// runTask runs a plugin's task on this machine, whatever the inventory says of localhost.
func (r *Resolver) runTask(ctx context.Context, asked request, source *task.Task, params data.Map) (data.Map, error) {
	bound, err := source.Bind(params, false)
	if err != nil {
		return nil, fault.New(fault.Validation, "A reference to the %s plugin is not valid. %v", asked.plugin, err)
	}
	bound["_boltdir"] = r.config.ProjectDir
	private, err := os.MkdirTemp("", "rivet-plugin-")
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	defer os.RemoveAll(private)

	localhost := &target.Target{Name: "localhost", Transport: target.Local, Features: []string{target.AgentFeature}}
	localhost.Options.Tmpdir = private
	process, err := source.Job(task.Call{Params: bound, Target: localhost})
	if err != nil {
		return nil, asked.failed("%v", err)
	}
	// The shell runs a script that has no shebang, and names an interpreter that is missing.
	process.Argv = append([]string{"/bin/sh", "-c", `exec "$@"`, source.Name}, process.Argv...)
	outcome, err := runLocally(ctx, process, job.MaxOutput)
	if err != nil {
		return nil, asked.failed("could not run the task %s: %v", source.Name, err)
	}
	result, failure := task.ParseOutcome(outcome)
	if failure != nil {
		return nil, asked.failed("%s: %v", source.Name, failure)
	}
	return result, nil
}

// runLocally runs a job that changes nothing, and so needs no journal. It stops a process that
// prints more than limit bytes.
func runLocally(ctx context.Context, process job.Job, limit int) (job.Outcome, error) {
	if err := place(process); err != nil {
		return job.Outcome{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, runTimeout, fmt.Errorf("it did not finish in %v", runTimeout))
	defer cancel()
	stdout := &boundedBuffer{limit: limit, full: func() { stop(fmt.Errorf("it printed more than %d MiB", limit>>20)) }}
	stderr := &boundedBuffer{limit: maxStderr, full: func() {}}

	command := exec.CommandContext(ctx, process.Argv[0], process.Argv[1:]...)
	command.Dir = process.Dir
	command.Env = command.Environ()
	for name, value := range process.Env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(process.Stdin), stdout, stderr
	// In a session of its own, it can be ended with its children and cannot wait on the terminal.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = pipeGrace

	err := command.Run()
	if ctx.Err() != nil {
		return job.Outcome{}, context.Cause(ctx)
	}
	outcome := job.Outcome{Stdout: stdout.content, Stderr: stderr.content}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		outcome.ExitCode = exit.ExitCode()
		if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			outcome.ExitCode = 128 + int(status.Signal())
		}
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return outcome, err
	}
	return outcome, nil
}

func place(process job.Job) error {
	// A child forked while a script is open for writing would make it fail with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for _, file := range process.Files {
		path, mode := filepath.Join(process.WorkDir, file.Path), os.FileMode(0o600)
		if file.Executable {
			mode = 0o700
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, file.Content, mode); err != nil {
			return err
		}
	}
	return nil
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
