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

	"github.com/rivet/rivet/internal/journal"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/transport"
	"github.com/rivet/rivet/internal/work"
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
	register := func(name work.Activity, definition any) {
		registry.RegisterActivityWithOptions(definition, activity.RegisterOptions{Name: string(name)})
	}
	register(work.OpenRun, a.openRun)
	register(work.ListTargets, a.listTargets)
	register(work.RequestCancel, a.requestCancel)
	register(work.RecordFailure, a.recordFailure)
	register(work.AskApproval, a.askApproval)
	register(work.NoteAnswer, a.noteAnswer)
	register(work.FinishRun, a.finishRun)

	itself := func(run string) string { return run }
	register(work.ResolveTargets, inSession(a, itself, resolveTargets))
	register(work.GetHooks, inSession(a, itself, getHooks))
	register(work.CheckProvision, inSession(a, itself, checkProvision))
	register(work.ResolveTerraform, inSession(a, itself, resolveTerraform))
	register(work.BuildTarball, inSession(a, func(in work.TarballRequest) string { return in.Run }, buildTarball))
	register(work.AwaitTurn, inSession(a, func(in work.Turn) string { return in.Run }, awaitTurn))

	for _, step := range []work.Step{
		work.StepInit, work.StepPlan, work.StepApply, work.StepDestroy, work.StepRefresh, work.StepOutput,
	} {
		register(step.TerraformActivity(), inSession(a, func(in work.TerraformCall) string { return in.Run }, runTerraform))
	}
	for step, take := range map[work.Step]func(context.Context, *visit) error{
		work.StepWait: waitForSSH, work.StepInstall: runHook, work.StepFacts: runFactsTask,
		work.StepCompile: compileCatalog, work.StepApply: applyCatalog,
		work.StepCommand: runCommand, work.StepScript: runScript, work.StepTask: runTask,
		work.StepUpload: uploadFile, work.StepDownload: downloadFile,
	} {
		register(step.TargetActivity(), inSession(a, func(in work.Assignment) string { return in.Run }, onTarget(take)))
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
