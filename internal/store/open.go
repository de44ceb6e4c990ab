package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/rivet/rivet/internal/fault"
)

//go:embed migrations/*.sql
var migrations embed.FS

// KindStore is the kind of an error in reaching or opening the store.
const KindStore = fault.Store

// DatabaseFile is SQLite's name in Config.Dir.
const DatabaseFile = "store.db"

const lockPoll = 5 * time.Millisecond

// Config says which store to open.
type Config struct {
	Project string
	// Dir is a private directory for SQLite and its key.
	Dir string
	// URL names a PostgreSQL database to use instead. It needs Key.
	URL string
	Key string

	// alone is for a change of key.
	alone bool
	// Notifies, if set, says whether a root that ends or waits is to leave a notice.
	Notifies func() bool
}

// Open opens the store, creating or migrating it as needed.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := &Store{project: config.Project, notifies: config.Notifies}
	connect := s.connectSQLite
	if config.URL != "" {
		connect = s.connectPostgres
	}
	keys, err := connect(ctx, config)
	if err == nil {
		var adopted int
		if adopted, err = s.adoptKey(ctx, keys); adopted > 0 && err == nil {
			err = promoteNextKey(config.Dir) // A rotation was cut short.
		}
	}
	if err == nil {
		return s, nil
	}
	for _, db := range []*sql.DB{s.reader, s.writer.DB} {
		if db != nil {
			_ = db.Close()
		}
	}
	_ = s.leave()
	if fault.Is(err, KindStore) {
		return nil, err
	}
	return nil, fault.New(KindStore, "Could not open the store at %s: %v", s.Location, err)
}

func (s *Store) connectSQLite(ctx context.Context, config Config) (keys []string, err error) {
	s.Location = filepath.Join(config.Dir, DatabaseFile)
	if err := s.joinSQLite(ctx, config); err != nil {
		return nil, err
	}
	// The lock lets only one of several first starts make the key and the tables.
	setup := flock.New(s.Location+".lock", flock.SetPermissions(0o600))
	if _, err := setup.TryLockContext(ctx, lockPoll); err != nil {
		return nil, err
	}
	defer setup.Close()

	_, statErr := os.Stat(s.Location)
	isNew := errors.Is(statErr, fs.ErrNotExist)
	if keys = []string{config.Key}; config.Key == "" {
		if keys, err = loadKeys(config.Dir, isNew); err != nil {
			return nil, err
		}
	}
	if isNew {
		if err := createSQLite(ctx, s.Location); err != nil {
			return nil, err
		}
	}
	source := sqliteSource(s.Location, "_txlock=immediate&_pragma=busy_timeout(30000)"+
		"&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(on)&_pragma=journal_size_limit(16777216)")
	s.writer.door = setup.Path()
	s.writer.DB, s.reader = openSQLite(source), openSQLite(source)
	// SQLite takes one writer at a time, and a queue in this process beats its busy loop.
	limitConnections(s.writer.DB, 1)
	limitConnections(s.reader, 6)
	return keys, migrate(ctx, s, goose.DialectSQLite3)
}

func sqliteSource(path, options string) string {
	return (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String()
}

func (s *Store) connectPostgres(ctx context.Context, config Config) (keys []string, err error) {
	settings, err := pgx.ParseConfig(config.URL)
	if err != nil {
		// pgx's message may quote the password.
		return nil, fault.New(KindStore, "RIVET_STORE_URL is not a PostgreSQL URL. Write it as postgres://USER:PASSWORD@HOST/DATABASE.")
	}
	s.Location = fmt.Sprintf("postgres://%s@%s:%d/%s", settings.User, settings.Host, settings.Port, settings.Database)
	if config.Key == "" {
		return nil, fault.New(KindStore, "RIVET_STORE_URL needs RIVET_STORE_KEY, the same for every starter and worker. "+
			"Make one with: openssl rand -base64 32")
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = 10 * time.Second
	}
	// A frozen worker must not keep its row locks from the worker that takes over.
	settings.RuntimeParams["idle_in_transaction_session_timeout"] = "10s"
	var options []stdlib.OptionOpenDB
	if !config.alone {
		options = append(options, stdlib.OptionAfterConnect(s.joinPostgres))
	}
	s.reader, s.writer.DB = stdlib.OpenDB(*settings, options...), stdlib.OpenDB(*settings, options...)
	limitConnections(s.writer.DB, 4)
	limitConnections(s.reader, 6)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 120))
	if err != nil {
		return nil, err
	}
	return []string{config.Key}, migrate(ctx, s, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func limitConnections(db *sql.DB, count int) {
	db.SetMaxOpenConns(count)
	db.SetMaxIdleConns(count)
}

func migrate(ctx context.Context, s *Store, dialect goose.Dialect, options ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, s.writer.DB, files,
		append(options, goose.WithTableName("rivet_schema"), goose.WithDisableGlobalRegistry(true))...)
	if err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	switch {
	case err != nil:
		return err
	case current > known:
		return fault.New(KindStore, "The store at %s has format %d, from a newer Rivet; this one reads up to %d. Upgrade Rivet.",
			s.Location, current, known)
	case current < known:
		_, err = provider.Up(ctx)
	}
	return err
}
