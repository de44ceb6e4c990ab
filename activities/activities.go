// Package activities adapts Rivet's steps to Temporal: it registers them, keeps their heartbeats,
// and says which of their errors are worth a retry.
//
// Every activity is safe to run again. A failure of the user's input or of a target is returned as
// data; an error means that the worker or the store failed, and Temporal retries it. Only the
// programs in this module can set the activities up.
package activities

import (
	"context"
	"errors"
	"log/slog"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// MaxWindow is the most targets that a run has in flight, whatever its concurrency.
const MaxWindow = step.MaxWindow

// Config is what the activities of one worker share.
type Config struct {
	Site   *site.Site
	Store  *store.Store
	Client client.Client
	Logger *slog.Logger
	// History, if set, is what the store is checked against before a run ends.
	History reconcile.History
	// HomeQueue reaches this machine's workers only.
	HomeQueue        string
	SearchAttributes bool
	// ReconnectFor is how long the host of a started change may be out of reach.
	ReconnectFor time.Duration
}

// Activities serves one project.
type Activities struct {
	config Config
	store  *store.Store
	steps  *step.Runner
	scopes *scope.Scopes
}

// Registry is what workers and test environments have in common.
type Registry interface {
	RegisterActivityWithOptions(definition any, options activity.RegisterOptions)
}

// New sets up the activities. Close them once their workers have stopped.
func New(config Config) *Activities {
	pool := transport.NewPool(transport.Config{
		Prompt: scope.AskThroughContext,
		Warn:   scope.WarnThroughContext,
	})
	a := &Activities{config: config, store: config.Store, scopes: &scope.Scopes{Site: config.Site, Store: config.Store}}
	a.steps = &step.Runner{
		Store: config.Store, Pool: pool, Journal: &journal.Runner{Pool: pool, ReconnectFor: config.ReconnectFor},
		HomeQueue: config.HomeQueue, HasEnded: a.hasEnded, Count: countStep,
	}
	return a
}

// Close drops connections and compilers. Journalled processes keep running.
func (a *Activities) Close() {
	a.scopes.Close()
	a.steps.Pool.Close()
}

// Register adds every activity to a worker.
func (a *Activities) Register(registry Registry) {
	register := func(name wire.Activity, definition any) {
		registry.RegisterActivityWithOptions(definition, activity.RegisterOptions{Name: string(name)})
	}
	register(wire.OpenRun, classified(a, a.openRun))
	register(wire.ListTargets, classified(a, a.listTargets))
	register(wire.RequestCancel, classified(a, a.requestCancel))
	register(wire.AskApproval, classified(a, a.askApproval))
	register(wire.NoteAnswer, classified(a, a.noteAnswer))
	register(wire.FinishRun, classified(a, a.finishRun))

	itself := func(run string) string { return run }
	register(wire.ResolveTargets, inScope(a, itself, a.steps.ResolveTargets))
	register(wire.GetHooks, inScope(a, itself, a.steps.GetHooks))
	register(wire.CheckProvision, inScope(a, itself, a.steps.CheckProvision))
	register(wire.ResolveTerraform, inScope(a, itself, a.steps.ResolveTerraform))
	register(wire.BuildTarball, inScope(a, func(in wire.TarballRequest) string { return in.Run }, a.steps.BuildTarball))
	register(wire.AwaitTurn, inScope(a, func(in wire.Turn) string { return in.Run }, a.steps.AwaitTurn))
	register(wire.AwaitParts, inScope(a, func(in wire.Awaited) string { return in.Run }, a.awaitParts))
	plans := &plan.Runner{Steps: a.steps, Limits: plan.DefaultLimits()}
	advance := inScope(a, func(in wire.Advance) string { return in.Run }, a.afterClosingParts(plans.Advance))
	register(wire.AdvancePlan, advance)
	takeSmall := inScope(a, func(in wire.SmallPart) string { return in.Run }, a.takeSmallPart)
	register(wire.TakeSmallPart, a.withNextTurn(a.unlessForgotten(takeSmall), advance))
	register(wire.RecordFailure, inScope(a, func(in wire.Mishap) string { return in.Run }, a.steps.Fail))

	for _, taken := range wire.TerraformSteps() {
		register(taken.TerraformActivity(), inScope(a, func(in wire.TerraformCall) string { return in.Run }, a.steps.Terraform))
	}
	for _, taken := range wire.TargetSteps() {
		register(taken.TargetActivity(), inScope(a, func(in wire.Assignment) string { return in.Run }, a.steps.Take))
	}
}

// hasEnded notices a run that was terminated, and so was never closed.
func (a *Activities) hasEnded(ctx context.Context, run record.Run) bool {
	described, err := a.config.Client.DescribeWorkflowExecution(ctx, run.WorkflowID, run.Execution)
	if err != nil {
		return errors.As(err, new(*serviceerror.NotFound))
	}
	return !isRunning(described)
}

func isRunning(described *workflowservice.DescribeWorkflowExecutionResponse) bool {
	return described.GetWorkflowExecutionInfo().GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
}

func countStep(ctx context.Context, taken wire.Step, outcome string) {
	activity.GetMetricsHandler(ctx).WithTags(map[string]string{"step": string(taken), "status": outcome}).
		Counter("rivet_steps").Inc(1)
}
