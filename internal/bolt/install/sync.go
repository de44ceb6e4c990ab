package install

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Change is a module that was installed, replaced or removed.
type Change struct {
	Name string
	// From and To are versions or commits. From is empty for a new module, and To for one that is gone.
	From, To string
}

// arrangement is the difference between a module directory and a Puppetfile.
type arrangement struct {
	fetch []entry
	// keep names what stays as it is.
	keep    []string
	changes []Change
}

// arrange keeps what is already at the right version, unless afresh is set. As with r10k, a module that
// the Puppetfile does not list goes, and a name that starts with a dot stays.
func (i *Installer) arrange(ctx context.Context, moduleDir string, lock []entry, afresh bool) (a arrangement, err error) {
	items, err := os.ReadDir(moduleDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return a, err
	}
	present := map[string]entry{}
	for _, item := range items {
		present[item.Name()] = installed(filepath.Join(moduleDir, item.Name()))
	}
	lock, err = sideBySide(ctx, lock, func(ctx context.Context, e entry) (entry, error) { return i.exact(ctx, e, present[e.name.Module]) })
	if err != nil {
		return a, err
	}
	for _, e := range lock {
		switch old, found := present[e.name.Module]; {
		case found && (e.local || e.is(old) && !afresh):
			a.keep = append(a.keep, e.name.Module)
		case !e.local:
			a.fetch, a.changes = append(a.fetch, e), append(a.changes, Change{Name: e.name.String(), From: old.at(), To: e.at()})
		}
	}
	for _, item := range items {
		if old := present[item.Name()]; strings.HasPrefix(item.Name(), ".") {
			a.keep = append(a.keep, item.Name())
		} else if !slices.ContainsFunc(lock, func(e entry) bool { return e.name.Module == item.Name() }) {
			a.changes = append(a.changes, Change{Name: old.name.String(), From: old.at()})
		}
	}
	return a, nil
}

// stage builds the next state of the module directory.
func (i *Installer) stage(ctx context.Context, w *workspace, a arrangement) error {
	if err := w.begin(); err != nil {
		return err
	}
	_, err := sideBySide(ctx, a.fetch, func(ctx context.Context, e entry) (struct{}, error) {
		return struct{}{}, i.place(ctx, w, e, w.next())
	})
	for _, name := range a.keep {
		if err == nil {
			err = duplicate(filepath.Join(w.moduleDir, name), filepath.Join(w.next(), name))
		}
	}
	return err
}

// place fetches a module by way of the workspace, so that it appears in dir whole or not at all.
func (i *Installer) place(ctx context.Context, w *workspace, e entry, dir string) error {
	fetched := filepath.Join(w.dir, e.name.Module+".fetched")
	if err := i.fetch(ctx, e, fetched); err != nil {
		return err
	}
	if err := flush(fetched); err != nil {
		return err
	}
	return os.Rename(fetched, filepath.Join(dir, e.name.Module))
}
