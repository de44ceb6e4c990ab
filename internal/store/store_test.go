package store_test

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/pgtest"
	"github.com/rivet/rivet/internal/wire"
)

const key = "a key of sufficient length"

func TestSQLite(t *testing.T)     { contract(t, store.Config{Dir: t.TempDir(), Key: key}) }
func TestPostgreSQL(t *testing.T) { contract(t, store.Config{URL: pgtest.Start(t).URL, Key: key}) }

// fixture is one project in the database, with a run.
type fixture struct {
	*store.Store
	t      testing.TB
	config store.Config
	run    record.Run
}

// contract is what both databases must do.
func contract(t *testing.T, config store.Config) {
	t.Run("use", func(t *testing.T) { use(t, config) })
	t.Run("rotation", func(t *testing.T) { rotation(t, config) })
}

func use(t *testing.T, config store.Config) {
	for name, check := range map[string]func(fixture){
		"runs": runs, "steps": steps, "inheritance": inheritance, "claims": claims, "events": events,
		"output": output, "blobs": blobs, "turns": turns, "facts": facts, "pruning": pruning, "sharing": sharing, "keys": keys,
		"outcomes": outcomes, "notices": notices, "deliveries": deliveries,
		"searching": searching, "indexing": indexing, "outdating": outdating, "forgetting": forgetting, "bases": bases,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel() // They also race to create the schema.
			f := fixture{t: t, config: config}
			f.config.Project = name
			f.Store = f.open()
			f.run = f.newRun(name, "")
			check(f)
		})
	}
}

func (f fixture) open() *store.Store {
	opened, err := store.Open(f.t.Context(), f.config)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { assert.NoError(f.t, opened.Close()) })
	return opened
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f fixture) newRun(id, schedule string) record.Run {
	return must(f.CreateRun(f.t.Context(), record.Run{ID: id, Root: id, WorkflowID: id, Command: wire.Apply, Schedule: schedule}))
}

func entries(names ...string) (list []record.Entry) {
	for i, name := range names {
		list = append(list, record.Entry{Member: wire.Member{Position: i, Name: name}, Target: &target.Target{Name: name}, Proxy: record.NoProxy})
	}
	return list
}

func (f fixture) save(position int, step wire.Step, status wire.Status) {
	result := record.Result{Status: status}
	if status == wire.Failure {
		result.Error = fault.New(fault.Task, "no")
	}
	require.NoError(f.t, f.SaveSteps(f.t.Context(), f.run.ID, store.StepResult{Position: position, Step: step, Result: result}))
}

func (f fixture) pending(run string, step wire.Step) (names []string) {
	for _, member := range must(f.Pending(f.t.Context(), wire.Span{Stage: wire.Stage{Run: run, Step: step}, To: 100})) {
		names = append(names, member.Name)
	}
	return names
}

func runs(f fixture) {
	t, ctx := f.t, f.t.Context()
	assert.True(t, must(f.AdoptRun(ctx, f.run.ID, "first", wire.Spec{Object: "site.pp"})))
	assert.True(t, must(f.AdoptRun(ctx, f.run.ID, "first", wire.Spec{Object: "site.pp"})))
	assert.False(t, must(f.AdoptRun(ctx, f.run.ID, "second", wire.Spec{})))
	assert.Equal(t, "site.pp", must(f.Spec(ctx, f.run.ID)).Object)

	require.NoError(t, f.Ask(ctx, f.run, record.Question{ID: "1", Review: &record.Review{Plan: wire.TerraformPlanBrief{Add: 2}}}))
	assert.Equal(t, wire.Waiting, must(f.Run(ctx, f.run.ID)).Status)
	newer := f.newRun("newer", "")
	require.NoError(t, f.FinishRun(ctx, newer.ID, wire.Partial, 3, record.Ending{}))
	require.NoError(t, f.FinishRun(ctx, newer.ID, wire.Failed, 0, record.Ending{}))

	listed := must(f.Runs(ctx, store.RunFilter{Limit: 1}))
	require.Len(t, listed, 2, "an open run is listed whatever the limit")
	assert.Equal(t, wire.Partial, listed[0].Status, "the first ending stands")
	assert.Equal(t, 2, listed[1].Review.Plan.Add)
	_, err := f.Run(ctx, "'; DROP TABLE runs; --")
	assert.ErrorIs(t, err, store.ErrNotFound)
}

