package pin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/store"
)

// untouched is the time of every file in a mirror. Any other shows that something wrote to it.
var untouched = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Mirror is a pin laid out on this machine. Each file is at its own absolute path below one
// directory, so relative paths between files still hold.
type Mirror struct {
	// Project has the pinned settings, with this machine's project directory.
	Project *project.Project
	Modules *modules.Set

	dir string
	// pinnedAt is the project's directory on the machine that took the pin.
	pinnedAt string
	// inUse is shared by all who have the mirror open. The last of them removes the passing files.
	inUse   *flock.Flock
	passing []string
}

// Open lays out a pin, for a worker whose copy of the project is in projectDir.
func (k Keeper) Open(ctx context.Context, pin Pin, projectDir string) (*Mirror, error) {
	settings := *pin.Project
	name := shortDigest(fmt.Appendf(nil, "%q %q %q", pin.Trees, settings.Modulepath, projectDir))
	m := &Mirror{Project: &settings, dir: filepath.Join(k.Dir, mirrorsDir, name), pinnedAt: settings.Dir}
	m.inUse = lockOf(m.dir)
	search := settings.Search()
	settings.Dir = projectDir
	settings.TrustedExternalCommand = m.Live(settings.TrustedExternalCommand)
	if settings.HieraConfig != "" {
		settings.HieraConfig = m.dir + settings.HieraConfig
	}
	settings.Modulepath = nil
	search.ProjectDir, search.Modulepath = m.dir+search.ProjectDir, slices.Clone(search.Modulepath)
	for i, dir := range search.Modulepath {
		settings.Modulepath, search.Modulepath[i] = append(settings.Modulepath, m.Live(dir)), m.dir+dir
	}

	_, err := os.Stat(m.dir)
	if isNew := err != nil; isNew {
		defer k.tidy()
	}
	if err = k.fill(ctx, m, pin, search.Modulepath); err == nil {
		m.Modules, err = modules.Find(search)
	}
	if err == nil {
		return m, nil
	}
	m.Close()
	if errors.As(err, new(*fs.PathError)) || errors.As(err, new(*os.LinkError)) {
		return nil, fault.New(fault.File, "Could not lay out the run's code in %s: %v. Make room there, or set XDG_CACHE_HOME.", k.Dir, err)
	}
	return nil, err
}

// Live is where this machine has a path of the machine that took the pin.
func (m *Mirror) Live(path string) string { return rebase(path, m.pinnedAt, m.Project.Dir) }

// Pinned returns the pinned copy of one of this machine's files, or else the file itself.
func (m *Mirror) Pinned(path string) string {
	pinned := m.dir + rebase(path, m.Project.Dir, m.pinnedAt)
	if _, err := os.Stat(pinned); err != nil {
		return path
	}
	return pinned
}

// Unpin puts the user's own paths in place of the mirror's.
func (m *Mirror) Unpin(text string) string {
	return strings.NewReplacer(m.dir+m.pinnedAt, m.Project.Dir, m.dir, "").Replace(text)
}

// Close takes the data and the links to live files out of the mirror, unless others have it open.
func (m *Mirror) Close() {
	_ = m.inUse.Unlock()
	if last, _ := m.inUse.TryLock(); last {
		for _, path := range m.passing {
			_ = os.Remove(path) // What stays goes with the mirror.
		}
	}
	_ = m.inUse.Close()
}

func lockOf(mirror string) *flock.Flock {
	return flock.New(filepath.Join(mirror, ".in-use"), flock.SetPermissions(0o600))
}

func rebase(path, from, to string) string {
	if isWithin(from, path) {
		return to + path[len(from):]
	}
	return path
}

// fill makes whatever the mirror lacks, so several workers may fill one at once.
func (k Keeper) fill(ctx context.Context, m *Mirror, pin Pin, modulepath []string) error {
	for _, dir := range slices.Concat(modulepath, []string{m.dir, filepath.Join(k.Dir, filesDir)}) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if _, err := m.inUse.TryRLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	_ = os.Chtimes(m.dir, time.Now(), time.Now()) // Otherwise it is only tidied sooner.
	listings := make([]listing, len(pin.Trees))
	for i, digest := range pin.Trees {
		text, err := io.ReadAll(k.Store.OpenContent(ctx, digest))
		if err == nil {
			err = data.Decode(text, &listings[i])
		}
		if err == nil {
			err = k.fillTree(ctx, m, listings[i])
		}
		if err != nil {
			return err
		}
	}
	// Links come last, so that nothing is ever made through one.
	for _, tree := range listings {
		m.linkRest(tree)
	}
	return nil
}

