package engine

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// A live worker renews its polls within these times: one poll, and some slack.
const (
	localSilence   = 2 * localserver.PollInterval
	clusterSilence = 80 * time.Second
)

// UILink returns the Web UI's page for a workflow, or for "" the list of workflows. It returns
// "" if the UI's address is unknown. A local link signs its holder in: keep it out of logs.
func (e *Engine) UILink(workflowID string) string {
	path := "/namespaces/" + url.PathEscape(e.Namespace) + "/workflows"
	if workflowID != "" {
		path += "/" + url.PathEscape(workflowID)
	}
	if e.Local {
		if current, running, _ := localserver.Find(e.stateDir); running {
			return current.UILink(path)
		}
		return e.server.UILink(path)
	}
	if e.uiURL != "" {
		return strings.TrimRight(e.uiURL, "/") + path
	}
	if host, _, _ := net.SplitHostPort(e.Address); strings.HasSuffix(host, ".tmprl.cloud") || strings.HasSuffix(host, ".api.temporal.io") {
		return "https://cloud.temporal.io" + path
	}
	return ""
}

// HasWorker reports whether a worker has polled the queue lately. One that was killed counts for
// up to 8 seconds more on the local server, and 80 on a cluster. Just after Temporal or a worker
// starts, a live one may not have polled yet.
func (e *Engine) HasWorker(ctx context.Context, taskQueue string) (bool, error) {
	silence := clusterSilence
	if e.Local {
		silence = localSilence
	}
	// A worker with every slot of one kind in use polls only for the other.
	for _, kind := range []enums.TaskQueueType{enums.TASK_QUEUE_TYPE_WORKFLOW, enums.TASK_QUEUE_TYPE_ACTIVITY} {
		queue, err := e.Client.DescribeTaskQueue(ctx, taskQueue, kind)
		if err != nil {
			return false, fault.New(fault.Engine, "Could not ask Temporal at %s who serves %s: %v", e.Address, taskQueue, err)
		}
		for _, poller := range queue.GetPollers() {
			if time.Since(poller.GetLastAccessTime().AsTime()) < silence {
				return true, nil
			}
		}
	}
	return false, nil
}

// EnsureSearchAttributes reports whether workflows may set Rivet's search attributes. On a
// cluster it adds those that are missing, if it is allowed to.
func (e *Engine) EnsureSearchAttributes(ctx context.Context) (available bool) {
	if e.Local {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	if e.trySearch(ctx) == nil {
		return true
	}
	for _, name := range localserver.SearchAttributes() {
		_, err := e.Client.OperatorService().AddSearchAttributes(ctx, &operatorservice.AddSearchAttributesRequest{
			Namespace:        e.Namespace,
			SearchAttributes: map[string]enums.IndexedValueType{name: enums.INDEXED_VALUE_TYPE_KEYWORD},
		})
		if _, exists := errors.AsType[*serviceerror.AlreadyExists](err); err != nil && !exists {
			return false
		}
	}
	// New attributes are refused until the server's caches have caught up.
	const pause = 100 * time.Millisecond
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, e.trySearch(ctx) }, backoff.WithBackOff(backoff.NewConstantBackOff(pause)))
	return err == nil
}

// trySearch tries the attributes in a query. Unlike listing them, that needs no operator's
// rights, which Temporal Cloud withholds, and it shows that they are ready for use.
func (e *Engine) trySearch(ctx context.Context) error {
	query := strings.Join(localserver.SearchAttributes(), " = 'none' AND ") + " = 'none'"
	_, err := e.Client.WorkflowService().CountWorkflowExecutions(ctx, &workflowservice.CountWorkflowExecutionsRequest{Namespace: e.Namespace, Query: query})
	return err
}