func steps(f fixture) {
	t, ctx := f.t, f.t.Context()
	all := entries("done", "failed", "untried", "proxy")
	all[3].ProxyOnly = true
	require.NoError(t, f.FixTargets(ctx, f.run.ID, all))
	require.NoError(t, f.FixTargets(ctx, f.run.ID, entries("late")), "a repeat changes nothing")
	f.save(0, wire.StepHook, wire.Success)
	f.save(3, wire.StepHook, wire.Success)
	assert.Equal(t, []string{"done", "proxy"}, f.pending(f.run.ID, wire.StepInstall))

	f.save(0, wire.StepInstall, wire.Success)
	f.save(1, wire.StepFacts, wire.Failure)
	f.save(1, wire.StepFacts, wire.Success)
	assert.Equal(t, []string{"done", "untried"}, f.pending(f.run.ID, wire.StepApply))
	f.save(0, wire.StepApply, wire.Success)
	assert.Equal(t, []record.Item{
		{Position: 0, Target: "done", Status: wire.Success, Step: wire.StepApply, Completed: []wire.Step{wire.StepInstall, wire.StepApply}},
		{Position: 1, Target: "failed", Status: wire.Failure, Step: wire.StepFacts, Completed: []wire.Step{}},
		{Position: 2, Target: "untried", Status: wire.Skipped, Completed: []wire.Step{}},
	}, must(f.Items(ctx, f.run)))

	require.NoError(t, f.SaveSteps(ctx, f.run.ID, store.StepResult{Position: 1, Step: wire.StepFacts, Try: 1, Result: record.Result{Status: wire.Success}}))
	assert.Equal(t, wire.Success, must(f.StepResult(ctx, f.run.ID, 1, wire.StepFacts, 1)).Status, "a later try replaces an earlier")

	late := store.StepResult{Position: 1, Step: wire.StepFacts, Try: 1, Result: record.Result{Status: wire.Skipped}}
	assert.Equal(t, wire.Success, must(f.SaveStep(ctx, f.run.ID, late)).Status, "within a try, the first result stands")
	late.Try++
	assert.Equal(t, wire.Skipped, must(f.SaveStep(ctx, f.run.ID, late)).Status)
}

func inheritance(f fixture) {
	t, ctx := f.t, f.t.Context()
	require.NoError(t, f.FixTargets(ctx, f.run.ID, entries("other", "web")))
	f.save(1, wire.StepInstall, wire.Success)
	f.save(1, wire.StepFacts, wire.Failure)
	for id, withFailures := range map[string]bool{"retry": false, "sequel": true} {
		next, heirs := f.newRun(id, ""), entries("web")
		heirs[0].Inherits = &record.Inheritance{Run: f.run.ID, Position: 1, Everything: withFailures}
		require.NoError(t, f.FixTargets(ctx, id, heirs))
		assert.Equal(t, []wire.Step{wire.StepInstall}, must(f.Items(ctx, next))[0].Completed)
		assert.Equal(t, withFailures, len(f.pending(id, wire.StepFacts)) == 0)
	}
}

func claims(f fixture) {
	t, ctx := f.t, f.t.Context()
	winners := make([]string, 8)
	var racing sync.WaitGroup
	for i := range winners {
		ledger := store.Ledger{Store: f.open(), Run: f.run.ID, Step: wire.StepApply}
		racing.Go(func() { winners[i] = must(ledger.Confirm(ctx, fmt.Sprint("token ", i))).Token })
	}
	racing.Wait()
	for _, winner := range winners {
		assert.Equal(t, winners[0], winner)
	}
	assert.Len(t, must(f.InFlight(ctx, f.run.ID)), 1)
	f.save(0, wire.StepApply, wire.Success)
	assert.Empty(t, must(f.InFlight(ctx, f.run.ID)))
}

func events(f fixture) {
	t, ctx := f.t, f.t.Context()
	const writers, each = 3, 100
	var writing sync.WaitGroup
	for writer := range writers {
		own := f.open()
		writing.Go(func() {
			for count := range each {
				if own.Emit(record.Event{Run: f.run.ID, Target: fmt.Sprint(writer), Count: count}); count%7 == 0 {
					assert.NoError(t, own.Flush(ctx))
				}
			}
			assert.NoError(t, own.Flush(ctx))
		})
	}
	// A follower that reads while they write sees each event once, in its writer's order.
	next, last := map[string]int{}, int64(0)
	for last < writers*each && !t.Failed() {
		last = must(f.Events(ctx, f.run.ID, last, func(event record.Event) {
			assert.Equal(t, next[event.Target], event.Count)
			next[event.Target]++
		}))
		time.Sleep(10 * time.Millisecond)
	}
	writing.Wait()
}

