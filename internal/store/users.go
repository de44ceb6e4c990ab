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

// awaitAlone tries for the lock for long enough that a process on its way out, or a page that is
// being made, lets go of it.
func awaitAlone(ctx context.Context, location string, try func() (bool, error)) error {
	const patience = 2 * time.Second
	for deadline := time.Now().Add(patience); ctx.Err() == nil; time.Sleep(lockPoll) {
		if alone, err := try(); alone || err != nil {
			return err
		} else if time.Now().After(deadline) {
			return errInUse(location)
		}
	}
	return ctx.Err()
}

// Exclude keeps everyone from opening a directory's SQLite store, until the result is closed. It
// fails if anyone has it open.
func Exclude(ctx context.Context, dir string) (io.Closer, error) {
	users := usersFile(dir)
	return users, awaitAlone(ctx, filepath.Join(dir, DatabaseFile), users.TryLock)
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
