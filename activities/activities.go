// Package activities holds the steps of Rivet's workflows that touch the world.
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

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// heartbeatEvery leaves room for three beats in the workflows' heartbeat timeout.
const heartbeatEvery = 3 * time.Second

// Config is what the activities of one worker share.
type Config struct {
	Site   *site.Site
	Store  *store.Store
	Client client.Client
	Logger *slog.Logger
	// HomeQueue reaches this machine's workers only.
	HomeQueue        string
	SearchAttributes bool
	// ReconnectFor is how long the host of a started change may be out of reach.
	ReconnectFor time.Duration
}

// Activities serves one project.
type Activities struct {
	config   Config
	store    *store.Store
	pool     *transport.Pool
	journal  *journal.Runner
	sessions sessions
}

// Registry is what workers and test environments have in common.
type Registry interface {
	RegisterActivityWithOptions(definition any, options activity.RegisterOptions)
}

// New sets up the activities. Close them once their workers have stopped.
func New(config Config) *Activities {
	pool := transport.NewPool(transport.Config{
		Prompt: askThroughContext,
		Warn:   func(message string) { config.Logger.Warn(message) },
	})
	return &Activities{
		config: config, store: config.Store, pool: pool,
		journal:  &journal.Runner{Pool: pool, ReconnectFor: config.ReconnectFor},
		sessions: sessions{open: map[string]*session{}},
	}
}

// Close drops connections and compilers. Journalled processes keep running.
func (a *Activities) Close() {
	a.sessions.closeAll()
	a.pool.Close()
}

// Register adds every activity to a worker.
func (a *Activities) Register(registry Registry) {
	register := func(name wire.Activity, definition any) {
		registry.RegisterActivityWithOptions(definition, activity.RegisterOptions{Name: string(name)})
	}
	register(wire.OpenRun, a.openRun)
	register(wire.ListTargets, a.listTargets)
	register(wire.RequestCancel, a.requestCancel)
	register(wire.RecordFailure, a.recordFailure)
	register(wire.AskApproval, a.askApproval)
	register(wire.NoteAnswer, a.noteAnswer)
	register(wire.FinishRun, a.finishRun)

	itself := func(run string) string { return run }
	register(wire.ResolveTargets, inSession(a, itself, resolveTargets))
	register(wire.GetHooks, inSession(a, itself, getHooks))
	register(wire.CheckProvision, inSession(a, itself, checkProvision))
	register(wire.ResolveTerraform, inSession(a, itself, resolveTerraform))
	register(wire.BuildTarball, inSession(a, func(in wire.TarballRequest) string { return in.Run }, buildTarball))
	register(wire.AwaitTurn, inSession(a, func(in wire.Turn) string { return in.Run }, awaitTurn))

	for _, step := range []wire.Step{
		wire.StepInit, wire.StepPlan, wire.StepApply, wire.StepDestroy, wire.StepRefresh, wire.StepOutput,
	} {
		register(step.TerraformActivity(), inSession(a, func(in wire.TerraformCall) string { return in.Run }, runTerraform))
	}
	for step, take := range map[wire.Step]func(context.Context, *visit) error{
		wire.StepWait: waitForSSH, wire.StepInstall: runHook, wire.StepFacts: runFactsTask,
		wire.StepCompile: compileCatalog, wire.StepApply: applyCatalog,
		wire.StepCommand: runCommand, wire.StepScript: runScript, wire.StepTask: runTask,
		wire.StepUpload: uploadFile, wire.StepDownload: downloadFile,
	} {
		register(step.TargetActivity(), inSession(a, func(in wire.Assignment) string { return in.Run }, onTarget(take)))
	}
}

// errHandedOver fails an activity at once when its worker stops, so that another can take it
// without waiting for a heartbeat to be missed.
var errHandedOver = errors.New("the worker is stopping; another will carry on")

// inSession makes an activity that heartbeats, and has its run's session.
func inSession[In, Out any](a *Activities, runOf func(In) string, body func(context.Context, *session, In) (Out, error),
) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, input In) (output Out, err error) {
		ctx, end := context.WithCancelCause(ctx)
		defer end(nil)
		go heartbeat(ctx, end)

		s, err := a.session(ctx, runOf(input))
		if err != nil {
			return output, err
		}
		defer a.sessions.release(s)
		if output, err = body(withAsker(ctx, s), s, input); err != nil && ctx.Err() != nil {
			err = errors.New(context.Cause(ctx).Error()) // Temporal would take the context's own error for a cancel.
		}
		return output, err
	}
}

func heartbeat(ctx context.Context, end context.CancelCauseFunc) {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			activity.RecordHeartbeat(ctx)
		case <-activity.GetWorkerStopChannel(ctx):
			end(errHandedOver)
			return
		case <-ctx.Done():
			return
		}
	}
}
