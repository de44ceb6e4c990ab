package scope_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func open(t *testing.T, r *rig.Rig, run record.Run) {
	t.Helper()
	_, err := r.Store.CreateRun(t.Context(), run)
	require.NoError(t, err)
	_, err = r.Store.AdoptRun(t.Context(), run.ID, "execution", wire.Spec{Command: run.Command})
	require.NoError(t, err)
}

// onNewWorker loads a run as a worker does that takes it over.
func onNewWorker(t *testing.T, r *rig.Rig, run string) *scope.Part {
	t.Helper()
	scopes := &scope.Scopes{Site: r.Site, Store: r.Store}
	t.Cleanup(scopes.Close)
	part, _, err := scopes.Acquire(t.Context(), run)
	require.NoError(t, err)
	return part
}

func TestEveryWorkerSeesTheProjectAsTheRootFirstDid(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	seen := func(run string) []any {
		root := onNewWorker(t, r, run).Root
		content, err := root.Content()
		require.NoError(t, err)
		module, _ := content.Modules.Get("demo")
		task, err := os.ReadFile(module.Dir + "/tasks/t.sh")
		require.NoError(t, err)
		hosts, err := root.Inventory(t.Context())
		require.NoError(t, err)
		_, err = hosts.Select([]string{"a"})
		require.NoError(t, err)
		a, err := hosts.Target(t.Context(), "a")
		require.NoError(t, err)
		return []any{string(task), content.Project.Tasks[0], a.Vars["written"], a.Vars["answered"]}
	}
	edit := func(version string) {
		r.Write("tasks/t.sh", version)
		r.Write("bolt-project.yaml", "name: demo\ntasks: ["+version+"]")
		r.Write("value.yaml", version)
		r.Write("inventory.yaml", "vars: {written: "+version+", answered: {_plugin: yaml, filepath: value.yaml}}")
	}
	for _, id := range []string{"early", "late"} {
		open(t, r, record.Run{ID: id, Root: id, Command: wire.RunPlan})
	}
	open(t, r, record.Run{ID: "early.1", Root: "early", Command: wire.RunTask})

	edit("first")
	assert.Equal(t, []any{"first", "first", "first", "first"}, seen("early"))
	edit("second")
	assert.Equal(t, []any{"first", "first", "first", "first"}, seen("early.1"))
	assert.Equal(t, []any{"second", "second", "second", "second"}, seen("late"))
}

func TestPartsOnSeveralWorkersShareOneWindow(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t, nil), t.Context()
	open(t, r, record.Run{ID: "root", Root: "root", Command: wire.RunPlan})
	for _, id := range []string{"root.1", "root.2"} {
		open(t, r, record.Run{ID: id, Root: "root", Command: wire.RunCommand})
	}
	one, two := onNewWorker(t, r, "root.1"), onNewWorker(t, r, "root.2")
	require.NoError(t, one.TakeSlot(ctx, commandAt(0), 2, false))
	require.NoError(t, two.TakeSlot(ctx, commandAt(0), 2, false))

	briefly, stop := context.WithTimeout(ctx, 50*time.Millisecond)
	defer stop()
	require.ErrorIs(t, two.TakeSlot(briefly, commandAt(1), 2, false), context.DeadlineExceeded)
	require.NoError(t, onNewWorker(t, r, "root.1").TakeSlot(ctx, commandAt(0), 2, true), "a step keeps its place when its worker dies")

	require.NoError(t, r.Store.SaveSteps(ctx, "root.1", store.StepResult{Step: wire.StepCommand, FreesSlot: true}))
	require.NoError(t, two.TakeSlot(ctx, commandAt(1), 2, false))
}

func commandAt(position int) store.StepKey {
	return store.StepKey{Position: position, Step: wire.StepCommand}
}

func TestAnAttemptThatWakesLateTakesNoPlace(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t, nil), t.Context()
	open(t, r, record.Run{ID: "root", Root: "root", Command: wire.RunPlan})
	open(t, r, record.Run{ID: "root.1", Root: "root", Command: wire.RunCommand})
	late := onNewWorker(t, r, "root.1")

	require.NoError(t, r.Store.SaveSteps(ctx, "root.1", store.StepResult{Step: wire.StepCommand}))
	require.ErrorIs(t, late.TakeSlot(ctx, commandAt(0), 1, false), store.ErrSettled)
	require.NoError(t, late.TakeSlot(ctx, commandAt(1), 1, false))

	require.NoError(t, r.Store.FinishRun(ctx, "root.1", wire.Failed, 3, record.Ending{}))
	require.ErrorIs(t, late.TakeSlot(ctx, commandAt(2), 1, false), store.ErrSettled)
}
