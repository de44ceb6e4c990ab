package store_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/pgtest"
	"github.com/rivet/rivet/internal/wire"
)

const (
	oneChanged     = "changed: 1, failed: 0, unchanged: 0 skipped: 0, noop: 0"
	nothingChanged = "changed: 0, failed: 0, unchanged: 1 skipped: 0, noop: 0"
)

func applied(summary string) record.Result {
	return record.Result{Status: wire.Success, Value: must(json.Marshal(map[string]string{"_output": summary}))}
}

func (f fixture) found(filter store.RunFilter) (ids []string) {
	for _, run := range must(f.Runs(f.t.Context(), filter)) {
		ids = append(ids, run.ID)
	}
	return ids
}

// past is a made-up history of some runs a minute, oldest first. Most are one user's applies that changed nothing.
type past struct {
	runs  []record.Run
	hosts [][]string
}

func (f fixture) fill(count, fleet, hostsEach int) (p past) {
	random, start := rand.New(rand.NewPCG(1, 1)), time.Now().Add(-time.Duration(count)*25*time.Second)
	for i := range count {
		run := record.Run{
			ID: fmt.Sprintf("%s-%08x-%d", f.config.Project, random.Uint32(), i), Command: wire.Apply, Status: wire.Completed,
			CreatedAt: start.Add(time.Duration(i) * 25 * time.Second), Origin: record.Origin{By: "ci@runner"},
		}
		if random.IntN(4) == 0 {
			run.Effect = record.Changed
		}
		if random.IntN(5) == 0 {
			run.Status = wire.Failed
		}
		if random.IntN(3) == 0 {
			run.Command, run.Origin.By = wire.RunTask, "alice@desk"
		}
		hosts, first := make([]string, hostsEach), random.IntN(fleet)
		for j := range hosts {
			hosts[j] = fmt.Sprint("h", (first+j)%fleet)
		}
		p.runs, p.hosts = append(p.runs, run), append(p.hosts, hosts)
	}
	require.NoError(f.t, f.Fill(f.t.Context(), p.runs, func(i int) []string { return p.hosts[i] }))
	return p
}

// scan is a search done the slow way.
func (p past) scan(filter store.RunFilter) (ids []string) {
	for i, run := range slices.Backward(p.runs) {
		if len(ids) < filter.Limit && !run.CreatedAt.Before(filter.Since) && (!filter.Changed || run.Effect != record.Unchanged) &&
			(filter.Statuses == nil || slices.Contains(filter.Statuses, run.Status)) &&
			(filter.Commands == nil || slices.Contains(filter.Commands, run.Command)) &&
			(filter.Users == nil || slices.Contains(filter.Users, run.Origin.By)) &&
			(filter.Hosts == nil || slices.ContainsFunc(p.hosts[i], func(name string) bool { return slices.Contains(filter.Hosts, name) })) {
			ids = append(ids, run.ID)
		}
	}
	return ids
}

func searching(f fixture) {
	t, ctx := f.t, f.t.Context()
	require.NoError(t, f.Tamper(ctx, `DELETE FROM runs WHERE id = $1`, f.run.ID))
	history := f.fill(300, 12, 2)
	assert.Len(t, must(f.Hosts(ctx)), 12)
	for mix := range 1 << 7 {
		filter := store.RunFilter{Limit: 7, Changed: mix&1 != 0}
		for bit, add := range []func(){
			func() { filter.Hosts = []string{"h2", "h3", "h9", "gone"} },
			func() { filter.Since = history.runs[270].CreatedAt.Add(-time.Second) },
			func() { filter.Statuses = []wire.RunStatus{wire.Failed, wire.Partial} },
			func() { filter.Commands = []wire.Command{wire.RunTask} },
			func() { filter.Users = []string{"alice@desk"} },
			func() { filter.Limit = 40 },
		} {
			if mix&(2<<bit) != 0 {
				add()
			}
		}
		require.Equal(t, history.scan(filter), f.found(filter), "%+v", filter)
	}

	must(f.CreateRun(ctx, record.Run{ID: "sudo", Root: "sudo", Origin: record.Origin{By: "Bob_1 as rivet@bastion"}}))
	for user, matches := range map[string]bool{
		"bob_1": true, "rivet": true, "rivet@bastion": true, "Bob_1 as rivet@bastion": true,
		"bob": false, "bob__": false, "%": false, "bastion": false, "rivet@desk": false,
	} {
		assert.Equal(t, matches, f.found(store.RunFilter{Users: []string{user}}) != nil, user)
	}
}

