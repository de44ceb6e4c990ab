// Package front sees each call to the local server before Temporal does. It learns whose runs the
// Web UI may show, and mends what a workflow cannot: the label of a run that was terminated, and
// the queue of one that was copied.
package front

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/rivet/rivet/internal/temporal/localserver/internal/home"
)

// maxProjects is far more than share a state directory. One that is dropped returns with its next call.
const maxProjects = 16

// Front is ready once Temporal is set.
type Front struct {
	// Temporal is a client of the server itself.
	Temporal workflowservice.WorkflowServiceClient

	mutex sync.Mutex
	// introductions has the newest first.
	introductions []string
}

// Intercept is a grpc.UnaryServerInterceptor.
func (f *Front) Intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	for _, introduction := range metadata.ValueFromIncomingContext(ctx, home.ProjectHeader) {
		f.note(introduction)
	}
	switch request := request.(type) {
	case *workflowservice.StartWorkflowExecutionRequest:
		if err := f.redirectCopy(ctx, request); err != nil {
			return nil, err
		}
	case *workflowservice.ListWorkflowExecutionsRequest:
		request.Query = withCutShort(request.GetQuery())
	case *workflowservice.CountWorkflowExecutionsRequest:
		request.Query = withCutShort(request.GetQuery())
	}
	response, err := handle(ctx, request)
	switch response := response.(type) {
	case *workflowservice.ListWorkflowExecutionsResponse:
		for _, execution := range response.GetExecutions() {
			relabel(execution)
		}
	case *workflowservice.DescribeWorkflowExecutionResponse:
		relabel(response.GetWorkflowExecutionInfo())
	}
	return response, err
}

func (f *Front) note(introduction string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !slices.Contains(f.introductions, introduction) {
		f.introductions = slices.Insert(f.introductions[:min(len(f.introductions), maxProjects-1)], 0, introduction)
	}
}

// Projects lists those that clients have introduced, the newest first.
func (f *Front) Projects() (projects []home.Project) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, introduction := range f.introductions {
		var project home.Project
		if json.Unmarshal([]byte(introduction), &project) == nil {
			projects = append(projects, project)
		}
	}
	return projects
}
