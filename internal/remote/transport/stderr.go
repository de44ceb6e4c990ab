package transport

import (
	"io"
	"strings"
	"sync"
	"time"
)

const (
	stderrTailBytes = 2048
	// stderrGrace bounds the wait for the end of stderr, which a ControlPersist master holds open.
	stderrGrace = 500 * time.Millisecond
)

// stderrTail keeps the last words of a child process, for an error message.
type stderrTail struct {
	mu    sync.Mutex
	bytes []byte
	ended chan struct{}
}

// watchStderr reads stderr to its end, passing it on to forward unless that is nil.
func watchStderr(stderr io.Reader, forward *io.PipeWriter) *stderrTail {
	tail := &stderrTail{ended: make(chan struct{})}
	go func() {
		defer close(tail.ended)
		if forward == nil {
			_, _ = io.Copy(tail, stderr)
			return
		}
		_, err := io.Copy(io.MultiWriter(tail, forward), stderr)
		forward.CloseWithError(err)
	}()
	return tail
}

func (t *stderrTail) Write(chunk []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = append(t.bytes, chunk...)
	t.bytes = t.bytes[max(0, len(t.bytes)-stderrTailBytes):]
	return len(chunk), nil
}

func (t *stderrTail) awaitEnd() {
	select {
	case <-t.ended:
	case <-time.After(stderrGrace):
	}
}

func (t *stderrTail) text() string {
	t.awaitEnd()
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Join(strings.Fields(strings.ToValidUTF8(string(t.bytes), "?")), " ")
}