func blobs(f fixture) {
	t, ctx := f.t, f.t.Context()
	for _, size := range []int{0, 1, 1 << 20, 2<<20 + 5} {
		content := make([]byte, size)
		_, _ = rand.Read(content)
		require.NoError(t, f.PutStream(ctx, store.OfRun(f.run.ID), "file", bytes.NewReader(content)))
		assert.True(t, bytes.Equal(content, must(io.ReadAll(f.OpenStream(ctx, store.OfRun(f.run.ID), "file")))), size)
	}
	require.NoError(t, f.PutBlob(ctx, store.Scratch(f.run.ID), "plan", []byte("x")))
	require.NoError(t, f.FinishRun(ctx, f.run.ID, wire.Completed, 0, record.Ending{}))
	_, err := f.Blob(ctx, store.Scratch(f.run.ID), "plan")
	assert.ErrorIs(t, err, store.ErrNotFound)
}

func turns(f fixture) {
	t, ctx := f.t, f.t.Context()
	second, third := f.newRun("second", ""), f.newRun("third", "")
	for _, run := range []record.Run{f.run, second, third, second} {
		assert.Equal(t, f.run.ID, must(f.JoinQueue(ctx, "state", run.ID)))
	}
	assert.Equal(t, "apart", must(f.JoinQueue(ctx, "other state", f.newRun("apart", "").ID)))
	require.NoError(t, f.FinishRun(ctx, f.run.ID, wire.Completed, 0, record.Ending{}))
	assert.Equal(t, second.ID, must(f.JoinQueue(ctx, "state", third.ID)))
	require.NoError(t, f.LeaveQueue(ctx, second.ID))
	assert.Equal(t, third.ID, must(f.JoinQueue(ctx, "state", second.ID)))
}

func webFacts() store.FactKey { return store.FactKey{Inventory: "inventory.yaml", Target: "web"} }

// gather records a collection from some days ago. An empty version is a failure.
func (f fixture) gather(daysAgo int, version, values string) {
	g := &store.Gathering{FactKey: webFacts(), At: time.Now().AddDate(0, 0, -daysAgo), Version: version, Facts: json.RawMessage(values)}
	if version == "" {
		g.Error = fault.New(fault.Connect, "down")
	}
	require.NoError(f.t, f.SaveSteps(f.t.Context(), f.run.ID,
		store.StepResult{Position: daysAgo, Step: wire.StepFacts, Result: record.Result{Status: wire.Success}, Facts: g}))
}

func facts(f fixture) {
	t, ctx := f.t, f.t.Context()
	f.gather(9, "a", `{"n":1,"up":1}`)
	f.gather(7, "a", `{"n":1,"up":2}`)
	f.gather(8, "slow", `{"n":0}`)
	f.gather(5, "", "")
	known := must(f.Facts(ctx, webFacts()))
	assert.JSONEq(t, `{"n":1,"up":2}`, string(known.Values), "neither an older run nor a failure replaces good facts")
	assert.Equal(t, "down", known.Error.Msg)
	assert.Len(t, must(f.FactVersions(ctx, webFacts())), 1, "volatile facts make no history")

	f.gather(3, "b", `{"n":2}`)
	assert.Nil(t, must(f.Facts(ctx, webFacts())).Error)
	versions := must(f.FactVersions(ctx, webFacts()))
	require.Len(t, versions, 2)
	assert.JSONEq(t, `{"n":1,"up":1}`, string(must(f.FactsAt(ctx, webFacts(), versions[0]))))
	assert.Nil(t, must(f.Facts(ctx, store.FactKey{Inventory: "other.yaml", Target: "web"})).Values)
}

func outdating(f fixture) {
	t, ctx := f.t, f.t.Context()
	apply := func(id, summary string) {
		require.NoError(t, f.FixTargets(ctx, f.newRun(id, "").ID, entries("web")))
		require.NoError(t, f.SaveSteps(ctx, id, store.StepResult{Step: wire.StepApply, Inventory: webFacts().Inventory, Result: applied(summary)}))
	}
	f.gather(1, "a", `{}`)
	apply("idle", nothingChanged)
	assert.Nil(t, must(f.Facts(ctx, webFacts())).BeforeApply)
	assert.Len(t, must(f.FactAges(ctx, webFacts().Inventory)), 1)

	apply("busy", oneChanged)
	assert.Equal(t, "busy", must(f.Facts(ctx, webFacts())).BeforeApply.Run)
	assert.Empty(t, must(f.FactAges(ctx, webFacts().Inventory)), "--max-age must not skip it")

	f.gather(0, "a", `{}`)
	assert.Nil(t, must(f.Facts(ctx, webFacts())).BeforeApply)
}

