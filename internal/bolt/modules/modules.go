// Package modules finds Puppet modules on a project's modulepath.
package modules

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

// Module is a directory of Puppet content.
type Module struct {
	Name string
	Dir  string
	// Bundled marks a module of an installed Bolt, whose plugins are not synced to targets.
	Bundled bool
}

// Search says where modules are, in order of precedence.
type Search struct {
	// ProjectName, if set, makes ProjectDir a module.
	ProjectName string
	ProjectDir  string
	// Modulepath holds absolute directories, .modules included.
	Modulepath []string
}

// Set is the modules that a project can see. It is safe for concurrent use.
type Set struct {
	byName     map[string]Module
	modulepath []string
}

// Find lists the modules of a search path, then those of an installed Bolt. The first module of
// a name wins, and a directory that does not exist holds none.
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
	for _, dir := range bundledDirs() {
		// Bolt's files are a convenience: an unreadable install must not stop the project.
		_ = set.scan(dir, true)
	}
	return set, nil
}

func (s *Set) scan(dir string, bundled bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.File, "Could not list the modules in %s: %v. Check the project's modulepath.", dir, err)
	}
	s.modulepath = append(s.modulepath, dir)
	for _, entry := range entries {
		module := Module{Name: entry.Name(), Dir: filepath.Join(dir, entry.Name()), Bundled: bundled}
		if _, taken := s.byName[module.Name]; taken || !ValidName(module.Name) {
			continue
		}
		if info, err := os.Stat(module.Dir); err == nil && info.IsDir() {
			s.byName[module.Name] = module
		}
	}
	return nil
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
// module is in none of them.
func (s *Set) Modulepath() []string { return slices.Clone(s.modulepath) }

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
