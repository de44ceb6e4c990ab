package engine

import (
	"context"
	"encoding/json"
	"errors"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/wire"
)

const requestMemo = "request"

var (
	// ErrNoExecution says that this Temporal does not have the execution or, in answer to a cancel
	// or a signal, that it has ended.
	ErrNoExecution = errors.New("no such workflow in Temporal")
	// ErrStarted says that a workflow's ID is taken.
	ErrStarted = errors.New("the workflow has been started already")
)

// Ref names one execution of a workflow. An empty Execution means the latest.
type Ref struct {
	WorkflowID, Execution string
	// Continues says that Execution is the first of a chain, and stands for its latest.
	Continues bool
}

// latest is how Temporal is asked for the execution that a reference stands for.
func (e *Engine) latest(ctx context.Context, ref Ref) (execution string, err error) {
	if !ref.Continues || ref.Execution == "" {
		return ref.Execution, nil
	}
	described, err := e.Client.DescribeWorkflowExecution(ctx, ref.WorkflowID, "")
	if err != nil || described.GetWorkflowExecutionInfo().GetFirstRunId() != ref.Execution {
		return ref.Execution, classify(err) // Another run may have taken the workflow ID since.
	}
	return "", nil
}

// on makes a request of the execution that a reference stands for.
func (e *Engine) on(ctx context.Context, ref Ref, request func(execution string) error) error {
	execution, err := e.latest(ctx, ref)
	if err != nil {
		return err
	}
	return classify(request(execution))
}

// Launch is a workflow to start.
type Launch struct {
	WorkflowID, Workflow, Queue string
	Input                       json.RawMessage
	// Request is noted with the workflow, so that it can be told from another with its ID.
	Request          string
	Summary, Details string
	// Project and Command label the run from its start, on a local server. A cluster may lack the attributes.
	Project string
	Command wire.Command
	// Eager gives the first task straight to a worker in this process.
	Eager bool
}

// Execution is what Temporal says of one.
type Execution struct {
	Open    bool
	Request string
}

// Start returns the new execution's ID. It never uses a workflow ID twice.
func (e *Engine) Start(ctx context.Context, launch Launch) (execution string, err error) {
	var labels temporal.SearchAttributes
	if keyword := temporal.NewSearchAttributeKeyKeyword; e.Local && launch.Project != "" {
		labels = temporal.NewSearchAttributes(keyword(wire.AttributeProject).ValueSet(launch.Project),
			keyword(wire.AttributeCommand).ValueSet(string(launch.Command)), keyword(wire.AttributeOutcome).ValueSet(string(wire.Running)))
	}
	started, err := e.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: launch.WorkflowID, TaskQueue: launch.Queue, EnableEagerStart: launch.Eager,
		WorkflowIDReusePolicy:                    enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo:                                     map[string]any{requestMemo: launch.Request},
		TypedSearchAttributes:                    labels,
		StaticSummary:                            launch.Summary,
		StaticDetails:                            launch.Details,
	}, launch.Workflow, launch.Input)
	if err != nil {
		return "", classify(err)
	}
	return started.GetRunID(), nil
}

// Describe looks an execution up.
func (e *Engine) Describe(ctx context.Context, ref Ref) (Execution, error) {
	execution, err := e.latest(ctx, ref)
	if err != nil {
		return Execution{}, err
	}
	described, err := e.Client.DescribeWorkflowExecution(ctx, ref.WorkflowID, execution)
	if err != nil {
		return Execution{}, classify(err)
	}
	info := described.GetWorkflowExecutionInfo()
	found := Execution{Open: info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING}
	// A workflow that `starter` did not start has no such memo.
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[requestMemo], &found.Request)
	return found, nil
}

// Await waits for an execution's end. Its failure is a *temporal.WorkflowExecutionError.
func (e *Engine) Await(ctx context.Context, ref Ref, result any) error {
	return e.on(ctx, ref, func(execution string) error {
		return e.Client.GetWorkflow(ctx, ref.WorkflowID, execution).Get(ctx, result)
	})
}

// Cancel asks an execution to stop.
func (e *Engine) Cancel(ctx context.Context, ref Ref) error {
	return e.on(ctx, ref, func(execution string) error {
		return e.Client.CancelWorkflow(ctx, ref.WorkflowID, execution)
	})
}

// Terminate ends an execution and its children where they are.
func (e *Engine) Terminate(ctx context.Context, ref Ref, reason string) error {
	return e.on(ctx, ref, func(execution string) error {
		return e.Client.TerminateWorkflow(ctx, ref.WorkflowID, execution, reason)
	})
}

// Signal sends a signal.
func (e *Engine) Signal(ctx context.Context, ref Ref, name string, payload any) error {
	return e.on(ctx, ref, func(execution string) error {
		return e.Client.SignalWorkflow(ctx, ref.WorkflowID, execution, name, payload)
	})
}

// Schedules reaches the namespace's schedules.
func (e *Engine) Schedules() client.ScheduleClient { return e.Client.ScheduleClient() }

func classify(err error) error {
	switch {
	case errors.As(err, new(*serviceerror.NotFound)):
		return ErrNoExecution
	case errors.As(err, new(*serviceerror.WorkflowExecutionAlreadyStarted)):
		return ErrStarted
	}
	return err
}
