package shell

import (
	"io"
	"sync"
	"time"
)

// transcript keeps the start of a stream while it is being written.
type transcript struct {
	grew  chan struct{}
	ended chan struct{}

	mutex sync.Mutex
	kept  []byte
}

func newTranscript() *transcript {
	return &transcript{grew: make(chan struct{}, 1), ended: make(chan struct{})}
}

// record drains source, so that the sender never blocks on it.
func record(source io.Reader) *transcript {
	t := newTranscript()
	go func() {
		defer close(t.ended)
		_, _ = io.CopyBuffer(t, source, make([]byte, 1024)) // A broken stream shows on stdout too.
	}()
	return t
}

func (t *transcript) Write(chunk []byte) (int, error) {
	const limit = 256 << 10
	t.mutex.Lock()
	if len(t.kept) < limit {
		t.kept = append(t.kept, chunk...)
	}
	t.mutex.Unlock()
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return len(chunk), nil
}

func (t *transcript) text() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.kept)
}

// final gives the stream a moment to end, so that its last lines are included.
func (t *transcript) final() string {
	select {
	case <-t.ended:
	case <-time.After(time.Second):
	}
	return t.text()
}
