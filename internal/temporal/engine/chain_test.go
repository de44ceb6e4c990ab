package engine

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// oldChain is a plan that has continued as new, and whose first execution has expired.
type oldChain struct {
	client.Client
	terminated []string
}

func (*oldChain) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflow.WorkflowExecutionInfo{FirstRunId: "first"}}, nil
}

func (c *oldChain) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	c.terminated = append(c.terminated, id)
	return nil
}

func (*oldChain) GetWorkflowHistory(_ context.Context, _, execution string, _ bool, _ enums.HistoryEventFilterType) client.HistoryEventIterator {
	if execution == "first" {
		return (*savedEvents)(nil)
	}
	payload := func(text string) *common.Payloads {
		return &common.Payloads{Payloads: []*common.Payload{{Data: []byte(text)}}}
	}
	return &savedEvents{[]*history.HistoryEvent{
		{Attributes: &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
			WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{
				ContinuedExecutionRunId: "first", Input: payload(`{"carried": {"open": ["plan.1"]}}`),
			},
		}},
		{EventId: 2, Attributes: &history.HistoryEvent_ActivityTaskScheduledEventAttributes{
			ActivityTaskScheduledEventAttributes: &history.ActivityTaskScheduledEventAttributes{
				ActivityType: &common.ActivityType{Name: "AdvancePlan"}, Input: payload(`{"run": "plan", "logged": 7}`),
			},
		}},
		{Attributes: &history.HistoryEvent_ActivityTaskCompletedEventAttributes{
			ActivityTaskCompletedEventAttributes: &history.ActivityTaskCompletedEventAttributes{ScheduledEventId: 2, Result: payload(`{"logged": 9}`)},
		}},
		{EventId: 4, Attributes: &history.HistoryEvent_ActivityTaskScheduledEventAttributes{
			ActivityTaskScheduledEventAttributes: &history.ActivityTaskScheduledEventAttributes{
				ActivityType: &common.ActivityType{Name: "TakeSmallPart"},
				Input:        payload(`{"run": "plan.3", "step": "command", "targets": 1, "then": {"run": "plan", "logged": 9}}`),
			},
		}},
		{Attributes: &history.HistoryEvent_ActivityTaskCompletedEventAttributes{
			ActivityTaskCompletedEventAttributes: &history.ActivityTaskCompletedEventAttributes{
				ScheduledEventId: 4, Result: payload(`{"turned": true, "logged": 10}`),
			},
		}},
		{Attributes: &history.HistoryEvent_StartChildWorkflowExecutionInitiatedEventAttributes{
			StartChildWorkflowExecutionInitiatedEventAttributes: &history.StartChildWorkflowExecutionInitiatedEventAttributes{WorkflowId: "plan.2"},
		}},
	}}
}

func TestAChainOutlivesItsFirstHistory(t *testing.T) {
	chain := &oldChain{}
	e, root := &Engine{Client: chain}, Ref{WorkflowID: "plan", Execution: "first", Continues: true}
	calls, err := e.Calls(t.Context(), root, nil)
	require.NoError(t, err)
	assert.Equal(t, []Call{
		{Run: "plan", Logged: 9, Reported: true}, {Run: "plan.3", Step: "command", Reported: true}, {Run: "plan", Logged: 10, Reported: true},
	}, calls)

	require.NoError(t, e.TerminateParts(t.Context(), root, "It has ended."))
	assert.Equal(t, []string{"plan.1", "plan.2"}, chain.terminated)

	root.Continues = false
	_, err = e.Calls(t.Context(), root, nil)
	assert.ErrorIs(t, err, ErrNoExecution)
}
