package scaffold

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

const (
	kindUnnamed      fault.Kind = "bolt/unnamed-project-error"
	kindPlanExists   fault.Kind = "bolt/existing-plan-error"
	kindPolicyExists fault.Kind = "bolt/existing-policy-error"
)

// scriptReference is the form that finds a script wherever its plan is run.
var scriptReference = regexp.MustCompile(`^[a-z][a-z0-9_]*/(scripts|files)/.+$`)

// Plan says what kind of plan to start.
type Plan struct {
	Name string
	// Puppet chooses that language over YAML.
	Puppet bool
	// Script, if set, is what the plan runs.
	Script string
}

// Write makes the plan's file, and returns its path.
func (p Plan) Write(in *project.Project, set *modules.Set) (string, error) {
	if in.Name == "" {
		return "", unnamed(kindUnnamed, in)
	}
	stem, err := stemOf(in, "plan", "plans", p.Name)
	if err != nil {
		return "", err
	}
	for _, path := range []string{stem + ".pp", stem + ".yaml"} {
		if isTaken(path) {
			return "", fault.New(kindPlanExists, "There is already a plan %s, in %s.", p.Name, path)
		}
	}
	if p.Script != "" {
		if err := checkScript(in, set, p.Script); err != nil {
			return "", err
		}
	}
	extension := ".yaml"
	if p.Puppet {
		extension = ".pp"
	}
	return stem + extension, create(stem+extension, "plan"+extension, fields{Name: p.Name, Script: p.Script})
}

func checkScript(in *project.Project, set *modules.Set, script string) error {
	if !scriptReference.MatchString(script) {
		return fault.New(fault.Usage, "--script takes MODULE/scripts/FILE or MODULE/files/FILE, such as %s/scripts/deploy.sh, and not a path.", in.Name)
	}
	path, _ := set.FindFile(script)
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return fault.New(fault.File, "There is no script %s on the modulepath.", script).With("path", script)
	}
	return nil
}

// Policy makes a class, and lists it among the project's policies. It returns the class's path.
func Policy(in *project.Project, name string) (string, error) {
	if in.Name == "" {
		return "", unnamed(fault.Validation, in)
	}
	stem, err := stemOf(in, "policy", "manifests", name)
	if err != nil {
		return "", err
	}
	path := stem + ".pp"
	if isTaken(path) {
		return "", fault.New(kindPolicyExists, "There is already a class %s, in %s. To make it a policy, list it under `policies` in %s.", name, path, in.File())
	}
	if err := create(path, "policy.pp", fields{Name: name}); err != nil || slices.Contains(in.Policies, name) {
		return path, err
	}
	if err := listPolicy(in.File(), name); err != nil {
		_ = os.Remove(path) // If it stays, the next attempt says how to list it.
		return "", err
	}
	return path, nil
}

func listPolicy(projectFile, name string) error {
	path, err := filepath.EvalSymlinks(projectFile)
	if err != nil {
		return unwritable(projectFile, err)
	}
	raw, err := textfile.ReadBytes(path)
	if err != nil {
		return err
	}
	edited, placed := yamlfile.Append(raw, "policies", name)
	if !placed {
		return fault.New(fault.File, "Could not find where %s belongs in %s. Add it to `policies` by hand, and run the command again.", name, projectFile)
	}
	if err := renameio.WriteFile(path, edited, 0o644); err != nil {
		return unwritable(projectFile, err)
	}
	return nil
}

func unnamed(kind fault.Kind, in *project.Project) error {
	return fault.New(kind, "The project in %s has no name, so it can have no plans or policies. Set `name` in its bolt-project.yaml, "+
		"or start a project here with `starter project init`.", in.Dir)
}

// stemOf is the path, less its extension, at which Puppet looks for a name.
func stemOf(in *project.Project, what, dir, name string) (string, error) {
	switch module, _, _ := strings.Cut(name, "::"); {
	case !modules.ValidContentName(name):
		return "", fault.New(fault.Validation, "%q cannot be a %s's name. Its parts are joined by ::, as in %s::web, and each must %s.", name, what, in.Name, nameRule)
	case module != in.Name:
		return "", fault.New(fault.Validation, "A %s's name must begin with the project's, as in %s::%s.", what, in.Name, name)
	case name == in.Name+"::init":
		return "", fault.New(fault.Validation, "Puppet knows the %s in %s/init by the project's name alone. Call it %s.", what, dir, in.Name)
	}
	return filepath.Join(in.Dir, dir, modules.ContentPath(name)), nil
}
