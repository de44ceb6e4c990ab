// Package security checks Rivet's own guards, as docs/security.md states them.
package security

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/temporal/engine"
)

// h1 is for the secrets alone, as all of it is searched.
func TestMain(m *testing.M) { harness.Main(m, 2, 0) }

func connect(t *testing.T, project *harness.Project) client.Client {
	connection, err := engine.Connect(t.Context(), engine.Options{StateDir: filepath.Join(project.Dir, ".rivet")})
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	return connection.Client
}

// allEvents returns the history of some workflows and of all their children.
func allEvents(t *testing.T, temporal client.Client, workflowIDs ...string) (all []*history.HistoryEvent) {
	for _, id := range workflowIDs {
		for events := temporal.GetWorkflowHistory(t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			require.NoError(t, err)
			all = append(all, event)
			if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
				all = append(all, allEvents(t, temporal, child.GetWorkflowExecution().GetWorkflowId())...)
			}
		}
	}
	return all
}

// eachFile reads the regular files under dir.
func eachFile(t *testing.T, dir string, visit func(path string, content []byte)) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			visit(path, content)
		}
		if errors.Is(err, fs.ErrNotExist) { // The server is still at work.
			return nil
		}
		return err
	}))
}