func forgetting(f fixture) {
	t, ctx, inventory := f.t, f.t.Context(), webFacts().Inventory
	f.gather(3, "", "")
	assert.Empty(t, must(f.FactTargets(ctx, inventory, false)))
	assert.Equal(t, []string{"web"}, must(f.FactTargets(ctx, inventory, true)))
	f.gather(2, "a", `{}`)
	require.NoError(t, f.ForgetFacts(ctx, "other.yaml", []string{"web"}))
	require.NoError(t, f.ForgetFacts(ctx, inventory, []string{"db"}))
	assert.Len(t, must(f.FactVersions(ctx, webFacts())), 1)

	require.NoError(t, f.ForgetFacts(ctx, inventory, []string{"web"}))
	assert.Equal(t, store.Facts{Target: "web"}, must(f.Facts(ctx, webFacts())))
	assert.Empty(t, must(f.FactVersions(ctx, webFacts())))
}

func pruning(f fixture) {
	t, ctx := f.t, f.t.Context()
	for _, daysAgo := range []int{50, 40, 10} {
		f.gather(daysAgo, fmt.Sprint(daysAgo), fmt.Sprintf(`{"n":%d}`, daysAgo))
	}
	for _, id := range []string{"tick1", "tick2", "tick3"} {
		require.NoError(t, f.FinishRun(ctx, f.newRun(id, "hourly").ID, wire.Completed, 0, record.Ending{}))
	}
	require.NoError(t, f.PutBlob(ctx, store.OfRun("tick1"), "file", nil))

	goes, versions, err := f.Prunable(ctx, store.Retention{Age: 30 * 24 * time.Hour, ScheduledRuns: 2})
	require.NoError(t, err)
	assert.Equal(t, []string{"tick1"}, goes)
	assert.Equal(t, 1, versions)
	assert.Equal(t, store.Pruned{Runs: 1, FactVersions: 1}, must(f.Prune(ctx, store.Retention{Age: 30 * 24 * time.Hour, ScheduledRuns: 2})))
	_, err = f.Blob(ctx, store.OfRun("tick1"), "file")
	require.ErrorIs(t, err, store.ErrNotFound)

	assert.Equal(t, store.Pruned{Runs: 2, FactVersions: 1}, must(f.Prune(ctx, store.Retention{ScheduledRuns: 2})))
	assert.JSONEq(t, `{"n":10}`, string(must(f.Facts(ctx, webFacts())).Values))
	assert.Equal(t, wire.Running, must(f.Run(ctx, f.run.ID)).Status)
}

func keys(f fixture) {
	f.config.Key = key + "\n"
	f.open()
	f.config.Key = "another key, just as long"
	_, err := store.Open(f.t.Context(), f.config)
	assert.ErrorContains(f.t, err, "different key")
}

func TestTheFilesHoldNothingInClear(t *testing.T) {
	dir, secret := t.TempDir(), rand.Text()
	records := must(store.Open(t.Context(), store.Config{Dir: dir}))
	require.NoError(t, records.PutRequest(t.Context(), "findable", "", record.Request{InventoryText: secret}))
	require.NoError(t, records.Close())
	content := string(must(os.ReadFile(filepath.Join(dir, "store.db"))))
	assert.True(t, strings.Contains(content, "findable"))
	assert.False(t, strings.Contains(content, secret))

	require.NoError(t, os.Remove(filepath.Join(dir, "store.key")))
	_, err := store.Open(t.Context(), store.Config{Dir: dir})
	assert.ErrorContains(t, err, "store.key, is missing")
}

func TestANewerFormatIsRefused(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	require.NoError(t, must(store.Open(t.Context(), config)).Close())
	db := must(sql.Open("sqlite", filepath.Join(config.Dir, "store.db")))
	must(db.Exec(`INSERT INTO rivet_schema (version_id, is_applied) VALUES (99, TRUE)`))
	require.NoError(t, db.Close())
	_, err := store.Open(t.Context(), config)
	assert.ErrorContains(t, err, "newer Rivet")
}
