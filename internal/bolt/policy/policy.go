// Package policy knows the classes that a project offers to be applied by name.
package policy

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/fault"
)

const (
	kindNone        fault.Kind = "bolt/no-policies-error"
	kindUnavailable fault.Kind = "bolt/unavailable-policy-error"
	kindUnloadable  fault.Kind = "bolt/unloadable-policy-error"
)

// List returns the project's names and globs, each once.
func List(in *project.Project) ([]string, error) {
	if in.Policies == nil {
		return nil, fault.New(kindNone, "%s has no `policies`. List classes there, or start one with `starter policy new NAME`.", in.File())
	}
	listed := []string{}
	for _, name := range in.Policies {
		if !slices.Contains(listed, name) {
			listed = append(listed, name)
		}
	}
	return listed, nil
}

// Manifest is the code that applies policies. It refuses any that the project does not list, or
// whose class cannot be found.
func Manifest(in *project.Project, set *modules.Set, names []string) (string, error) {
	unlisted := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(in.Policies, func(glob string) bool { return doublestar.MatchUnvalidated(glob, name) })
	})
	if len(unlisted) > 0 {
		return "", fault.New(kindUnavailable, "The project has no policy %s. `starter policy show` lists those under `policies` in %s.",
			quoted(unlisted), in.File())
	}
	// A glob lets any text by, and only a name may become code.
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return modules.ValidContentName(name) && hasClass(set, name) })
	if len(missing) > 0 {
		return "", fault.New(kindUnloadable, "There is no class %s. A policy is a class in the manifests directory of the project or of a module.", quoted(missing))
	}
	return "include " + quoted(names) + "\n", nil
}

func quoted(names []string) string { return "'" + strings.Join(names, "', '") + "'" }

// hasClass looks where Puppet would: in the name's own file, and then in those of the names above it.
func hasClass(set *modules.Set, name string) bool {
	parts := strings.Split(name, "::")
	module, found := set.Get(parts[0])
	// Inside another class, it is defined by the rest of its name.
	definition := regexp.MustCompile(`\bclass\s+[\w:]*\b` + parts[len(parts)-1] + `(?:[^\w:]|$)`)
	for ; found && len(parts) > 0; parts = parts[:len(parts)-1] {
		code, _ := os.ReadFile(filepath.Join(module.Dir, "manifests", modules.ContentPath(strings.Join(parts, "::"))+".pp"))
		if definition.Match(code) {
			return true
		}
	}
	return false
}
