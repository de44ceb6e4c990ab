package transport

import (
	"io"
	"sync"
)

// Session is one running command. The caller reads both Stdout and Stderr, and must Close it.
type Session struct {
	Stdin  io.WriteCloser
	Stdout io.Reader
	Stderr io.Reader

	wait    func() (int, error)
	release func()
	closing sync.Once
}

// Wait returns the exit code, 128+n for death by signal n. Call it once Stdout has ended. An
// error means that the command's fate is not known, or that the ssh command could not log in.
func (s *Session) Wait() (exitCode int, err error) { return s.wait() }

// Close ends pending reads, writes and waits at once, and gives the connection back. Any
// goroutine may call it, any number of times. Processes that the command detached live on.
func (s *Session) Close() { s.closing.Do(s.release) }
