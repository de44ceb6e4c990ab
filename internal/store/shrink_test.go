package store

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARebuildGivesWayToAChange(t *testing.T) {
	config := Config{Dir: t.TempDir()}
	pruner, err := Open(t.Context(), config)
	require.NoError(t, err)
	defer pruner.Close()
	runner, err := Open(t.Context(), config)
	require.NoError(t, err)
	defer runner.Close()

	// With the pruner's one connection taken, its rebuild lasts for as long as a large store's.
	taken, err := pruner.writer.Conn(t.Context())
	require.NoError(t, err)
	defer taken.Close()
	rebuilding, ended := context.WithCancel(t.Context())
	go func() {
		defer ended()
		gaveWay, err := pruner.rebuild(t.Context())
		assert.NoError(t, err)
		assert.True(t, gaveWay)
	}()
	for pause(rebuilding, knockPoll) == nil {
		require.NoError(t, runner.PutBlob(t.Context(), OfRun("busy"), "progress", nil))
	}
}
