package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	// incremental is SQLite's auto_vacuum mode in which free pages can be given back a few at a time.
	incremental = 2
	pagesAStep  = 512
	// knockPoll is how soon a rebuild notices that a run wants to write.
	knockPoll = 20 * time.Millisecond
	// headStart lets a change that knocked just before a rebuild go first. SQLite has it try for
	// the lock every 100 ms.
	headStart = 300 * time.Millisecond
)

// writer is the pool for changes. With SQLite, each change first knocks, by touching a file. A
// rebuild, which holds the only write lock, sees that and gives way.
type writer struct {
	*sql.DB
	door string
}

func (w writer) knock() {
	if w.door != "" {
		_ = os.Chtimes(w.door, time.Time{}, time.Now()) // Unheard, the change waits its turn.
	}
}

func (w writer) lastKnock() time.Time {
	info, err := os.Stat(w.door)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (w writer) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	w.knock()
	return w.DB.ExecContext(ctx, query, args...)
}

func (w writer) BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	w.knock()
	return w.DB.BeginTx(ctx, options)
}

// createSQLite makes a database that can shrink. That must be chosen before anything is written.
func createSQLite(ctx context.Context, path string) error {
	// SQLite would make it readable by all, and gives its journals the same mode.
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", sqliteSource(path, ""))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `PRAGMA auto_vacuum = incremental`)
	return errors.Join(err, db.Close())
}

// shrink gives the space of deleted rows back to the file system. It reports whether it had to
// leave that for a quieter time.
func (s *Store) shrink(ctx context.Context, deleted bool) (postponed bool, err error) {
	if s.writer.door == "" {
		if deleted {
			// PostgreSQL reuses the space, and returns what is at a table's end. VACUUM FULL would lock out runs.
			err = s.exec(ctx, `VACUUM (SKIP_LOCKED)`)
		}
		return false, err
	}
	var mode, free, total int
	if err := s.reader.QueryRowContext(ctx, `SELECT * FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count`).
		Scan(&mode, &free, &total); err != nil || free == 0 {
		return false, classify(err)
	}
	if mode == incremental {
		err = s.freePages(ctx, free)
	} else if free >= total/10 {
		postponed, err = s.rebuild(ctx)
	}
	if err == nil {
		s.emptyLog(ctx)
	}
	return postponed, classify(err)
}

func (s *Store) freePages(ctx context.Context, free int) error {
	for ; free > 0; free -= pagesAStep {
		began := time.Now()
		if err := s.exec(ctx, fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, pagesAStep)); err != nil {
			return err
		}
		// Other processes only poll for the lock, and would never find it free.
		if err := pause(ctx, time.Since(began)); err != nil {
			return err
		}
	}
	return nil
}

// rebuild converts a database that was made without auto_vacuum, unless a change knocks.
func (s *Store) rebuild(ctx context.Context) (gaveWay bool, err error) {
	quiet, giveWay := context.WithCancel(ctx)
	defer giveWay()
	go func(last time.Time) {
		defer giveWay()
		for pause(quiet, knockPoll) == nil && s.writer.lastKnock().Equal(last) {
			continue
		}
	}(s.writer.lastKnock())
	if err = pause(quiet, headStart); err == nil {
		_, err = s.writer.DB.ExecContext(quiet, `PRAGMA auto_vacuum = incremental; VACUUM`)
	}
	if err != nil && quiet.Err() != nil {
		return true, ctx.Err()
	}
	return false, err
}

// emptyLog moves the write-ahead log into the database, which is when that file shrinks. It waits
// for nobody, as writers would queue behind it. A later checkpoint does what this could not.
func (s *Store) emptyLog(ctx context.Context) {
	db, err := sql.Open("sqlite", sqliteSource(s.Location, "_pragma=busy_timeout(0)"))
	if err == nil {
		_, _ = db.ExecContext(ctx, `PRAGMA wal_checkpoint(passive); PRAGMA wal_checkpoint(truncate)`)
		_ = db.Close()
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	return ctx.Err()
}
