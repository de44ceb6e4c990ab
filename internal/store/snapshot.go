package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"modernc.org/sqlite"
)

// Snapshot copies SQLite databases, this store among them, as they were at one instant. It maps
// their paths to those of the copies. Writers to the store wait only until the reading has begun.
func (s *Store) Snapshot(ctx context.Context, copies map[string]string) (err error) {
	readers := map[string]*sql.Conn{}
	for source, path := range copies {
		db, err := sql.Open("sqlite", sqliteSource(source, "mode=rw&_pragma=busy_timeout(30000)"))
		if err != nil {
			return err
		}
		defer db.Close()
		if readers[path], err = db.Conn(ctx); err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		defer readers[path].Close()
	}
	// While the store's write lock is held, it stands still for whatever the others record.
	if err := s.transact(ctx, func(*sql.Tx) (err error) {
		for _, reader := range readers {
			if _, err := reader.ExecContext(ctx, `BEGIN; SELECT count(*) FROM sqlite_schema`); err != nil {
				return err
			}
		}
		return nil
	}); err != nil {
		return err
	}
	for path, reader := range readers {
		if err := reader.Raw(func(conn any) error { return copyPages(ctx, conn.(backupSource), path) }); err != nil { //nolint:forcetypeassert // The driver is ours.
			return err
		}
	}
	return nil
}

type backupSource interface {
	NewBackup(destination string) (*sqlite.Backup, error)
}

func copyPages(ctx context.Context, source backupSource, path string) error {
	backup, err := source.NewBackup(sqliteSource(path, ""))
	if err != nil {
		return err
	}
	for more := true; more && err == nil; {
		if more, err = backup.Step(pagesAStep); err == nil {
			err = ctx.Err()
		}
	}
	return errors.Join(err, backup.Finish())
}

// CheckSQLite reads the whole of a database that nobody has open.
func CheckSQLite(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", sqliteSource(path, "mode=rw"))
	if err != nil {
		return err
	}
	defer db.Close()
	var verdict string
	if err := db.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil || verdict == "ok" {
		return err
	}
	return errors.New(verdict)
}
