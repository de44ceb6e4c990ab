package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
)

// Mode says how far a restore may go.
type Mode int

// The modes.
const (
	// Fill restores only where there is no store.
	Fill Mode = iota
	// Replace moves the present state aside.
	Replace
	// CheckOnly changes nothing.
	CheckOnly
)

// Contents is what a backup was found to hold.
type Contents struct {
	Manifest
	store.Tally
	OpenRuns []string `json:"open_runs"`
	// SetAside is the directory that has the state which was replaced.
	SetAside string `json:"set_aside,omitempty"`
}

// Restore checks a backup, and then puts it in place.
func Restore(ctx context.Context, at *site.Site, path string, mode Mode) (found Contents, err error) {
	if err := needSQLite(at); err != nil {
		return found, err
	}
	archive, manifest, err := open(path)
	if err != nil {
		return found, err
	}
	defer archive.Close()
	if found.Manifest = manifest; manifest.Project != at.Name {
		return found, fault.New(fault.Usage, "%s is a backup of the project %q, and this one is %q. Restore it in its own, with --project.",
			path, manifest.Project, at.Name)
	}
	if err := at.MakeStateDirToRestore(); err != nil {
		return found, err
	}
	err = inScratch(ctx, at, func(scratch string) error {
		if err := found.unpack(ctx, archive, scratch); err != nil {
			return fault.New(fault.File, "%s is damaged, or could not be unpacked, so nothing was changed: %v.", path, err)
		}
		if err := found.examine(ctx, at, scratch); err != nil || mode == CheckOnly {
			return err
		}
		return found.install(ctx, at, scratch, mode)
	})
	return found, err
}

func open(path string) (archive *zip.ReadCloser, manifest Manifest, err error) {
	if archive, err = zip.OpenReader(path); errors.As(err, new(*fs.PathError)) {
		return nil, manifest, fault.New(fault.File, "Could not read the backup %s: %v.", path, errors.Unwrap(err))
	}
	if err == nil {
		var text fs.File
		if text, err = archive.Open(manifestName); err == nil {
			err = json.NewDecoder(text).Decode(&manifest)
		}
		if err == nil && manifest.Format <= format {
			return archive, manifest, nil
		}
		_ = archive.Close()
	}
	if err == nil {
		return nil, manifest, fault.New(fault.File, "%s was written by a newer Rivet (%s). Upgrade Rivet.", path, manifest.Version)
	}
	return nil, manifest, fault.New(fault.File, "%s is not a whole backup (%v). It may have been cut short. Give a file that `starter state backup` wrote.", path, err)
}

// unpack takes only the names that it knows, and ZIP checks each file's sum.
func (m Manifest) unpack(ctx context.Context, archive fs.FS, into string) error {
	for _, name := range m.files() {
		source, err := archive.Open(name)
		if err != nil {
			return err
		}
		path := filepath.Join(into, name)
		if err = errors.Join(writeFile(path, source), source.Close()); err == nil && isDatabase(name) {
			err = store.CheckSQLite(ctx, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// examine opens the copy with the key that it would have once restored.
func (c *Contents) examine(ctx context.Context, at *site.Site, scratch string) error {
	config := at.StoreConfig()
	config.Dir = scratch
	if !c.HasKey && config.Key == "" {
		own := filepath.Join(at.StateDir, store.KeyFile)
		key, err := os.Open(own)
		if err != nil {
			return fault.New(fault.Usage, "The backup has no key. Set RIVET_STORE_KEY, or put the key back in %s.", own)
		}
		if err := errors.Join(writeFile(filepath.Join(scratch, store.KeyFile), key), key.Close()); err != nil {
			return err
		}
	}
	records, err := store.Open(ctx, config)
	if err != nil {
		return fault.New(fault.Store, "The backup does not open, so nothing was changed. It needs the key that the store had on %s. %v",
			c.TakenAt.Format(time.DateOnly), err)
	}
	defer records.Close()
	if c.Tally, err = records.CheckValues(ctx); err != nil {
		return err
	}
	runs, err := records.Runs(ctx, store.RunFilter{})
	c.OpenRuns = []string{}
	for _, run := range runs {
		c.OpenRuns = append(c.OpenRuns, run.ID)
	}
	return err
}

// stateFiles are those that belong to one moment, and so move together.
func stateFiles() (names []string) {
	for _, database := range []string{store.DatabaseFile, localserver.DatabaseFile} {
		names = append(names, database, database+"-wal", database+"-shm")
	}
	return append(names, store.KeyFile, store.NextKeyFile, localserver.FormatFile)
}

func (c *Contents) install(ctx context.Context, at *site.Site, scratch string, mode Mode) error {
	alone, err := store.Exclude(ctx, at.StateDir)
	if err != nil {
		return err
	}
	defer alone.Close()
	hasState := exists(filepath.Join(at.StateDir, store.DatabaseFile)) || exists(filepath.Join(at.StateDir, localserver.DatabaseFile))
	if hasState && mode != Replace && !exists(at.RestoreMark()) {
		return fault.New(fault.Usage, "The backup is sound, but %s already has state. Add --force to move that aside.", at.StateDir)
	}
	return localserver.WhileStopped(ctx, at.StateDir, func() (err error) {
		// Until the mark is gone, nothing opens what may be half of one state and half of another.
		if err := renameio.WriteFile(at.RestoreMark(), nil, 0o600); err != nil {
			return err
		}
		if hasState {
			if c.SetAside, err = os.MkdirTemp(at.StateDir, "replaced-"+time.Now().Format(time.DateOnly)+"-"); err == nil {
				err = moveState(at.StateDir, c.SetAside)
			}
		} else {
			err = moveState(at.StateDir, filepath.Join(scratch, "leftovers"))
		}
		if err == nil {
			err = moveState(scratch, at.StateDir)
		}
		if err == nil {
			err = os.Remove(at.RestoreMark())
		}
		return err
	})
}

func moveState(from, to string) error {
	if err := os.MkdirAll(filepath.Join(to, filepath.Dir(localserver.DatabaseFile)), 0o700); err != nil {
		return err
	}
	for _, name := range stateFiles() {
		if err := os.Rename(filepath.Join(from, name), filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
