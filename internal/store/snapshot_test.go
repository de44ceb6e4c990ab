package store_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/store"
)

// As with Temporal, the other database learns of each thing just after the store has it.
func TestASnapshotHasTwoDatabasesAtOneInstant(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	records := fixture{t: t, config: store.Config{Dir: dir}}.open()
	otherPath := filepath.Join(dir, "other.db")
	other := must(sql.Open("sqlite", otherPath+"?_pragma=journal_mode(wal)&_pragma=busy_timeout(30000)"))
	defer other.Close()
	must(other.Exec(`CREATE TABLE blobs (name TEXT)`))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
				assert.NoError(t, records.PutBlob(ctx, "owner", fmt.Sprint(i), nil))
				must(other.Exec(`INSERT INTO blobs VALUES (?)`, i))
			}
		}
	}()
	defer func() { close(stop); <-stopped }()

	count := func(path string) (rows int) {
		require.NoError(t, store.CheckSQLite(ctx, path))
		db := must(sql.Open("sqlite", path))
		defer db.Close()
		require.NoError(t, db.QueryRow(`SELECT count(*) FROM blobs`).Scan(&rows))
		return rows
	}
	for round, rows := 0, 0; round < 5 || rows == 0; round++ {
		first, second := filepath.Join(dir, fmt.Sprint("first", round)), filepath.Join(dir, fmt.Sprint("second", round))
		require.NoError(t, records.Snapshot(ctx, map[string]string{records.Location: first, otherPath: second}))
		rows = count(second)
		assert.Contains(t, []int{rows, rows + 1}, count(first))
	}
}
