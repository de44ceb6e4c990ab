package activities

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/testsuite"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

type chainCase struct {
	client.Client
	part                wire.SmallPart
	status              enumspb.WorkflowExecutionStatus
	cancelRequested     bool
	cancelledInStore    bool
	describing, turning error
}

func (c *chainCase) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{
		WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{Status: c.status},
		WorkflowExtendedInfo:  &workflowpb.WorkflowExecutionExtendedInfo{CancelRequested: c.cancelRequested},
	}, c.describing
}

func TestAPartTakesTheNextTurnOnlyIfTemporalWould(t *testing.T) {
	t.Parallel()
	take := func(adjust func(*chainCase)) (ending wire.SmallEnding, turns int) {
		c := &chainCase{part: wire.SmallPart{Then: &wire.Advance{Logged: 3}, HomeQueue: "here"}, status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING}
		adjust(c)
		a := &Activities{config: Config{Client: c, HomeQueue: "here"}}
		env := (&testsuite.WorkflowTestSuite{}).NewTestActivityEnvironment()
		env.RegisterActivityWithOptions(a.withNextTurn(
			func(context.Context, wire.SmallPart) (wire.Closed, error) {
				return wire.Closed{Cancelled: c.cancelledInStore}, nil
			},
			func(_ context.Context, turn wire.Advance) (wire.Progress, error) {
				turns++
				return wire.Progress{Logged: turn.Logged + 1}, c.turning
			}), activity.RegisterOptions{Name: "part"})
		result, err := env.ExecuteActivity("part", c.part)
		require.NoError(t, err)
		require.NoError(t, result.Get(&ending))
		return ending, turns
	}

	ending, _ := take(func(*chainCase) {})
	assert.Equal(t, wire.SmallEnding{Turned: true, Progress: wire.Progress{Logged: 4}}, ending)
	ending, turns := take(func(c *chainCase) { c.turning = assert.AnError })
	assert.Zero(t, ending, "the workflow asks again for a turn that failed")
	assert.Equal(t, 1, turns)

	for name, adjust := range map[string]func(*chainCase){
		"not asked":              func(c *chainCase) { c.part.Then = nil },
		"on another machine":     func(c *chainCase) { c.part.HomeQueue = "there" },
		"terminated":             func(c *chainCase) { c.status = enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED },
		"cancelled in Temporal":  func(c *chainCase) { c.cancelRequested = true },
		"cancelled in the store": func(c *chainCase) { c.cancelledInStore = true },
		"Temporal is down":       func(c *chainCase) { c.describing = assert.AnError },
	} {
		ending, turns := take(adjust)
		assert.Zero(t, ending, name)
		assert.Zero(t, turns, name)
	}
}

func TestOnlyAPartThatItsStoreHasForgottenEndsWithoutItsError(t *testing.T) {
	t.Parallel()
	records, err := store.Open(t.Context(), store.Config{Project: "demo", Dir: t.TempDir()})
	require.NoError(t, err)
	defer records.Close()
	env := (&testsuite.WorkflowTestSuite{}).NewTestActivityEnvironment()
	var root string
	env.RegisterActivityWithOptions((&Activities{store: records}).unlessForgotten(func(ctx context.Context, _ wire.SmallPart) (wire.Closed, error) {
		root = activity.GetInfo(ctx).WorkflowExecution.ID
		return wire.Closed{}, assert.AnError
	}), activity.RegisterOptions{Name: "part"})
	take := func() error {
		_, err := env.ExecuteActivity("part", wire.SmallPart{Run: "plan.1"})
		return err
	}

	require.Error(t, take(), "a store without the root is another one")
	_, err = records.CreateRun(t.Context(), record.Run{ID: "plan", Root: "plan", WorkflowID: root})
	require.NoError(t, err)
	require.NoError(t, take())
	_, err = records.CreateRun(t.Context(), record.Run{ID: "plan.1", Root: "plan"})
	require.NoError(t, err)
	require.Error(t, take())
}
