package install

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const lockPoll = 50 * time.Millisecond

// workspace is where the next state of a module directory is built. It lies beside that
// directory, so that the two can change places at once.
type workspace struct {
	moduleDir, dir string
	lock           *flock.Flock
	exchange       func(a, b string) error
}

// openWorkspace waits until no other install is at work, and clears away one that was killed.
func (i *Installer) openWorkspace(ctx context.Context, moduleDir string) (*workspace, error) {
	moduleDir = followed(moduleDir)
	parent := filepath.Dir(moduleDir)
	w := &workspace{
		moduleDir: moduleDir, dir: moduleDir + ".installing", exchange: i.exchange,
		lock: flock.New(parent, flock.SetFlag(os.O_RDONLY)), // Locking the directory itself leaves no file behind.
	}
	locked, err := w.lock.TryLock()
	if err == nil && !locked {
		i.say("Waiting for another install in %s", parent)
		_, err = w.lock.TryLockContext(ctx, lockPoll)
	}
	if err == nil {
		if err = w.tidy(); err != nil {
			w.lock.Close()
		}
	}
	return w, err
}

// followed keeps a link in place by naming what it leads to.
func followed(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func (w *workspace) next() string   { return filepath.Join(w.dir, "next") }
func (w *workspace) backup() string { return filepath.Join(w.dir, "backup") }

// begin makes the workspace. An install that changes nothing needs none, and so no right to write.
func (w *workspace) begin() error {
	return cmp.Or(os.MkdirAll(w.next(), 0o755), os.WriteFile(filepath.Join(w.dir, ".gitignore"), []byte("*\n"), 0o644))
}

func (w *workspace) close() {
	_ = w.tidy() // The next install tries again.
	w.lock.Close()
}

// tidy puts back a module directory that was left half filled, and removes the workspace.
func (w *workspace) tidy() error {
	if !exists(w.dir) {
		return nil
	}
	if exists(w.backup()) {
		if err := refill(w.moduleDir, w.backup()); err != nil {
			return err
		}
		if err := w.dropBackup(); err != nil {
			return err
		}
	}
	return os.RemoveAll(w.dir)
}

// dropBackup renames it, so that half of one is never taken for the whole.
func (w *workspace) dropBackup() error { return os.Rename(w.backup(), w.backup()+".spent") }

// rewrite is a file that changes with the modules.
type rewrite struct {
	path string
	text []byte
}

// commit puts the next state and the files in place, or else none of them. All are on the disk
// before the first moves. A kill between two renames leaves each whole, and the next install
// brings the modules back to the Puppetfile.
func (w *workspace) commit(rewrites []rewrite) (err error) {
	var undos []func() error
	defer func() {
		for n := len(undos) - 1; n >= 0 && err != nil; n-- {
			err = errors.Join(err, undos[n]())
		}
	}()
	steps := []func() (func() error, error){w.swap}
	for _, file := range rewrites {
		path := followed(file.path)
		pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644), renameio.WithExistingPermissions())
		if err != nil {
			return err
		}
		defer func() { _ = pending.Cleanup() }()
		_, err = pending.Write(file.text)
		if err = cmp.Or(err, pending.Sync()); err != nil {
			return err
		}
		undo := func() error { return os.Remove(path) }
		if before, err := os.ReadFile(path); err == nil {
			undo = func() error { return renameio.WriteFile(path, before, 0o644) }
		}
		steps = append(steps, func() (func() error, error) { return undo, pending.CloseAtomicallyReplace() })
	}
	for _, step := range steps {
		undo, err := step()
		if err != nil {
			return err
		}
		undos = append(undos, undo)
	}
	if exists(w.backup()) {
		return w.dropBackup()
	}
	return nil
}

// swap makes the next state the module directory.
func (w *workspace) swap() (undo func() error, err error) {
	info, err := os.Stat(w.moduleDir)
	if err != nil {
		return func() error { return os.Rename(w.moduleDir, w.next()) }, os.Rename(w.next(), w.moduleDir)
	}
	exchange := func() error { return w.exchange(w.next(), w.moduleDir) }
	if os.Chmod(w.next(), info.Mode()) == nil && exchange() == nil {
		return exchange, nil
	}
	// A mount point, NFS and an image's lower layer can only be changed in place. Until the backup is dropped, tidy undoes that.
	partial := w.backup() + ".partial"
	if err := duplicate(w.moduleDir, partial); err != nil {
		return nil, err
	}
	if err := os.Rename(partial, w.backup()); err != nil {
		return nil, err
	}
	return func() error { return nil }, refill(w.moduleDir, w.next())
}

// refill makes dir hold what from holds.
func refill(dir, from string) error {
	items, _ := os.ReadDir(dir) // It may have been deleted since.
	for _, item := range items {
		if err := os.RemoveAll(filepath.Join(dir, item.Name())); err != nil {
			return err
		}
	}
	if err := duplicate(from, dir); err != nil {
		return err
	}
	return flush(dir)
}
