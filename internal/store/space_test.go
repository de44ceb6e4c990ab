package store_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

func sizeOf(dir string) (size int64) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "store.db*"))) {
		size += must(os.Stat(path)).Size()
	}
	return size
}

// heavyFleet has a key and 100 KB of vars in its groups, and targets that each add to it.
func heavyFleet(t testing.TB, count int) (*inventory.Inventory, []record.Entry) {
	var text strings.Builder
	fmt.Fprintf(&text, "config: {ssh: {private-key: {key-data: %x}}}\n", must(io.ReadAll(io.LimitReader(rand.Reader, 8000))))
	text.WriteString("facts: {rack: {row: 1}}\ngroups:\n- name: web\n  vars:\n")
	for n := range 1000 {
		fmt.Fprintf(&text, "    key%d: %s\n", n, rand.Text()+rand.Text()+rand.Text()+rand.Text())
	}
	text.WriteString("  targets:\n")
	for n := range count {
		fmt.Fprintf(&text, "  - {name: h%d, vars: {key0: %[1]d}, facts: {rack: {unit: %[1]d}}}\n", n)
	}
	hosts := must(inventory.Load(t.Context(), inventory.Source{Project: &project.Project{}, Text: text.String()}))
	entries := make([]record.Entry, count)
	for n := range entries {
		name := fmt.Sprint("h", n)
		entries[n] = record.Entry{Member: wire.Member{Position: n, Name: name}, Target: must(hosts.Layered(t.Context(), name))}
	}
	return hosts, entries
}

func sharing(f fixture) {
	t, ctx := f.t, f.t.Context()
	hosts, entries := heavyFleet(t, 3)
	require.NoError(t, f.FixTargets(ctx, f.run.ID, entries))
	read := must(f.Entries(ctx, f.run.ID))
	assert.Same(t, read[0].Target.Inherited.Subgroups[0].Data, read[2].Target.Inherited.Subgroups[0].Data)

	// A retry takes its targets from a run that may be pruned before it is.
	retry := f.newRun("sharing-retry", "")
	require.NoError(t, f.FixTargets(ctx, retry.ID, read))
	require.NoError(t, f.FinishRun(ctx, f.run.ID, wire.Completed, 0, record.Ending{}))
	require.Equal(t, 1, must(f.Prune(ctx, store.Retention{ScheduledRuns: 1})).Runs)
	assert.Equal(t, must(hosts.Target(ctx, "h2")), must(f.Entry(ctx, retry.ID, 2)).Target)
}

func storeHeavyFleet(t testing.TB, count int) (stored int64) {
	dir := t.TempDir()
	records := must(store.Open(t.Context(), store.Config{Dir: dir}))
	must(records.CreateRun(t.Context(), record.Run{ID: "r", Root: "r"}))
	_, entries := heavyFleet(t, count)
	require.NoError(t, records.FixTargets(t.Context(), "r", entries))
	require.Len(t, must(records.Entries(t.Context(), "r")), count)
	require.NoError(t, records.Close())
	return sizeOf(dir)
}

func TestAGroupsDataIsStoredOnce(t *testing.T) {
	assert.Less(t, storeHeavyFleet(t, 100), int64(1<<20))
}

func BenchmarkAHeavyGroupOf10000(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		b.ReportMetric(float64(storeHeavyFleet(b, 10_000))/1e6, "MB-stored")
	}
}

const bulk = 6 << 20

// bulky is a store with a finished run that holds bulk, and an open one.
func bulky(t *testing.T, withAutoVacuum bool) fixture {
	f := fixture{t: t, config: store.Config{Dir: t.TempDir(), Key: key}}
	if !withAutoVacuum {
		db := must(sql.Open("sqlite", filepath.Join(f.config.Dir, "store.db")))
		must(db.Exec(`PRAGMA journal_mode = wal`))
		require.NoError(t, db.Close())
	}
	f.Store = f.open()
	f.run = f.newRun("open", "")
	require.NoError(t, f.PutBlob(t.Context(), store.OfRun("open"), "kept", []byte("kept")))
	f.addBulk("old")
	return f
}

func (f fixture) addBulk(run string) {
	require.NoError(f.t, f.PutStream(f.t.Context(), store.OfRun(f.newRun(run, "").ID), "file", io.LimitReader(rand.Reader, bulk)))
	require.NoError(f.t, f.FinishRun(f.t.Context(), run, wire.Completed, 0, record.Ending{}))
}

func TestPruningGivesSpaceBack(t *testing.T) {
	for _, withAutoVacuum := range []bool{true, false} {
		f := bulky(t, withAutoVacuum)
		require.Greater(t, sizeOf(f.config.Dir), int64(bulk))
		assert.Equal(t, store.Pruned{Runs: 1}, must(f.Prune(t.Context(), store.Retention{})))
		assert.Less(t, sizeOf(f.config.Dir), int64(bulk/10))
		assert.Equal(t, "kept", string(must(f.Blob(t.Context(), store.OfRun("open"), "kept"))))

		db := must(sql.Open("sqlite", f.Location))
		var mode int
		require.NoError(t, db.QueryRow(`PRAGMA auto_vacuum`).Scan(&mode))
		assert.Equal(t, 2, mode, "it needs no further rebuild")
		require.NoError(t, db.Close())
	}
}
