package transport

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxOpenAttempts is enough to get past every stale or full connection that one route is likely to have.
const maxOpenAttempts = 32

var (
	errOpenTimeout = errors.New("the channel did not open in time")
	errStale       = errors.New("the connection is no longer usable")
)

type channelRequest struct {
	kind    string
	payload []byte
	timeout time.Duration
}

// channel is a session or a tunnel. It holds a place on conn, which its owner must release.
type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
	conn     *connection
}

// openChannel opens a channel on a cached connection or a new one. Nothing has run on the target
// yet, so it is safe to move on from a connection that turns out dead or full.
func (s *builtinSSH) openChannel(ctx context.Context, r *route, request channelRequest) (*channel, error) {
	for attempt := 1; ; attempt++ {
		c, cached, err := s.acquire(ctx, r)
		if err != nil {
			return nil, err
		}
		opened, err := s.openOn(ctx, c, cached, request)
		if err == nil {
			return opened, nil
		}
		_, refused := errors.AsType[*ssh.OpenChannelError](err)
		again := false
		switch {
		case errors.Is(err, errStale):
			s.connections.retire(c)
			again, err = cached, connectionLost(r)
		case refused && !r.IsJump:
			again = c.served.Load() > 0 || attempt < 3 // A sibling's session may not be counted yet.
			s.connections.learnCapacity(c)
		case errors.Is(err, errOpenTimeout) && !r.IsJump:
			s.connections.retire(c)
		}
		s.connections.release(c)
		if !again || attempt == maxOpenAttempts {
			return nil, err
		}
	}
}

// acquire returns an established connection with a place reserved on it.
func (s *builtinSSH) acquire(ctx context.Context, r *route) (c *connection, cached bool, err error) {
	if s.connections.closed.Err() != nil {
		return nil, false, errPoolClosed()
	}
	if ctx.Err() != nil {
		return nil, false, interrupted(ctx, r)
	}
	c, isNew := s.connections.reserve(ctx, r)
	cached = isClosed(c.ready)
	if isNew {
		go s.maintain(c)
	}
	switch {
	case !awaited(c.ready, ctx.Done()):
		err = interrupted(ctx, r)
	case c.err != nil:
		err = ownCopy(c.err)
	default:
		return c, cached, nil
	}
	s.connections.release(c)
	return nil, false, err
}

func (s *builtinSSH) openOn(ctx context.Context, c *connection, cached bool, request channelRequest) (*channel, error) {
	var probe, verdict <-chan time.Time
	heard := c.link.wire.reads.Load()
	if cached {
		// known_hosts may have been edited since the handshake.
		if trust, err := s.hostKeys.Load(c.route.Trust); err != nil || !trust.Allows(c.link.hostKey) {
			return nil, errStale
		}
		// A tunnel may rightly be slow to open, so a ping tells a dead server from a dead destination.
		patience := min(s.timing.stale+c.link.setup, request.timeout*3/4)
		probe, verdict = time.After(patience/4), time.After(patience)
	}
	abandoned := make(chan struct{})
	defer close(abandoned)
	results, deadline := c.openInBackground(request, abandoned), time.After(request.timeout)
	for {
		select {
		case result := <-results:
			return result.channel, result.err
		case <-probe:
			c.ping()
		case <-verdict:
			if c.link.wire.reads.Load() == heard {
				return nil, errStale
			}
		case <-deadline:
			return nil, errOpenTimeout
		case <-ctx.Done():
			return nil, interrupted(ctx, c.route)
		}
	}
}

type openResult struct {
	channel *channel
	err     error
}

func (c *connection) openInBackground(request channelRequest, abandoned <-chan struct{}) <-chan openResult {
	results := make(chan openResult)
	go func() {
		opened, requests, err := c.link.client.OpenChannel(request.kind, request.payload)
		result := openResult{err: errStale}
		if err == nil {
			result = openResult{channel: &channel{opened, requests, c}}
			c.served.Add(1)
		} else if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			result.err = err
		}
		select {
		case results <- result:
		case <-abandoned:
			if err == nil {
				closeAll(opened)
				ssh.DiscardRequests(requests)
			}
		}
	}()
	return results
}

// pipeFrom and pipeTo stand between a caller and a channel, whose own reads and writes end only
// when the server agrees. Closing the pipe ends them at once.
func pipeFrom(source io.Reader) *io.PipeReader {
	reader, writer := io.Pipe()
	go func() {
		copyPooled(writer, source) // A lost connection reads as the end; the session's Wait tells.
		closeAll(writer)
	}()
	return reader
}

func pipeTo(destination ssh.Channel) *io.PipeWriter {
	reader, writer := io.Pipe()
	go func() {
		copyPooled(destination, reader)
		closeAll(reader)
		_ = destination.CloseWrite()
	}()
	return writer
}

type copyBuffer [32 << 10]byte

// copyBuffers are shared, as a short session would otherwise allocate more for them than for its work.
var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

func copyPooled(destination io.Writer, source io.Reader) {
	buffer := copyBuffers.Get().(*copyBuffer) //nolint:forcetypeassert // The pool makes nothing else.
	defer copyBuffers.Put(buffer)
	_, _ = io.CopyBuffer(destination, source, buffer[:])
}
