package plan

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rivet/rivet/internal/bolt/modules"
)

// File is a file in a module's plans directory.
type File struct {
	// Name is the plan's. It is empty if Puppet finds no plan by this file's name.
	Name   string
	Path   string
	Module modules.Module
}

// Files lists, by name, those that are plans or look like one. It needs no Puppet.
func Files(set *modules.Set) (files []File) {
	for _, module := range set.All() {
		dir := filepath.Join(module.Dir, "plans")
		// The pattern is sound, and Puppet too finds nothing in a directory that it cannot read.
		found, _ := doublestar.Glob(os.DirFS(dir), "**/[^.]*.{pp,yaml,yml}", doublestar.WithFilesOnly())
		for _, relative := range found {
			files = append(files, File{Name: nameOf(module.Name, relative), Path: filepath.Join(dir, relative), Module: module})
		}
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Path, b.Path)) })
	return slices.CompactFunc(files, func(a, b File) bool { return a.Name == b.Name && a.Name != "" })
}

func nameOf(module, relative string) string {
	stem := strings.TrimSuffix(relative, path.Ext(relative))
	segments := strings.Split(stem, "/")
	switch {
	case path.Ext(relative) == ".yml" || slices.ContainsFunc(segments, func(segment string) bool { return !modules.ValidName(segment) }):
		return ""
	case stem == "init":
		return module
	}
	return module + "::" + strings.Join(segments, "::")
}

// Names lists the plans that match one of the patterns, or all if there are none.
func Names(set *modules.Set, patterns []string) (names []string) {
	for _, file := range Files(set) {
		matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, file.Name) }
		if file.Name != "" && (len(patterns) == 0 || slices.ContainsFunc(patterns, matches)) {
			names = append(names, file.Name)
		}
	}
	return names
}
