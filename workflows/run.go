package workflows

import (
	"encoding/json"
	"errors"
	"fmt"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// run is what every workflow shares: its record in the store, cancellation, and its ending.
// Once it has stopped, each later step does nothing, so a workflow reads as a plain list.
type run struct {
	// ctx is never cancelled. Activities learn of a cancel through the store, and so get to stop
	// their work and report on it, even if their worker was dead when the cancel came.
	ctx workflow.Context
	// cancellable ends when the run is cancelled. Children, timers and waits use it.
	cancellable workflow.Context

	wire.Opened
	spec        wire.Spec
	catchErrors bool

	ending  wire.Closing // Its Status is empty until the run has stopped.
	tally   wire.Tally   // Its failures are those of the whole run.
	outputs map[string]json.RawMessage
}

func openRun(ctx workflow.Context, spec wire.Spec, options Options) *run {
	r := &run{cancellable: ctx, spec: spec, catchErrors: options.CatchErrors}
	r.ctx, _ = workflow.NewDisconnectedContext(ctx)

	info := workflow.GetInfo(ctx)
	opening := wire.Opening{Spec: spec, WorkflowID: info.WorkflowExecution.ID, Execution: info.FirstRunID}
	if info.ParentWorkflowExecution != nil {
		opening.Parent = info.ParentWorkflowExecution.ID
	}
	opening.Schedule, _ = workflow.GetTypedSearchAttributes(ctx).GetKeyword(temporal.NewSearchAttributeKeyKeyword("TemporalScheduledById"))

	var err error
	r.Opened, err = bookkeep[wire.Opened](r.ctx, wire.OpenRun, opening)
	if r.accept(err, r.Refusal) {
		r.ctx = withHeartbeat(r.ctx, r.Heartbeat)
		r.label(wire.Running)
		workflow.Go(r.ctx, r.relayCancel)
	}
	return r
}

func (r *run) relayCancel(ctx workflow.Context) {
	r.cancellable.Done().Receive(ctx, nil)
	// It is retried until it works, and the run cannot be any more cancelled than it is.
	_, _ = bookkeep[nothing](ctx, wire.RequestCancel, r.Run)
}

func (r *run) cancelled() bool { return r.cancellable.Err() != nil }

func (r *run) stopped() bool { return r.ending.Status != "" || r.cancelled() }

// stop ends the run at the next step. The first reason stands.
func (r *run) stop(status wire.RunStatus, why *wire.Brief) {
	if r.ending.Status == "" {
		r.ending.Status, r.ending.Error = status, why
	}
}

// accept reports whether an activity let the run go on, and stops the run if not.
func (r *run) accept(err error, refusal *wire.Brief) bool {
	if err != nil {
		refusal = brokenActivity(err)
	}
	if refusal != nil {
		r.stop(wire.Failed, refusal)
	}
	return refusal == nil
}

func brokenActivity(err error) *wire.Brief {
	if cause, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		err = errors.New(cause.Message())
	}
	brief := wire.BriefOf(fault.New(fault.Engine, "Rivet could not take this step: %v", err))
	return &brief
}

// label makes the run findable in the Web UI.
func (r *run) label(outcome wire.RunStatus) {
	if !r.SearchAttributes {
		return
	}
	keyword := temporal.NewSearchAttributeKeyKeyword
	// It fails only for a value of the wrong type.
	_ = workflow.UpsertTypedSearchAttributes(r.ctx,
		keyword(wire.AttributeProject).ValueSet(r.Project),
		keyword(wire.AttributeCommand).ValueSet(string(r.spec.Command)),
		keyword(wire.AttributeOutcome).ValueSet(string(outcome)))
}

// finish records the ending, and turns it into the workflow's.
func (r *run) finish() (Result, error) {
	if r.cancelled() {
		r.ending.Cancel()
	}
	r.stop(wire.Completed, nil)

	var counts wire.Counts
	if r.ending.Run = r.Run; r.Run != "" {
		closed, err := bookkeep[wire.Closed](r.ctx, wire.FinishRun, r.ending)
		if counts = closed.Counts; err != nil {
			r.ending.Status, r.ending.Error = wire.Failed, brokenActivity(err)
		} else if closed.Cancelled {
			r.ending.Cancel()
		}
	}
	r.label(r.ending.Status)
	result := r.result(counts)
	r.describe(fmt.Sprintf("**%s**: %s", result.Status, countsText(counts.Succeeded, counts.Failed, counts.Skipped)))

	switch {
	case result.Status == Cancelled && r.cancelled():
		return result, temporal.NewCanceledError(result)
	case result.Error != nil:
		return result, temporal.NewNonRetryableApplicationError(failureText(result), result.Error.Kind, nil, result)
	}
	return result, nil
}

func (r *run) result(counts wire.Counts) Result {
	result := Result{
		RunID: r.Run, Status: Status(r.ending.Status), Outputs: r.outputs,
		TargetCount: counts.Succeeded + counts.Failed + counts.Skipped,
		Succeeded:   counts.Succeeded, Failed: counts.Failed, Skipped: counts.Skipped,
	}
	for _, failure := range r.tally.First {
		result.Failures = append(result.Failures, Failure{Target: failure.Target, Kind: string(failure.Kind), Reason: failure.Reason})
	}
	if why := r.ending.Error; why != nil {
		result.Error = &Failure{Kind: string(why.Kind), Reason: why.Reason}
	}
	return result
}
