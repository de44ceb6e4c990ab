package store

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"

	"github.com/rivet/rivet/internal/fault"
)

// Whoever has a store open shares a lock: a file's for SQLite, and for PostgreSQL an advisory one
// on each connection. A change of key or of files takes that lock alone.

// usersLock is "rivet" in ASCII.
const usersLock = 0x7269766574

func usersFile(dir string) *flock.Flock {
	return flock.New(filepath.Join(dir, DatabaseFile+".users"), flock.SetPermissions(0o600))
}

func errInUse(location string) error {
	return fault.New(KindStore, "The store at %s is in use. Stop every worker, and let each starter end or leave its run. "+
		"`starter server stop` ends those in the background, which serve runs or deliver notifications. Nothing is lost.", location)
}

// Exclude keeps everyone from opening a directory's SQLite store, until the result is closed. It
// fails if anyone has it open.
func Exclude(ctx context.Context, dir string) (io.Closer, error) {
	const patience = 2 * time.Second // for a process that is on its way out
	brief, stop := context.WithTimeout(ctx, patience)
	defer stop()
	users := usersFile(dir)
	_, err := users.TryLockContext(brief, lockPoll)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errInUse(filepath.Join(dir, DatabaseFile))
	}
	return users, err
}

func (s *Store) joinSQLite(ctx context.Context, config Config) (err error) {
	if config.alone {
		s.users, err = Exclude(ctx, config.Dir)
		return err
	}
	users := usersFile(config.Dir)
	s.users = users
	_, err = users.TryRLockContext(ctx, lockPoll)
	return err
}

// joinPostgres runs on each new connection, as the key may have changed while this process had none.
func (s *Store) joinPostgres(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared($1)`, usersLock)
	if ours := s.keyCheck.Load(); err == nil && ours != nil {
		var theirs string
		if err = conn.QueryRow(ctx, `SELECT value FROM settings WHERE name = $1`, keyCheckSetting).Scan(&theirs); err == nil && theirs != *ours {
			err = errors.New("its key has been rotated; start this process again with the new RIVET_STORE_KEY")
		}
	}
	if err != nil {
		_ = conn.Close(ctx) // The driver would leave it open, with the lock.
	}
	return err
}
