//go:build linux

package chaos

import (
	"database/sql"
	"slices"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite"
)

// checkStore reads the database directly, so that it does not depend on the code under test.
func (o *round) checkStore() {
	db := o.rig.openStore()
	defer db.Close()

	for _, query := range damageQueries(o.rig.topology) {
		if damage := o.query(db, query); len(damage) > 0 {
			o.violate(storeIsWhole, "%s gives %v", query, damage)
		}
	}
	o.stored = o.results(db, o.id)
	for _, earlier := range o.rig.history {
		if !slices.Equal(earlier.stored, o.results(db, earlier.id)) {
			o.violate(storeIsWhole, "the results of %s have changed", earlier.id)
		}
	}
	o.checkShow()

	var created, finished int64
	require.NoError(o.rig.t, db.QueryRow(`SELECT created_at, finished_at FROM runs WHERE id = $1`, o.id).Scan(&created, &finished))
	o.hits = slices.DeleteFunc(o.hits, func(h hit) bool {
		// A cancel may well end the run before its own command returns.
		return h.from.Before(time.UnixMicro(created)) || h.from.After(time.UnixMicro(finished)) ||
			(h.part != "run" && h.to.After(time.UnixMicro(finished)))
	})
}

// damageQueries return no rows from a sound store in which every run has ended.
func damageQueries(where topology) []string {
	common := []string{
		`SELECT id FROM runs WHERE finished_at = 0`,
		`SELECT run FROM turns`,
		`SELECT run FROM slots`,
		`SELECT id FROM runs WHERE last_event <> (SELECT count(*) FROM events WHERE run = id)`,
	}
	if where == local {
		return append(common,
			`SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok'`,
			`SELECT "table" FROM pragma_foreign_key_check`)
	}
	const ours = ` WHERE relnamespace = 'public'::regnamespace AND relkind = `
	return append(common,
		`CREATE EXTENSION IF NOT EXISTS amcheck`,
		`SELECT msg FROM (SELECT oid FROM pg_class`+ours+`'r') tables, verify_heapam(oid, check_toast => true)`,
		// A damaged index raises an error.
		`SELECT relname FROM (SELECT oid, relname FROM pg_class`+ours+`'i' OFFSET 0) indexes WHERE bt_index_check(oid, true)::text <> ''`)
}

// results returns the sealed results of a run and its parts.
func (o *round) results(db *sql.DB, run string) []string {
	return o.query(db, `SELECT result FROM steps WHERE run IN (SELECT id FROM runs WHERE root = $1) ORDER BY run, position, step`, run)
}

func (o *round) query(db *sql.DB, query string, args ...any) (values []string) {
	rows, err := db.Query(query, args...)
	require.NoError(o.rig.t, err, query)
	defer rows.Close()
	for rows.Next() {
		var value string
		require.NoError(o.rig.t, rows.Scan(&value))
		values = append(values, value)
	}
	require.NoError(o.rig.t, rows.Err(), query)
	return values
}
