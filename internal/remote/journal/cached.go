package journal

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/rivet/rivet/internal/remote/job"
)

// putCached sends a file that the controller keeps. A failure to read it, as in an outage of the
// store, says nothing about the target, and leaves the operation to a later attempt.
func (b *batch) putCached(ctx context.Context, quotedPath string, file job.File) error {
	if file.Open == nil {
		return b.put(ctx, quotedPath, file)
	}
	opened, err := file.Open()
	if err != nil {
		return controllerError{err}
	}
	source := &watchedReader{ReadCloser: opened}
	file.Open = func() (io.ReadCloser, error) { return source, nil }
	err = b.put(ctx, quotedPath, file)
	if failure := source.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

type watchedReader struct {
	io.ReadCloser
	failure atomic.Pointer[controllerError]
}

func (r *watchedReader) Read(buffer []byte) (int, error) {
	n, err := r.ReadCloser.Read(buffer)
	if err != nil && err != io.EOF {
		r.failure.Store(&controllerError{err})
	}
	return n, err
}