// indexing checks that a search finds the same in what an earlier release left as in what this one writes.
func indexing(f fixture) {
	t, ctx := f.t, f.t.Context()
	add := func(id, root string, spec wire.Spec, results ...record.Result) {
		must(f.CreateRun(ctx, record.Run{ID: id, Root: root, Command: spec.Command, Origin: record.Origin{By: "alice@desk"}}))
		must(f.AdoptRun(ctx, id, "execution", spec))
		require.NoError(t, f.FixTargets(ctx, id, entries("web", "db")[:len(results)]))
		for position, result := range results {
			require.NoError(t, f.SaveSteps(ctx, id, store.StepResult{Position: position, Step: spec.Command.FinalStep(), Result: result, Noop: spec.Noop}))
		}
		require.NoError(t, f.FinishRun(ctx, id, wire.Completed, len(results), record.Ending{}))
	}
	done := record.Result{Status: wire.Success}
	add("old-apply", "old-apply", wire.Spec{Command: wire.Apply}, applied(oneChanged), applied(nothingChanged))
	add("old-noop", "old-noop", wire.Spec{Command: wire.RunTask, Noop: true}, done, done)
	add("old-plan", "old-plan", wire.Spec{Command: wire.RunPlan})
	add("old-plan.1", "old-plan", wire.Spec{Command: wire.RunCommand}, record.Result{Status: wire.Skipped}, done)
	check := func() {
		assert.Equal(t, []string{"old-plan", "old-noop", "old-apply"}, f.found(store.RunFilter{Limit: 9, Hosts: []string{"web"}, Users: []string{"alice"}}))
		assert.Equal(t, []string{"old-plan", "old-apply"}, f.found(store.RunFilter{Limit: 9, Changed: true}))
		assert.Equal(t, []string{"old-apply"}, f.found(store.RunFilter{Limit: 9, Changed: true, Hosts: []string{"web"}}))
		assert.Equal(t, []string{"old-plan"}, f.found(store.RunFilter{Limit: 9, Changed: true, Hosts: []string{"db"}}))
		assert.Equal(t, record.MaybeChanged, must(f.Run(ctx, "old-plan")).Effect)
	}
	check()

	require.NoError(t, f.Tamper(ctx, `UPDATE runs SET indexed = FALSE, started_by = '', effect = 0 WHERE project = $1`, f.config.Project))
	require.NoError(t, f.Tamper(ctx, `DELETE FROM run_hosts WHERE project = $1`, f.config.Project))
	require.Equal(t, 4, must(f.CountUnindexed(ctx, time.Time{})))
	require.NoError(t, f.Index(ctx, time.Time{}))
	check()
	assert.Equal(t, 1, must(f.CountUnindexed(ctx, time.Time{})), "an open run may yet gain results")
}

// BenchmarkRuns searches 100,000 runs, of 29 days, each on 5 of 200 hosts.
func BenchmarkRuns(b *testing.B) {
	for database, config := range map[string]func(*testing.B) store.Config{
		"SQLite":     func(b *testing.B) store.Config { return store.Config{Dir: b.TempDir()} },
		"PostgreSQL": func(b *testing.B) store.Config { return store.Config{URL: pgtest.Start(b).URL} },
	} {
		b.Run(database, func(b *testing.B) {
			f := fixture{t: b, config: config(b)}
			f.config.Project, f.config.Key = "demo", key
			f.Store = f.open()
			benchmarkSearches(b, f)
		})
	}
}

func benchmarkSearches(b *testing.B, f fixture) {
	history, all := f.fill(100_000, 200, 5), must(f.Hosts(b.Context()))
	if f.config.URL != "" {
		require.NoError(b, f.Tamper(b.Context(), "ANALYZE")) // As autovacuum would have, long before.
	}
	for name, filter := range map[string]store.RunFilter{
		"latest":                {},
		"one host changed":      {Hosts: []string{"h2"}, Since: time.Now().AddDate(0, 0, -7), Changed: true},
		"every host and filter": {Hosts: all, Changed: true, Statuses: []wire.RunStatus{wire.Failed}, Users: []string{"alice@desk"}},
		"no such status":        {Hosts: all, Statuses: []wire.RunStatus{wire.Partial}},
		"no such user":          {Users: []string{"nobody"}},
	} {
		b.Run(name, func(b *testing.B) {
			filter.Limit = 20
			want := history.scan(filter)
			for b.Loop() {
				// As `run list` does.
				require.Zero(b, must(f.CountUnindexed(b.Context(), filter.Since)))
				require.Len(b, must(f.Hosts(b.Context())), len(all))
				require.Equal(b, want, f.found(filter))
			}
		})
	}
}
