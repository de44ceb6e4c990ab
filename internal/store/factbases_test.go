package store_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// collector makes facts of 20 KB that hardly compress.
func collector() func(uptime int) json.RawMessage {
	steady := must(io.ReadAll(io.LimitReader(rand.Reader, 10_000)))
	return func(uptime int) json.RawMessage {
		return fmt.Appendf(nil, `{"uptime":%d,"steady":"%x"}`, uptime, steady)
	}
}

func factsStep(position int, key store.FactKey, version string, values json.RawMessage) store.StepResult {
	return store.StepResult{
		Position: position, Step: wire.StepFacts, Result: record.Result{Status: wire.Success, Value: values},
		Facts: &store.Gathering{FactKey: key, At: time.Now(), Version: version, Facts: values},
	}
}

func bases(f fixture) {
	t, ctx, collect := f.t, f.t.Context(), collector()
	late := factsStep(3, webFacts(), "a", collect(3))
	reordered := factsStep(2, webFacts(), "a in another order", collect(2))
	steps := []store.StepResult{factsStep(0, webFacts(), "a", collect(0)), factsStep(1, webFacts(), "a", collect(1)), reordered, late}
	for i, step := range steps {
		step.Facts.At = time.Now().Add(time.Duration(i%3) * time.Second)
		step.Facts.IsLike = func(earlier json.RawMessage) bool { return string(earlier) == string(collect(1)) }
		require.NoError(t, f.SaveSteps(ctx, f.run.ID, step))
	}
	assert.Equal(t, collect(2), must(f.Facts(ctx, webFacts())).Values)
	versions := must(f.FactVersions(ctx, webFacts()))
	require.Len(t, versions, 1)
	assert.Equal(t, collect(0), must(f.FactsAt(ctx, webFacts(), versions[0])))

	used := must(f.Column(ctx, `SELECT DISTINCT base FROM steps WHERE run = 'bases' AND base <> ''`))
	require.Len(t, used, 1)
	require.NoError(t, f.ForgetFacts(ctx, webFacts().Inventory, []string{"web"}))
	for position := range steps {
		assert.Equal(t, collect(position), must(f.StepResult(ctx, f.run.ID, position, wire.StepFacts, 0)).Value, "a run keeps its results")
	}

	require.NoError(t, f.FinishRun(ctx, f.run.ID, wire.Completed, 0, record.Ending{}))
	must(f.Prune(ctx, store.Retention{ScheduledRuns: 1}))
	assert.NotContains(t, must(f.Column(ctx, `SELECT id FROM fact_bases`)), used[0])
}

func TestFactsAreStoredOnceAndARefreshAddsLittle(t *testing.T) {
	const targets = 100
	dir, collect := t.TempDir(), collector()
	sizeAfter := func(run string, uptime int) int64 {
		records := must(store.Open(t.Context(), store.Config{Dir: dir}))
		must(records.CreateRun(t.Context(), record.Run{ID: run, Root: run}))
		var steps []store.StepResult
		for n := range min(uptime, 1) * targets {
			steps = append(steps, factsStep(n, store.FactKey{Target: fmt.Sprint(n)}, "same", collect(uptime)))
		}
		require.NoError(t, records.SaveSteps(t.Context(), run, steps...))
		require.NoError(t, records.Close())
		return sizeOf(dir)
	}
	empty, first, second := sizeAfter("none", 0), sizeAfter("first", 1), sizeAfter("second", 2)
	assert.Less(t, (first-empty)/targets, int64(len(collect(1)))*5/4)
	assert.Less(t, (second-first)/targets, int64(1000))
}
