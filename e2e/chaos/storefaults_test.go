//go:build linux

package chaos

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (r *rig) sqliteFile() string { return filepath.Join(r.storeDisk.dir, "store.db") }

func (r *rig) openStore() *sql.DB {
	driver, source := "sqlite", "file:"+r.sqliteFile()+"?_pragma=busy_timeout(30000)"
	if r.topology == cluster {
		driver, source = "pgx", r.postgres.URL
	}
	db, err := sql.Open(driver, source)
	require.NoError(r.t, err)
	db.SetMaxOpenConns(1)
	return db
}

// stopStore leaves Temporal running, so that its timeouts pass.
func (r *rig) stopStore() (heal func()) {
	if r.topology == cluster {
		return r.killPostgres()
	}
	db := r.openStore()
	if _, err := db.Exec("BEGIN EXCLUSIVE"); err != nil { // A frozen worker may hold the lock.
		_ = db.Close()
		return nil
	}
	return func() { assert.NoError(r.t, db.Close()) }
}

// restoreStore takes a backup, lets more than a window of changes begin, and puts the backup back.
// Temporal and the journals stay ahead of it.
func (o *round) restoreStore(whileServed bool) (heal func()) {
	r, backup := o.rig, filepath.Join(o.rig.t.TempDir(), "backup")
	postgres := func(program string, arguments ...string) {
		output, err := exec.Command(program, append(arguments, "--dbname", r.postgres.URL)...).CombinedOutput()
		assert.NoError(r.t, err, "%s", output)
	}
	if r.topology == cluster {
		postgres("pg_dump", "--format", "custom", "--file", backup)
	} else {
		db := r.openStore()
		_, err := db.Exec("VACUUM INTO $1", backup)
		assert.NoError(r.t, errors.Join(err, db.Close()))
	}
	later := len(r.witness.changes(o.id)) + window
	until(o.patience, func() bool {
		if o.restoreWhen != "" {
			return o.shows(o.restoreWhen)
		}
		return len(r.witness.changes(o.id)) > max(later, 2*window)
	})

	if !whileServed {
		defer r.killPrograms()()
	}
	if r.topology == cluster {
		postgres("pg_restore", "--clean", "--single-transaction", backup)
		return nothingToHeal
	}
	content, err := os.ReadFile(backup)
	assert.NoError(r.t, errors.Join(err, os.RemoveAll(r.sqliteFile()+"-wal"), os.RemoveAll(r.sqliteFile()+"-shm"),
		os.WriteFile(r.sqliteFile(), content, 0o600)))
	return nothingToHeal
}
