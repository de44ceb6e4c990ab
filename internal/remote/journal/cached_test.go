package journal_test

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/remote/job"
)

func TestAnOutageWhileSendingCachedFilesIsNotTheTargetsFailure(t *testing.T) {
	t.Parallel()
	outage := errors.New("the store is down")
	for _, size := range []int{10, 300_000} {
		op := operation(&target.Target{Name: "here", Transport: target.Local}, "wc -c <$RIVET_CACHE/a")
		op.Home = t.TempDir()
		source := io.MultiReader(bytes.NewReader(make([]byte, size/2)), iotest.ErrReader(outage))
		op.Job.Cached = []job.File{{Path: "a", Size: int64(size), Open: func() (io.ReadCloser, error) { return io.NopCloser(source), nil }}}
		_, err := attempt(t.Context(), op)
		require.ErrorIs(t, err, outage)

		source = bytes.NewReader(make([]byte, size))
		assert.Equal(t, strconv.Itoa(size), strings.TrimSpace(string(finish(t, op).Stdout)))
	}
}
