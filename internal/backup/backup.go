// Package backup copies a state directory's store and local Temporal database into one file, and back.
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

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/version"
)

// A backup is a ZIP file of the manifest and of files under their names in the state directory.
const (
	format       = 1
	manifestName = "rivet-backup.json"
)

// Manifest describes a backup.
type Manifest struct {
	Format  int       `json:"format"`
	Project string    `json:"project"`
	TakenAt time.Time `json:"taken_at"`
	Version string    `json:"version"`
	// HasTemporal is false if no local server has run, and HasKey if the key is kept elsewhere.
	HasTemporal bool `json:"has_temporal"`
	HasKey      bool `json:"has_key"`
}

func (m Manifest) files() []string {
	names := []string{store.DatabaseFile}
	if m.HasKey {
		names = append(names, store.KeyFile)
	}
	if m.HasTemporal {
		names = append(names, localserver.DatabaseFile, localserver.FormatFile)
	}
	return names
}

// Take writes a backup, while runs go on. An earlier one at that path stays until this one is whole.
func Take(ctx context.Context, at *site.Site, path string, withKey bool) (Manifest, error) {
	if err := mayTake(at, path); err != nil {
		return Manifest{}, err
	}
	// While this is open, the key cannot be changed.
	records, err := at.OpenStore(ctx)
	if err != nil {
		return Manifest{}, err
	}
	defer records.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return Manifest{}, fault.New(fault.File, "Could not write a backup in %s: %v.", filepath.Dir(path), errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // It is only a draft that may stay.
	taken := Manifest{
		Format: format, Project: at.Name, TakenAt: time.Now().UTC().Truncate(time.Second), Version: version.String(),
		HasTemporal: exists(filepath.Join(at.StateDir, localserver.DatabaseFile)), HasKey: withKey && at.Settings.StoreKey == "",
	}
	if err = inScratch(ctx, at, func(scratch string) error { return taken.write(ctx, at, records, scratch, file) }); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	if err != nil {
		return taken, fault.New(fault.File, "No backup was written to %s: %v. It needs room for a copy of the state, there and in %s.", path, err, at.StateDir)
	}
	return taken, nil
}

func mayTake(at *site.Site, path string) error {
	if err := needSQLite(at); err != nil {
		return err
	}
	if !exists(filepath.Join(at.StateDir, store.DatabaseFile)) {
		return fault.New(fault.Usage, "There is nothing to back up, as %s has no store. Check --project and RIVET_STATE_DIR.", at.StateDir)
	}
	if info, err := os.Stat(path); err == nil && (info.Size() > 0 || !info.Mode().IsRegular()) {
		archive, _, err := open(path)
		if err != nil {
			return fault.New(fault.Usage, "%s exists and is not a backup, so it was left alone. Name another file.", path)
		}
		return archive.Close()
	}
	return nil
}

func needSQLite(at *site.Site) error {
	if at.Settings.StoreURL != "" {
		return fault.New(fault.Usage, "The store is in PostgreSQL (RIVET_STORE_URL), so use that server's own backups. "+
			"A copy of the whole server, as by pg_basebackup, has the store and Temporal at one moment. Keep RIVET_STORE_KEY with it.")
	}
	return nil
}

func (m Manifest) write(ctx context.Context, at *site.Site, records *store.Store, scratch string, to io.Writer) error {
	copies := map[string]string{}
	for _, name := range m.files() {
		if isDatabase(name) {
			copies[filepath.Join(at.StateDir, name)] = filepath.Join(scratch, filepath.Base(name))
		}
	}
	if err := records.Snapshot(ctx, copies); err != nil {
		return err
	}
	archive := zip.NewWriter(to)
	entry, err := m.add(archive, manifestName)
	if err == nil {
		err = json.NewEncoder(entry).Encode(m)
	}
	for _, name := range m.files() {
		source := filepath.Join(at.StateDir, name)
		if err == nil && isDatabase(name) {
			source = copies[source]
			err = store.CheckSQLite(ctx, source)
		}
		if err == nil {
			err = m.addFile(archive, name, source)
		}
	}
	return errors.Join(err, archive.Close(), ctx.Err())
}

func (m Manifest) add(archive *zip.Writer, name string) (io.Writer, error) {
	header := &zip.FileHeader{Name: name, Modified: m.TakenAt, Method: zip.Deflate}
	if name == store.DatabaseFile {
		header.Method = zip.Store // Sealed values do not shrink.
	}
	header.SetMode(0o600)
	return archive.CreateHeader(header)
}

func (m Manifest) addFile(archive *zip.Writer, name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	entry, err := m.add(archive, name)
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}

// inScratch lends a directory to one backup or restore at a time, and clears what a killed one left.
func inScratch(ctx context.Context, at *site.Site, use func(dir string) error) error {
	dir := filepath.Join(at.StateDir, "backup-scratch")
	lock := flock.New(dir+".lock", flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(dir)
}

func isDatabase(name string) bool { return filepath.Ext(name) == ".db" }

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