func (k Keeper) fillTree(ctx context.Context, m *Mirror, tree listing) error {
	for _, dir := range append([]string{"."}, tree.Dirs...) {
		if err := os.MkdirAll(m.dir+filepath.Join(tree.Dir, dir), 0o700); err != nil {
			return err
		}
	}
	for _, f := range tree.Files {
		path := filepath.Join(tree.Dir, string(f.Path))
		if f.Data {
			m.passing = append(m.passing, m.dir+path)
		}
		var err error
		switch {
		case !f.isStored():
			err = k.linkLive(m, path, f)
		case !f.isAt(m.dir + path):
			err = k.place(ctx, m.dir+path, f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f file) isStored() bool { return f.Size <= maxStored && f.Digest != unreadable }

func (f file) isAt(path string) bool {
	found, err := statOf(path)
	return err == nil && found.Size == f.Size && found.Modified == untouched.UnixNano()
}

// place links a file to the one copy that all mirrors share.
func (k Keeper) place(ctx context.Context, path string, f file) error {
	mode := fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	shared := filepath.Join(k.Dir, filesDir, fmt.Sprintf("%s-%o", f.Digest, mode))
	fresh := shared + "." + store.NewRequestID()
	defer os.Remove(fresh)
	if !f.isAt(shared) || os.Link(shared, fresh) != nil {
		if err := executable.Write(func() error { return write(fresh, mode, k.Store.OpenContent(ctx, f.Digest)) }); err != nil {
			return err
		}
		if !f.Data {
			// Sharing only saves space, and not every file system can.
			_, _ = os.Remove(shared), os.Link(fresh, shared)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.Rename(fresh, path)
}

// write does not sync: isAt notices a file that a power cut left short.
func write(path string, mode fs.FileMode, content io.Reader) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return cmp.Or(err, out.Chmod(mode), out.Close(), os.Chtimes(path, untouched, untouched))
}

// linkLive stands in for a file that was not stored, once it is known to be the same.
func (k Keeper) linkLive(m *Mirror, original string, f file) error {
	live, path := m.Live(original), m.dir+original
	if f.Digest != unreadable {
		now, _ := statOf(live) // Reading it fails too, then.
		if digest, err := k.loadDigests(m.Project.Dir).of(live, now); err != nil || digest != f.Digest {
			return fault.New(fault.File, "%s is not what it was when the run began, and at over %d MiB it was too big to keep. "+
				"Put it back as it was, or start a new run.", live, maxStored>>20)
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.Symlink(live, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// linkRest lets code reach what lies beside it and is not pinned, such as keys or a state file.
func (m *Mirror) linkRest(tree listing) {
	whole, partial := map[string]bool{}, map[string]bool{".": true}
	paths := slices.Clone(tree.Dirs)
	for _, dir := range tree.Dirs {
		whole[dir] = true
	}
	for _, f := range tree.Files {
		paths = append(paths, string(f.Path))
	}
	for _, path := range paths {
		for dir := filepath.Dir(path); filepath.IsLocal(dir) && !whole[dir] && !partial[dir]; dir = filepath.Dir(dir) {
			partial[dir] = true
		}
	}
	for dir := range partial {
		at := filepath.Join(tree.Dir, dir)
		entries, _ := os.ReadDir(m.Live(at)) // This machine need not have the module.
		for _, entry := range entries {
			if dir != "." || !slices.Contains(moduleEntries, entry.Name()) {
				link := filepath.Join(m.dir+at, entry.Name())
				_ = os.Symlink(filepath.Join(m.Live(at), entry.Name()), link) // It fails for the entries that are pinned.
				if _, err := os.Readlink(link); err == nil {
					m.passing = append(m.passing, link)
				}
			}
		}
	}
}
