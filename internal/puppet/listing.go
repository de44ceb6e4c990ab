package puppet

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
)

// Limits of a bundle, before compression.
const (
	MaxBundleBytes   = 256 << 20
	MaxBundleEntries = 100_000
)

// entry is a file or directory, with symbolic links followed.
type entry struct {
	name, source string
	info         fs.FileInfo
}

// listing is made before anything is read, so that a bundle past its limits is refused quickly.
type listing struct {
	entries []entry
	bytes   int64
}

// addModules lists some folders of each module, in the order of their names.
func (l *listing) addModules(mods []modules.Module, folders []string) error {
	byName := func(a, b modules.Module) int { return strings.Compare(a.Name, b.Name) }
	for _, module := range slices.SortedStableFunc(slices.Values(mods), byName) {
		root, err := os.Stat(module.Dir)
		if err != nil {
			return unreadable(err)
		}
		for _, folder := range folders {
			if err := l.add(path.Join(module.Name, folder), filepath.Join(module.Dir, folder), []fs.FileInfo{root}); err != nil {
				return err
			}
		}
	}
	return nil
}

// add lists a tree. It leaves out links that lead nowhere or back to one of the parents, and
// special files.
func (l *listing) add(name, source string, parents []fs.FileInfo) error {
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ELOOP), errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return unreadable(err)
	case info.Mode().IsRegular():
		l.bytes += info.Size()
		return l.record(entry{name, source, info})
	case !info.IsDir(), path.Base(name) == ".rivet", leadsUp(source, info, parents):
		return nil
	}
	if err := l.record(entry{name, source, info}); err != nil {
		return err
	}
	children, err := os.ReadDir(source)
	if err != nil {
		return unreadable(err)
	}
	for _, child := range children {
		if err := l.add(path.Join(name, child.Name()), filepath.Join(source, child.Name()), append(parents, info)); err != nil {
			return err
		}
	}
	return nil
}

// leadsUp reports whether a directory is a link to one that holds it. Following such a link would
// loop, and could take in the whole project with its inventory and Hiera data.
func leadsUp(source string, info fs.FileInfo, parents []fs.FileInfo) bool {
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return true
	}
	if link, err := os.Lstat(source); err != nil || link.IsDir() {
		return false
	}
	for dir := source; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if above, err := os.Stat(dir); err == nil && os.SameFile(above, info) {
			return true
		}
	}
	return false
}

func (l *listing) record(item entry) error {
	l.entries = append(l.entries, item)
	if l.bytes <= MaxBundleBytes && len(l.entries) <= MaxBundleEntries {
		return nil
	}
	return fault.New(fault.Limit, "The modules to send to targets pass the limit of %d MiB or %d files, at %s. "+
		"Move large files out of the modules, or name the modules that you need with --required-modules.",
		MaxBundleBytes>>20, MaxBundleEntries, item.source)
}

func unreadable(err error) error {
	return fault.New(fault.File, "Could not pack the modules for the targets: %v", err)
}
