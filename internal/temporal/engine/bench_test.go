package engine_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// BenchmarkCommand times the engine's part in a command: connect, start a worker on a new
// queue, run three activities, and leave.
func BenchmarkCommand(b *testing.B) {
	command := func(b *testing.B, stateDir string) {
		e, err := engine.Connect(b.Context(), engine.Options{StateDir: stateDir})
		require.NoError(b, err)
		defer e.Close()
		queue := rand.Text()
		defer serve(b, e, queue).Stop()
		runSteps(b, e, queue)
	}
	stop := func(b *testing.B, stateDir string) {
		b.StopTimer()
		defer b.StartTimer()
		_, err := localserver.Stop(b.Context(), stateDir)
		require.NoError(b, err)
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			dir := b.TempDir()
			command(b, dir)
			stop(b, dir)
		}
	})
	dir := newStateDir(b)
	b.Run("cold", func(b *testing.B) {
		command(b, dir)
		for b.Loop() {
			stop(b, dir)
			command(b, dir)
		}
	})
	b.Run("warm", func(b *testing.B) {
		command(b, dir)
		for b.Loop() {
			command(b, dir)
		}
	})
}

func hundredAtOnce(ctx workflow.Context) error {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	futures := make([]workflow.Future, 100)
	for i := range futures {
		futures[i] = workflow.ExecuteActivity(ctx, "nothing")
	}
	for _, future := range futures {
		if err := future.Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkFanOut times the local server's share of a hundred activities.
func BenchmarkFanOut(b *testing.B) {
	e := connect(b, engine.Options{StateDir: newStateDir(b)})
	w := worker.New(e.Client, "q", worker.Options{})
	w.RegisterWorkflow(hundredAtOnce)
	w.RegisterActivityWithOptions(func() error { return nil }, activity.RegisterOptions{Name: "nothing"})
	require.NoError(b, w.Start())
	defer w.Stop()
	for b.Loop() {
		run, err := e.Client.ExecuteWorkflow(b.Context(), client.StartWorkflowOptions{TaskQueue: "q"}, hundredAtOnce)
		require.NoError(b, err)
		require.NoError(b, run.Get(b.Context(), nil))
	}
}
