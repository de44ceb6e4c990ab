// Package store keeps what Temporal's history must not: targets, results, output, catalogs and
// facts. The same SQL serves SQLite and PostgreSQL. Whatever could hold a secret is sealed with a
// key that is kept outside the database.
package store

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"sync/atomic"
	"time"
)

// Store is one project's view of a database. It is safe for concurrent use.
type Store struct {
	// Location says where the database is, without any password.
	Location string

	project string
	reader  *sql.DB
	writer  writer
	line    commitLine
	events  eventBuffer
	// users is the lock of SQLite's users.
	users io.Closer

	sealer     *sealer
	key        string
	formerKeys []string
	keyCheck   atomic.Pointer[string]

	notifies func() bool
}

// Close writes the events that are still buffered.
func (s *Store) Close() error {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return errors.Join(s.Flush(ctx), s.reader.Close(), s.writer.Close(), s.leave())
}

func (s *Store) leave() error {
	if s.users == nil {
		return nil
	}
	return s.users.Close()
}

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.setting(ctx, keyCheckSetting)
	return err
}

// BetweenWrites calls pause at a moment when this process holds no write lock on SQLite.
func (s *Store) BetweenWrites(ctx context.Context, pause func()) {
	// SQLite has one writing connection. If it cannot be had, it is not writing either.
	if writer, err := s.writer.Conn(ctx); err == nil {
		defer writer.Close()
	}
	pause()
}

func (s *Store) transact(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return classify(err)
	}
	defer func() { _ = tx.Rollback() }() // The first error is the one that explains.
	if err := change(tx); err != nil {
		return classify(err)
	}
	return classify(tx.Commit())
}

func (s *Store) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.writer.ExecContext(ctx, query, args...)
	return classify(err)
}

// scanner is a row of either a single-row or a many-row query.
type scanner interface{ Scan(into ...any) error }

// each calls visit for every row of a query.
func (s *Store) each(ctx context.Context, visit func(scanner) error, query string, args ...any) error {
	return eachIn(ctx, s.reader, visit, query, args...)
}

// querier is a pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func eachIn(ctx context.Context, db querier, visit func(scanner) error, query string, args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return classify(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return classify(rows.Err())
}

// one reads the single column of a single row.
func one[T any](ctx context.Context, s *Store, query string, args ...any) (T, error) {
	var value T
	err := s.reader.QueryRowContext(ctx, query, args...).Scan(&value)
	return value, classify(err)
}

// oneSealed reads and unseals the single column of a single row.
func oneSealed[T any](ctx context.Context, s *Store, at cell, query string, args ...any) (T, error) {
	sealed, err := one[[]byte](ctx, s, query, args...)
	if err != nil {
		var none T
		return none, err
	}
	return openJSON[T](s.sealer, at, sealed)
}

func changedRows(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, classify(err)
	}
	count, err := result.RowsAffected()
	return count > 0, err
}

func (s *Store) setting(ctx context.Context, name string) (string, error) {
	return one[string](ctx, s, `SELECT value FROM settings WHERE name = $1`, name)
}

// timeOf reads a time column, in which 0 means never.
func timeOf(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}
