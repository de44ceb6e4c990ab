package store

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rivet/rivet/internal/fault"
)

// The classes of the store's errors. Only ErrUnavailable may pass.
var (
	ErrNotFound    = errors.New("not in the store")
	ErrDamaged     = errors.New("a value in the store is damaged")
	ErrUnavailable = errors.New("the store cannot be used just now")
)

// classify gives a class to an error of the database. Waiting loses nothing, so any error that is
// not known to be final is an outage.
func classify(err error) error {
	switch {
	case err == nil, errors.Is(err, ErrNotFound), errors.Is(err, ErrDamaged), errors.Is(err, ErrUnavailable),
		errors.As(err, new(*fault.Error)):
		return err
	case errors.Is(err, sql.ErrNoRows):
		return ErrNotFound
	case isFinal(err):
		return fault.New(fault.Store, "The store refused a change, or is damaged: %v", err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func isFinal(err error) bool {
	if refusal, is := errors.AsType[*sqlite.Error](err); is {
		const primaryCode = 0xff
		return slices.Contains([]int{sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG},
			refusal.Code()&primaryCode)
	}
	if refusal, is := errors.AsType[*pgconn.PgError](err); is {
		const badData, brokenConstraint, pastLimit = "22", "23", "54"
		return slices.Contains([]string{badData, brokenConstraint, pastLimit}, refusal.Code[:2])
	}
	return false
}
