package engine

import (
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/wire"
)

// savedEvents is nil for a history that Temporal does not have.
type savedEvents struct{ events []*history.HistoryEvent }

func (s *savedEvents) HasNext() bool { return s == nil || len(s.events) > 0 }

func (s *savedEvents) Next() (event *history.HistoryEvent, err error) {
	if s == nil {
		return nil, serviceerror.NewNotFound("expired")
	}
	event, s.events = s.events[0], s.events[1:]
	return event, nil
}

func saved(t *testing.T, workflowID string) *savedEvents {
	file, err := os.Open("../../../workflows/testdata/histories/first/" + workflowID + ".json.gz")
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	loaded, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return &savedEvents{loaded.GetEvents()}
}

func TestCallsAreFoundInShardsThatStillHaveAHistory(t *testing.T) {
	calls, err := callsFrom(Ref{WorkflowID: "sharded"}, nil, func(ref Ref) client.HistoryEventIterator {
		if strings.HasSuffix(ref.WorkflowID, "-1-65") {
			return (*savedEvents)(nil)
		}
		return saved(t, ref.WorkflowID)
	})
	require.NoError(t, err)
	var want []Call
	for position := 65; position < 260; position++ {
		want = append(want, Call{Run: "sharded", Step: wire.StepCommand, Position: position, Reported: true})
	}
	assert.ElementsMatch(t, want, calls)

	_, err = callsFrom(Ref{WorkflowID: "sharded"}, nil, func(Ref) client.HistoryEventIterator { return (*savedEvents)(nil) })
	assert.ErrorIs(t, err, ErrNoExecution)
}

func TestACallIsReportedOnlyOnceItCompletes(t *testing.T) {
	whole, err := callsFrom(Ref{}, nil, func(Ref) client.HistoryEventIterator { return saved(t, "tf-retried") })
	require.NoError(t, err)
	last := whole[len(whole)-1]
	assert.True(t, last.Reported)
	assert.Equal(t, len(whole), last.Try)

	cut := saved(t, "tf-retried")
	for cut.events[len(cut.events)-1].GetEventType() != enums.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED {
		cut.events = cut.events[:len(cut.events)-1]
	}
	partial, err := callsFrom(Ref{}, nil, func(Ref) client.HistoryEventIterator { return cut })
	require.NoError(t, err)
	last.Reported = false
	assert.Equal(t, append(whole[:len(whole)-1], last), partial)
}

func TestSettledChildrenAreNotRead(t *testing.T) {
	settled := map[string]bool{}
	read := func(ref Ref) client.HistoryEventIterator {
		assert.NotContains(t, settled, ref.WorkflowID)
		if ref.WorkflowID != "sharded" {
			settled[ref.WorkflowID] = true
		}
		return saved(t, ref.WorkflowID)
	}
	for _, want := range []int{260, 0} {
		calls, err := callsFrom(Ref{WorkflowID: "sharded"}, settled, read)
		require.NoError(t, err)
		assert.Len(t, calls, want)
	}
}
