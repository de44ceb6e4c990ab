// Package site is a Bolt project together with what Rivet keeps for it: its name, its state
// directory and its store.
package site

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Unnamed stands in for the name of a project that has none.
const Unnamed = "default"

// Site is one project.
type Site struct {
	Project *project.Project
	// Name keys the project's task queue and its rows in the store.
	Name string
	// StateDir need not exist until MakeStateDir has been called.
	StateDir string
}

// Find locates the project as Bolt does. It writes nothing.
func Find(flagDir string, warn yamlfile.Warn) (*Site, error) {
	found, err := project.Find(flagDir, warn)
	if err != nil {
		return nil, err
	}
	s := &Site{Project: found, Name: cmp.Or(found.Name, Unnamed), StateDir: os.Getenv("RIVET_STATE_DIR")}
	if s.StateDir == "" {
		s.StateDir = defaultStateDir(found, os.Getenv("XDG_STATE_HOME"), warn)
	}
	s.StateDir, err = filepath.Abs(s.StateDir)
	found.RerunFile = s.writable(found.RerunFile)
	return s, err
}

// MakeStateDir makes sure that the state directory exists, and is this user's alone.
func (s *Site) MakeStateDir() error {
	unusable := func(err error) error {
		return fault.New(fault.File, "Rivet cannot keep its state in %s: %v. Set RIVET_STATE_DIR to a directory of your own.", s.StateDir, err)
	}
	if err := os.MkdirAll(s.StateDir, 0o700); err != nil {
		return unusable(err)
	}
	// Both the name and what it may link to must be ours.
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(s.StateDir)
		if err != nil {
			return unusable(err)
		}
		if !isOurs(info) {
			return unusable(errors.New("it belongs to another user"))
		}
	}
	if err := os.Chmod(s.StateDir, 0o700); err != nil {
		return unusable(err)
	}
	ignore := filepath.Join(s.StateDir, ".gitignore")
	if _, err := os.Stat(ignore); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(ignore, []byte("*\n"), 0o600); err != nil {
			return unusable(err)
		}
	}
	return nil
}

// OpenStore opens PostgreSQL if RIVET_STORE_URL is set, and otherwise SQLite in the state directory.
func (s *Site) OpenStore(ctx context.Context) (*store.Store, error) {
	if err := s.MakeStateDir(); err != nil {
		return nil, err
	}
	return store.Open(ctx, store.Config{
		Project: s.Name, Dir: s.StateDir, URL: os.Getenv("RIVET_STORE_URL"), Key: os.Getenv("RIVET_STORE_KEY"),
	})
}

// Retention reads RIVET_RETENTION and RIVET_KEEP_SCHEDULED_RUNS.
func Retention() (store.Retention, error) {
	const defaultAge, defaultScheduledRuns = 30 * 24 * time.Hour, "50"
	age, err := DurationSetting("RIVET_RETENTION", defaultAge)
	if err != nil {
		return store.Retention{}, err
	}
	count, err := strconv.Atoi(cmp.Or(os.Getenv("RIVET_KEEP_SCHEDULED_RUNS"), defaultScheduledRuns))
	if err != nil || count < 1 {
		return store.Retention{}, fault.New(fault.Usage, "RIVET_KEEP_SCHEDULED_RUNS must be a whole number, 1 or more.")
	}
	return store.Retention{Age: age, ScheduledRuns: count}, nil
}

// DurationSetting reads a length of time from the environment.
func DurationSetting(name string, unset time.Duration) (time.Duration, error) {
	text := os.Getenv(name)
	if text == "" {
		return unset, nil
	}
	duration, err := wire.ParseDuration(text)
	if err != nil {
		return 0, fault.New(fault.Usage, "%s: %v.", name, err)
	}
	return duration, nil
}

// CompilerRuby reads RIVET_RUBY, the Ruby that compiles catalogs. Nil means to look for one.
func CompilerRuby() []string {
	if ruby := os.Getenv("RIVET_RUBY"); ruby != "" {
		return []string{ruby}
	}
	return nil
}
