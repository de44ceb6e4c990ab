// Package modules finds Puppet modules on a project's modulepath.
package modules

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/builtin"
	"github.com/rivet/rivet/internal/fault"
)

// Module is a directory of Puppet content.
type Module struct {
	Name string
	Dir  string
	// Bundled marks a module from outside the project's modulepath, whose plugins are not synced to targets.
	Bundled bool
	// Builtin marks those of them that are Rivet's own.
	Builtin bool
}

// Search says where modules are, in order of precedence.
type Search struct {
	// ProjectName, if set, makes ProjectDir a module.
	ProjectName string
	ProjectDir  string
	// Modulepath holds absolute directories, .modules included.
	Modulepath []string
}

// Shelf is a directory that was searched, with all of its modules, even those that an earlier one hides.
type Shelf struct {
	Dir     string
	Modules []Module
}

// Set is the modules that a project can see. It is safe for concurrent use.
type Set struct {
	byName     map[string]Module
	modulepath []string
	shelves    []Shelf
	// installed is the set as it would be without the built-ins.
	installed *Set
	// noBuiltins says why they are missing.
	noBuiltins error
}

// Find lists the modules of a search path, then the built-ins, the user's bundle, the distribution's
// modules and an installed Bolt's. The first module of a name wins, and a directory that does not
// exist holds none.
func Find(search Search) (*Set, error) {
	set := &Set{byName: map[string]Module{}}
	if search.ProjectName != "" {
		set.byName[search.ProjectName] = Module{Name: search.ProjectName, Dir: search.ProjectDir}
	}
	for _, dir := range search.Modulepath {
		if err := set.scan(dir, false); err != nil {
			return nil, err
		}
	}
	own := len(set.modulepath)
	// The rest are a convenience: what cannot be read must not stop the project.
	if dir := UserBundle(); isDir(dir) {
		_ = set.scan(dir, true)
	}
	for _, dir := range distributionDirs {
		set.scanDistribution(dir)
	}
	for _, dir := range boltDirs() {
		_ = set.scan(dir, true)
	}
	return set.withBuiltins(own), nil
}

// withBuiltins puts the built-ins at a place on the modulepath, ahead of all that is bundled.
func (s *Set) withBuiltins(place int) *Set {
	whole := &Set{byName: maps.Clone(s.byName), modulepath: s.Modulepath(), shelves: s.Shelves(), installed: s}
	behind := map[string]string{}
	for _, name := range builtin.Names() {
		if other := s.byName[name]; other.Bundled {
			behind[name] = other.Dir
		}
	}
	dir, err := builtin.LayOut(behind)
	if whole.noBuiltins = err; err != nil {
		return whole
	}
	whole.modulepath = slices.Insert(whole.modulepath, place, dir)
	shelf := Shelf{Dir: dir}
	for _, name := range builtin.Names() {
		module := Module{Name: name, Dir: filepath.Join(dir, name), Bundled: true, Builtin: true}
		if other, taken := s.byName[name]; !taken || other.Bundled {
			whole.byName[name] = module
		}
		shelf.Modules = append(shelf.Modules, module)
	}
	whole.shelves = slices.Insert(whole.shelves, place, shelf)
	return whole
}

// Installed leaves out the built-ins. They have only tasks and plans, so they do not stand in for a
// module's plugin, classes or types.
func (s *Set) Installed() *Set { return cmp.Or(s.installed, s) }

// Missing says why the set lacks a module, and how to get it.
func (s *Set) Missing(name string) string {
	if s.noBuiltins != nil && slices.Contains(builtin.Names(), name) {
		return fmt.Sprintf("The module %q is built in, but could not be unpacked: %v. Set TMPDIR to a directory that you can write to.", name, s.noBuiltins)
	}
	return Missing(name)
}

func (s *Set) scan(dir string, bundled bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.File, "Could not list the modules in %s: %v. Check the project's modulepath.", dir, err)
	}
	s.modulepath = append(s.modulepath, dir)
	shelf := Shelf{Dir: dir}
	for _, entry := range entries {
		s.add(&shelf, Module{Name: entry.Name(), Dir: filepath.Join(dir, entry.Name()), Bundled: bundled})
	}
	s.shelves = append(s.shelves, shelf)
	return nil
}

func (s *Set) add(shelf *Shelf, module Module) {
	if !ValidName(module.Name) || !isDir(module.Dir) {
		return
	}
	shelf.Modules = append(shelf.Modules, module)
	if _, taken := s.byName[module.Name]; !taken {
		s.byName[module.Name] = module
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// ValidName reports whether Puppet accepts the name for a module, a task or a parameter.
func ValidName(name string) bool { return namePattern.MatchString(name) }

// Get returns the module of that name.
func (s *Set) Get(name string) (Module, bool) {
	module, ok := s.byName[name]
	return module, ok
}

// All returns every module, sorted by name.
func (s *Set) All() []Module {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b Module) int { return strings.Compare(a.Name, b.Name) })
}

// Modulepath returns the directories searched, an installed Bolt's last. The project's own
// module is in none of them, nor are the distribution's.
func (s *Set) Modulepath() []string { return slices.Clone(s.modulepath) }

// Shelves returns the directories in the order of their precedence, the distribution's included.
func (s *Set) Shelves() []Shelf { return slices.Clone(s.shelves) }

// Synced returns the modules whose plugins go to targets, sorted by name: the required ones, or
// all if none is named. Bundled modules never go.
func (s *Set) Synced(required []string) ([]Module, error) {
	for _, name := range required {
		if _, ok := s.byName[name]; !ok {
			return nil, fault.New(fault.Validation, "A required module is missing. %s", Missing(name)).With("module", name)
		}
	}
	return slices.DeleteFunc(s.All(), func(module Module) bool {
		return module.Bundled || len(required) > 0 && !slices.Contains(required, module.Name)
	}), nil
}

// FindFile resolves "m/p" to the file or directory m/files/p, or else m/p. A reference cannot
// climb out of its module; links that the module itself holds are followed.
func (s *Set) FindFile(reference string) (path string, ok bool) {
	name, rest, _ := strings.Cut(reference, "/")
	module, ok := s.byName[name]
	if !ok || !filepath.IsLocal(rest) {
		return "", false
	}
	for _, path := range []string{filepath.Join(module.Dir, "files", rest), filepath.Join(module.Dir, rest)} {
		if _, err := os.Stat(path); err == nil {
			return path, true
		}
	}
	return "", false
}
