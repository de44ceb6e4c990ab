package workflows

import (
	"encoding/json"
	"errors"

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
	// outputsNote says why outputs has fewer than Terraform does.
	outputsNote string
	approvedBy  string
	// waiting is what the run's provision was last told.
	waiting bool
}

func openRun(ctx workflow.Context, spec wire.Spec, options Options) *run {
	r := &run{cancellable: ctx, spec: spec, catchErrors: options.CatchErrors}
	r.ctx, _ = workflow.NewDisconnectedContext(ctx)

	if options.malformed != "" {
		r.spec = wire.Spec{Command: spec.Command, Request: spec.Request}
	}
	info := workflow.GetInfo(ctx)
	opening := wire.Opening{Spec: r.spec, WorkflowID: info.WorkflowExecution.ID, Execution: info.FirstRunID}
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
	if options.malformed != "" {
		r.stop(wire.Failed, new(wire.BriefOf(fault.New(fault.Usage, "The workflow's input cannot be used: %s.", options.malformed))))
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
	if waiting := outcome == wire.Waiting; r.Provision != "" && outcome.IsOpen() && waiting != r.waiting {
		r.waiting = waiting
		workflow.SignalExternalWorkflow(r.ctx, r.Provision, "", wire.SignalWaiting, waiting)
	}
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

// unlabel keeps an execution that continues as new from being found as running for ever.
func (r *run) unlabel() {
	if r.SearchAttributes && workflow.GetVersion(r.ctx, "unlabel", workflow.DefaultVersion, 1) == 1 {
		_ = workflow.UpsertTypedSearchAttributes(r.ctx, temporal.NewSearchAttributeKeyKeyword(wire.AttributeOutcome).ValueUnset()) // As in label.
	}
}

// finish records the ending, and turns it into the workflow's.
func (r *run) finish() (Result, error) {
	if r.cancelled() {
		r.ending.Cancel()
	}
	r.stop(wire.Completed, nil)

	var closed wire.Closed
	if r.ending.Run = r.Run; r.Run != "" {
		var err error
		if closed, err = bookkeep[wire.Closed](r.ctx, wire.FinishRun, r.ending); err != nil {
			r.ending.Status, r.ending.Error = wire.Failed, brokenActivity(err)
		} else if closed.Cancelled {
			r.ending.Cancel()
		}
	}
	r.label(r.ending.Status)
	result := r.result(closed)
	r.describe(endingText(result))

	switch {
	case result.Status == Cancelled && (r.cancelled() || workflow.GetVersion(r.ctx, "rejected-is-cancelled", workflow.DefaultVersion, 1) == 1):
		return result, temporal.NewCanceledError(result)
	case result.Error != nil:
		return result, temporal.NewNonRetryableApplicationError(failureText(result), result.Error.Kind, nil, result)
	}
	return result, nil
}

func (r *run) result(counts wire.Closed) Result {
	result := Result{
		RunID: r.Run, Status: Status(r.ending.Status), Outputs: r.outputs, OutputsNote: r.outputsNote,
		ApprovedBy: r.approvedBy, Page: r.Page, Stopped: counts.Stopped, StoppedTargets: counts.FirstStopped,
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
