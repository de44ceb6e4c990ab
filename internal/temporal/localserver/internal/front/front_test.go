package front_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/front"
	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

func answering(response any) grpc.UnaryHandler {
	return func(context.Context, any) (any, error) { return response, nil }
}

func TestAQueryTakesATerminatedRunForFailed(t *testing.T) {
	const with = `(%s OR (ExecutionStatus IN ("Terminated", "TimedOut") AND RivetOutcome IS NOT NULL))`
	const without = `(%s AND ExecutionStatus NOT IN ("Terminated", "TimedOut"))`
	for test, want := range map[string]string{
		`RivetOutcome="failed"`: with, "`RivetOutcome` != 'running'": with, `RivetOutcome in ('partial', "failed")`: with,
		`RivetOutcome NOT IN ("waiting")`: with, `RivetOutcome STARTS_WITH "f"`: with,
		"`RivetOutcome`=\"running\"": without, `RivetOutcome != "failed"`: without, `RivetOutcome = "f"`: without,
		`RivetOutcome IS NULL`: "%s", `MyRivetOutcome = "failed"`: "%s", `RivetProject = "failed"`: "%s",
	} {
		request := &workflowservice.CountWorkflowExecutionsRequest{Query: "A = 1 AND " + test + " GROUP BY ExecutionStatus"}
		_, err := new(front.Front).Intercept(t.Context(), request, nil, answering(nil))
		require.NoError(t, err)
		assert.Equal(t, "A = 1 AND "+fmt.Sprintf(want, test)+" GROUP BY ExecutionStatus", request.GetQuery())
	}
}

func TestATerminatedRunIsDescribedAsFailed(t *testing.T) {
	for status, want := range map[enums.WorkflowExecutionStatus]string{
		enums.WORKFLOW_EXECUTION_STATUS_TERMINATED: `"failed"`, enums.WORKFLOW_EXECUTION_STATUS_RUNNING: `"waiting"`,
	} {
		fields := map[string]*common.Payload{"RivetOutcome": {Data: []byte(`"waiting"`)}}
		info := &workflow.WorkflowExecutionInfo{Status: status, SearchAttributes: &common.SearchAttributes{IndexedFields: fields}}
		_, err := new(front.Front).Intercept(t.Context(), nil, nil, answering(&workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}))
		require.NoError(t, err)
		assert.Equal(t, want, string(fields["RivetOutcome"].GetData()))
	}
}

// server has the workflow "first", and a worker that polled the project's queue some time ago.
type server struct {
	workflowservice.WorkflowServiceClient
	silence time.Duration
}

func (server) DescribeWorkflowExecution(_ context.Context, request *workflowservice.DescribeWorkflowExecutionRequest, _ ...grpc.CallOption,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if request.GetExecution().GetWorkflowId() != "first" {
		return nil, serviceerror.NewNotFound("no such workflow")
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{}, nil
}

func (s server) DescribeTaskQueue(context.Context, *workflowservice.DescribeTaskQueueRequest, ...grpc.CallOption) (*workflowservice.DescribeTaskQueueResponse, error) {
	return &workflowservice.DescribeTaskQueueResponse{Pollers: []*taskqueue.PollerInfo{{LastAccessTime: timestamppb.New(time.Now().Add(-s.silence))}}}, nil
}

func TestACopyGoesToTheProjectsWorkerOrIsRefused(t *testing.T) {
	start := func(silence time.Duration, id, queue string, reuse enums.WorkflowIdReusePolicy) (string, error) {
		request := &workflowservice.StartWorkflowExecutionRequest{WorkflowId: id, TaskQueue: &taskqueue.TaskQueue{Name: queue}, WorkflowIdReusePolicy: reuse}
		_, err := (&front.Front{Temporal: server{silence: silence}}).Intercept(t.Context(), request, nil, answering(nil))
		return request.GetTaskQueue().GetName(), err
	}
	for _, id := range []string{"first", "another"} {
		queue, err := start(0, id, "rivet-demo-first", 0)
		require.NoError(t, err)
		assert.Equal(t, "rivet-demo", queue)
		_, err = start(time.Minute, id, "rivet-demo-first", 0)
		assert.ErrorContains(t, err, "no worker serves rivet-demo.")
	}
	for own, reuse := range map[string]enums.WorkflowIdReusePolicy{
		"rivet-demo-first": enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, "rivet-demo": 0, "rivet-demo-mine": 0, "my-own-first": 0,
	} {
		queue, err := start(time.Minute, "first", own, reuse)
		require.NoError(t, err)
		assert.Equal(t, own, queue)
	}
}

func TestTheNewestProjectsAreKeptOnceEach(t *testing.T) {
	var f front.Front
	for i := range 40 {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(home.ProjectHeader, fmt.Sprintf(`{"dir": "/%d"}`, i/2)))
		_, err := f.Intercept(ctx, nil, nil, answering(nil))
		require.NoError(t, err)
	}
	require.Len(t, f.Projects(), 16)
	assert.Equal(t, []home.Project{{Dir: "/19"}, {Dir: "/18"}}, f.Projects()[:2])
}
