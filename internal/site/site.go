// Package site is a Bolt project together with what Rivet keeps for it: its name, its
// settings, its state directory and its store.
package site

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/store"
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
	// CacheDir, if set, is the user's own place for what can be made again. Backups need not have it.
	CacheDir string
	Settings settings.Settings
}

// Find locates the project as Bolt does. It writes nothing.
func Find(flagDir string, given settings.Settings, warn yamlfile.Warn) (*Site, error) {
	found, err := project.Find(given.Project, flagDir, warn)
	if err != nil {
		return nil, err
	}
	return of(found, given, warn)
}

// At is Find for a project that has been found before.
func At(dir string, given settings.Settings) (*Site, error) {
	found, err := project.Open(dir, nil)
	if err != nil {
		return nil, err
	}
	return of(found, given, nil)
}

func of(found *project.Project, given settings.Settings, warn yamlfile.Warn) (s *Site, err error) {
	s = &Site{Project: found, Name: cmp.Or(found.Name, Unnamed), StateDir: given.StateDir, Settings: given}
	if s.StateDir == "" {
		s.StateDir = defaultStateDir(found, given.StateHome, warn)
	}
	s.CacheDir = UserCacheDir()
	s.StateDir, err = filepath.Abs(s.StateDir)
	found.RerunFile = s.writable(found.RerunFile)
	return s, err
}

// MakeStateDir makes sure that the state directory exists, is this user's alone, and is not half restored.
func (s *Site) MakeStateDir() error {
	if exists(s.RestoreMark()) {
		return fault.New(fault.Store, "A restore of %s has not finished. Run `starter state restore` again.", s.StateDir)
	}
	return s.MakeStateDirToRestore()
}

// RestoreMark names a file that exists while a restore replaces the state.
func (s *Site) RestoreMark() string { return filepath.Join(s.StateDir, "restoring") }

// MakeStateDirToRestore is MakeStateDir for a restore, which may be finishing an earlier one.
func (s *Site) MakeStateDirToRestore() error {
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
	return store.Open(ctx, s.StoreConfig())
}

// StoreConfig says which store is the project's.
func (s *Site) StoreConfig() store.Config {
	return store.Config{Project: s.Name, Dir: s.StateDir, URL: s.Settings.StoreURL, Key: s.Settings.StoreKey, Notifies: s.notifies}
}
