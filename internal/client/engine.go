package client

import (
	"context"
	"encoding/json"

	sdk "go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/workers"
)

// Workflows is what runs need of Temporal. The methods of engine.Engine say what each does.
type Workflows interface {
	Start(ctx context.Context, launch engine.Launch) (execution string, err error)
	Describe(ctx context.Context, ref engine.Ref) (engine.Execution, error)
	Await(ctx context.Context, ref engine.Ref, result any) error
	Cancel(ctx context.Context, ref engine.Ref) error
	Terminate(ctx context.Context, ref engine.Ref, reason string) error
	TerminateParts(ctx context.Context, root engine.Ref, reason string) error
	Signal(ctx context.Context, ref engine.Ref, name string, payload any) error
	Input(ctx context.Context, ref engine.Ref) (json.RawMessage, error)
	Calls(ctx context.Context, ref engine.Ref, settled map[string]bool) ([]engine.Call, error)
}

// Engine is a connection to Temporal, or a test's stand-in for one.
type Engine interface {
	Workflows
	Schedules() sdk.ScheduleClient
	Serve(ctx context.Context, config workers.Config) (Worker, error)
	HasWorker(ctx context.Context, queue string) (bool, error)

	Identity() record.Temporal
	UILink(workflowID string) string
	Ping(ctx context.Context) error
	Revive(ctx context.Context) bool
	Close()
}

// Worker is a running workers.Set.
type Worker interface {
	Queues() []string
	Failed() <-chan error
	Stop()
	Abandon()
}

// Dialer reaches the Temporal that the options name.
type Dialer func(ctx context.Context, options engine.Options) (Engine, error)

// Dial is the Dialer for a real Temporal. It starts the local server if need be.
func Dial(ctx context.Context, options engine.Options) (Engine, error) {
	connected, err := engine.Connect(ctx, options)
	if err != nil {
		return nil, err
	}
	return connection{connected}, nil
}

type connection struct{ *engine.Engine }

func (c connection) Serve(ctx context.Context, config workers.Config) (Worker, error) {
	serving, err := workers.Start(ctx, c.Engine, config)
	if err != nil {
		return nil, err
	}
	return serving, nil
}

func refOf(run record.Run) engine.Ref {
	return engine.Ref{WorkflowID: run.WorkflowID, Execution: run.Execution, Continues: run.Command.Branches()}
}
