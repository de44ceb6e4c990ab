package transport

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// exitGrace lets a process whose pipes were closed finish a step that it has begun.
const exitGrace = 5 * time.Second

// process is a child with three pipes. They are our own rather than those of os/exec, so that
// reaping the child neither discards unread output nor waits for its descendants.
type process struct {
	stdin, stdout, stderr *os.File

	cmd     *exec.Cmd
	exited  chan struct{}
	closed  chan struct{}
	closing sync.Once
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	stderr, childErr, errErr := os.Pipe()
	defer closeAll(childIn, childOut, childErr)

	err := errors.Join(inErr, outErr, errErr)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, childErr
		err = cmd.Start()
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return nil, err
	}
	p := &process{
		stdin: stdin, stdout: stdout, stderr: stderr,
		cmd: cmd, exited: make(chan struct{}), closed: make(chan struct{}),
	}
	go func() {
		_ = cmd.Wait() // The outcome is in ProcessState.
		close(p.exited)
	}()
	return p, nil
}

func (p *process) wait() (int, error) {
	if !awaited(p.exited, p.closed) {
		return 0, errSessionClosed()
	}
	return job.ExitCode(p.cmd.ProcessState), nil
}

// close shuts the pipes, then kills the child, and it alone, if it outstays exitGrace.
func (p *process) close() {
	p.closing.Do(func() {
		close(p.closed)
		closeAll(p.stdin, p.stdout, p.stderr)
		go func() {
			select {
			case <-p.exited:
			case <-time.After(exitGrace):
				_ = p.cmd.Process.Kill()
			}
		}()
	})
}

// terminate is close for a child that only carries a connection.
func (p *process) terminate() {
	p.close()
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
}

// awaited blocks until either channel closes, and reports whether done has.
func awaited(done, abandoned <-chan struct{}) bool {
	select {
	case <-done:
	case <-abandoned:
	}
	return isClosed(done)
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func spawnError(program string, err error) error {
	failure := connectError(fault.CodeExec, "Could not start %s on the controller: %v.", program, err)
	failure.Transient = errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.EAGAIN)
	return failure
}

// skipPast reads up to a line that ends in mark, and returns the output after it.
func skipPast(stdout io.Reader, mark string) (rest io.Reader, found bool) {
	lines := bufio.NewReader(stdout)
	for {
		line, err := lines.ReadString('\n')
		if err != nil || strings.HasSuffix(strings.ReplaceAll(line, "\r", ""), mark) {
			return lines, err == nil
		}
	}
}
