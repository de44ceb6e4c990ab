package transport

import (
	"bytes"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const greetingBytes = 80

// wire is the byte stream under an SSH connection: a socket, a tunnel or a ProxyCommand. Closing
// it never blocks and ends every read and write, which is how all deadlines here are enforced.
type wire struct {
	stream io.ReadWriter
	hangUp func()
	// complaint, if set, returns what the carrier had to say about a failure.
	complaint func() string

	closed atomic.Bool
	// reads counts the times that the server was heard from.
	reads atomic.Uint64
	// broken is set if the stream failed before we closed it.
	broken atomic.Bool
	// greeting is the server's first line, which is complete before a second goroutine reads.
	greeting []byte
	greeted  bool
}

func (w *wire) Read(buffer []byte) (int, error) {
	n, err := w.stream.Read(buffer)
	if n > 0 {
		w.reads.Add(1)
	}
	if room := greetingBytes - len(w.greeting); room > 0 && !w.greeted {
		w.greeting = append(w.greeting, buffer[:min(n, room)]...)
		w.greeted = bytes.IndexByte(w.greeting, '\n') >= 0
	}
	w.note(err)
	return n, err
}

func (w *wire) Write(data []byte) (int, error) {
	n, err := w.stream.Write(data)
	w.note(err)
	return n, err
}

func (w *wire) note(err error) {
	if err != nil && !w.closed.Load() {
		w.broken.Store(true)
	}
}

func (w *wire) Close() error {
	if !w.closed.Swap(true) {
		w.hangUp()
	}
	return nil
}

// The rest is what x/crypto/ssh requires of a net.Conn and does not use.

func (*wire) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*wire) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*wire) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*wire) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*wire) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

type duplex struct {
	io.Reader
	io.Writer
}
