package journal

import (
	"github.com/rivet/rivet/internal/remote/job"
)

// spool is the controller's copy of a job's output so far.
type spool struct {
	stdout, stderr, merged []byte
	truncated              bool
}

func (s *spool) room() int { return job.MaxOutput - len(s.merged) }

// add keeps what fits of chunk, and returns that with its offset in the stream.
func (s *spool) add(stream Stream, chunk []byte) (offset int, kept []byte) {
	if len(chunk) > s.room() {
		chunk, s.truncated = chunk[:s.room()], true
	}
	into := &s.stdout
	if stream == Stderr {
		into = &s.stderr
	}
	offset = len(*into)
	*into = append(*into, chunk...)
	s.merged = append(s.merged, chunk...)
	return offset, chunk
}

func (s *spool) result() Result {
	return Result{
		Outcome: job.Outcome{Stdout: s.stdout, Stderr: s.stderr, Truncated: s.truncated},
		Merged:  s.merged,
		Started: true,
	}
}
