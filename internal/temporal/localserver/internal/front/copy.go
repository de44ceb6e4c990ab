package front

import (
	"context"
	"errors"
	"regexp"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rivet/rivet/internal/temporal/localserver"
)

// ownQueue is the project's queue and a run's ID. A project's name has no dash.
var ownQueue = regexp.MustCompile(`^(rivet-\w+)-(.+)$`)

// redirectCopy sends "Start Workflow Like This One" to the project's worker. The queue that it
// copies is served only by the starter of the original, for as long as that runs.
func (f *Front) redirectCopy(ctx context.Context, start *workflowservice.StartWorkflowExecutionRequest) error {
	queue := start.GetTaskQueue().GetName()
	parts := ownQueue.FindStringSubmatch(queue)
	// A copy may have the original's ID too, but only `starter` refuses to use an ID again.
	if parts == nil || (parts[2] == start.GetWorkflowId() && start.GetWorkflowIdReusePolicy() == enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE) {
		return nil
	}
	shared, original := parts[1], parts[2]
	_, err := f.Temporal.DescribeWorkflowExecution(ctx, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: start.GetNamespace(), Execution: &common.WorkflowExecution{WorkflowId: original},
	})
	if errors.As(err, new(*serviceerror.NotFound)) {
		return nil // It is somebody's own queue.
	} else if err != nil {
		return err
	}
	if served, err := f.isServed(ctx, start.GetNamespace(), shared); err != nil {
		return err
	} else if !served {
		return serviceerror.NewFailedPreconditionf("Nothing would run this: the queue %s is only for the run %s, and no worker serves %s. "+
			"Start `worker` in the project and try again, or repeat the command with `starter`.", queue, original, shared)
	}
	start.TaskQueue.Name = shared
	if start.GetUserMetadata() != nil {
		start.UserMetadata.Details = nil // They name the original, and who started that.
	}
	return nil
}

func (f *Front) isServed(ctx context.Context, namespace, queue string) (bool, error) {
	described, err := f.Temporal.DescribeTaskQueue(ctx, &workflowservice.DescribeTaskQueueRequest{
		Namespace: namespace, TaskQueue: &taskqueue.TaskQueue{Name: queue}, TaskQueueType: enums.TASK_QUEUE_TYPE_WORKFLOW,
	})
	for _, poller := range described.GetPollers() {
		if time.Since(poller.GetLastAccessTime().AsTime()) < 2*localserver.PollInterval {
			return true, nil
		}
	}
	return false, err
}
