package journal

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/remote/job"
)

// The jobs with a Sink share sinkBudget for the output that is on its way there. One alone gets all
// of its output in one poll, and a hundred take turns with their sinks.
const (
	sinkBudget = 32 << 20
	leastPoll  = 64 << 10
)

// spool is how far the controller has read a job's output.
type spool struct {
	// stdout and stderr stay empty if there is a Sink.
	stdout, stderr   []byte
	outRead, errRead int
	truncated        bool
	// behind is the stream of which the last poll left some unread. The other waits for it, so that
	// a poll's size does not break up lines in the order of the two.
	behind Stream
}

func (s *spool) room() int { return job.MaxOutput - s.outRead - s.errRead }

func (s *spool) result() Result {
	return Result{Outcome: job.Outcome{Stdout: s.stdout, Stderr: s.stderr, Truncated: s.truncated}, Started: true}
}

// poll reads the status and some new output, and reports whether more is known to wait.
func (e *execution) poll(ctx context.Context, remote *remote) (now status, more bool, err error) {
	s := &e.spool
	if s.truncated {
		const spare = job.MaxOutput + 1 // Enough for a new attempt to see that it was cut.
		remote.Define(fmt.Sprintf("rv_trim out %d; rv_trim err %d", spare, spare))
	}
	size := s.room() + 1 // The last byte shows whether any is cut.
	if e.Sink != nil {
		size = min(size, max(sinkBudget/int(e.runner.sinks.Load()), leastPoll))
	}
	streams, outSize := []Stream{Stdout, Stderr}, size
	if s.behind == Stderr {
		streams, outSize = streams[1:], 0
	}
	reply, err := remote.Do(ctx, fmt.Sprintf("rv_poll %d %d %d %d", s.outRead, s.errRead, outSize, size))
	if err != nil {
		return status{}, false, err
	}
	if now, err = parseStatus(reply); err != nil || now.state == collected {
		return now, false, err
	}
	s.behind = ""
	for _, stream := range streams {
		part, _ := reply.Find(string(stream))
		if err := e.take(stream, part.Body); err != nil {
			return now, false, controllerError{err}
		}
		if len(part.Body) == size && !s.truncated {
			s.behind = stream
			break
		}
	}
	return now, s.behind != "" || outSize == 0, nil
}

// take passes on what fits of a chunk.
func (e *execution) take(stream Stream, chunk []byte) error {
	s := &e.spool
	if len(chunk) > s.room() {
		chunk, s.truncated = chunk[:s.room()], true
	}
	if len(chunk) == 0 {
		return nil
	}
	held, read := &s.stdout, &s.outRead
	if stream == Stderr {
		held, read = &s.stderr, &s.errRead
	}
	offset := *read
	*read += len(chunk)
	if e.Output != nil {
		e.Output(stream, offset, chunk)
	}
	if e.Sink != nil {
		return e.Sink(stream, offset, chunk)
	}
	*held = append(*held, chunk...)
	return nil
}
