package store_test

import (
	"crypto/rand"
	"io"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

func output(f fixture) {
	ctx, content := f.t.Context(), make([]byte, 700_000)
	_, _ = rand.Read(content)
	stream := store.Output{Run: f.run.ID, Operation: "op", Stream: journal.Stdout}
	// Two attempts cut the same stream in different places.
	for _, cut := range [][2]int{{0, 10}, {0, 300_000}, {10, 20}, {0, 5}, {20, 400_000}, {400_000, 700_000}} {
		require.NoError(f.t, f.PutOutput(ctx, store.OutputFrom{Output: stream, Offset: cut[0]}, content[cut[0]:cut[1]]))
	}
	assert.Equal(f.t, len(content), must(f.OutputSize(ctx, stream)))
	read := func(offset, size int) ([]byte, error) {
		spans := []record.Span{{Stream: journal.Stdout, Offset: offset, Size: size}}
		return io.ReadAll(f.OpenExcerpt(ctx, record.Excerpt{Run: f.run.ID, Operation: "op", Spans: spans}))
	}
	assert.Equal(f.t, content, must(read(0, len(content))))
	assert.Equal(f.t, content[15:500_000], must(read(15, 500_000-15)))

	require.NoError(f.t, f.SaveSteps(ctx, f.run.ID, store.StepResult{
		Step: wire.StepTask, Result: record.Result{Status: wire.Success}, Spent: &store.OutputFrom{Output: stream, Offset: 400_000},
	}))
	assert.Equal(f.t, content[:400_000], must(read(0, 400_000)))
	_, err := read(0, 400_001)
	assert.ErrorIs(f.t, err, store.ErrNotFound, "a text with a piece missing is no text")
}
