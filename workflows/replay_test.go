package workflows

import (
	"compress/gzip"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

func loadHistory(t *testing.T, path string) *historypb.History {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return history
}

func TestSavedHistoriesReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	Register(replayer)
	unrecorded := registered{}
	Register(unrecorded)

	paths, err := filepath.Glob("testdata/histories/*/*.json.gz")
	require.NoError(t, err)
	for _, path := range paths {
		history := loadHistory(t, path)
		delete(unrecorded, history.GetEvents()[0].GetWorkflowExecutionStartedEventAttributes().GetWorkflowType().GetName())
		assert.NoError(t, replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history), path)
	}
	assert.Empty(t, slices.Sorted(maps.Keys(unrecorded)), "these workflows have no saved history")
}

func TestAChangedWorkflowFailsToReplay(t *testing.T) {
	replayer := worker.NewWorkflowReplayer()
	replayer.RegisterWorkflowWithOptions(func(ctx workflow.Context, in ApplyPrepInput) (Result, error) {
		return FactRefresh(ctx, FactRefreshInput{Fleet: in.Fleet})
	}, workflow.RegisterOptions{Name: "ApplyPrep"})
	history := loadHistory(t, "testdata/histories/first/prep.json.gz")
	assert.ErrorContains(t, replayer.ReplayWorkflowHistory(log.NewStructuredLogger(slog.New(slog.DiscardHandler)), history), "TMPRL1100")
}
