// Package task loads Bolt tasks from modules, checks their parameters, turns a call into a job
// and reads the job's outcome.
package task

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/puppettype"
	"github.com/rivet/rivet/internal/fault"
)

// The kinds of error that this package raises.
const (
	Unknown          fault.Kind = "bolt/unknown-task"
	Invalid          fault.Kind = "bolt/pal-error"
	NoImplementation fault.Kind = "bolt/no-implementation"
)

// Task is a task whose metadata and files have been checked. It is safe for concurrent use.
type Task struct {
	Name     string
	Module   modules.Module
	Metadata Metadata
	// Warnings describe metadata that was ignored.
	Warnings []string

	types    map[string]*puppettype.Type
	programs []*program
}

// Find loads the task "module::name", or a module's init task.
func Find(set *modules.Set, name string) (*Task, error) {
	moduleName, base, qualified := strings.Cut(name, "::")
	if !qualified {
		base = "init"
	}
	if !modules.ValidName(moduleName) || !modules.ValidName(base) {
		return nil, unknown(name, "A task is named module or module::task, in lower-case letters, digits and underscores.")
	}
	module, ok := set.Get(moduleName)
	if !ok {
		return nil, unknown(name, set.Missing(moduleName))
	}
	dir, err := readTasksDir(module)
	if err != nil {
		return nil, err
	}
	if defined := slices.Contains(dir.bases(), base); !defined && module.Builtin {
		return nil, unknown(name, strings.TrimSpace("Rivet's built-in module has no such task. "+set.Advice(moduleName)))
	} else if !defined {
		return nil, unknown(name, fmt.Sprintf("There is no file %s.* in %s. Run `starter task show` to list the tasks.", base, dir.path))
	}
	return dir.load(set, base)
}

func unknown(name, advice string) error {
	return fault.New(Unknown, "Could not find a task named %q. %s", name, advice)
}

// List returns the tasks that are not private, sorted by name. If there are filters, which are
// globs, a name must match one. A task that cannot be loaded becomes a warning.
func List(set *modules.Set, filters []string) (tasks []*Task, warnings []string) {
	for _, module := range set.All() {
		dir, err := readTasksDir(module)
		if err != nil {
			warnings = append(warnings, err.Error())
			continue
		}
		for _, base := range dir.bases() {
			if !matchesAny(filters, dir.taskName(base)) {
				continue
			}
			if task, err := dir.load(set, base); err != nil {
				warnings = append(warnings, err.Error())
			} else if !task.Metadata.Private {
				tasks = append(tasks, task)
			}
		}
	}
	slices.SortFunc(tasks, func(a, b *Task) int { return strings.Compare(a.Name, b.Name) })
	return tasks, warnings
}

func matchesAny(globs []string, name string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, name)
	})
}

// tasksDir is a module's tasks directory, with the names of the files that can be part of a task.
type tasksDir struct {
	module modules.Module
	path   string
	files  []string
}

func readTasksDir(module modules.Module) (tasksDir, error) {
	dir := tasksDir{module: module, path: filepath.Join(module.Dir, "tasks")}
	entries, err := os.ReadDir(dir.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return dir, fault.New(fault.File, "Could not list the tasks of the module %s: %v.", module.Name, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if ext := filepath.Ext(name); ext == ".md" || ext == ".conf" || strings.HasSuffix(name, "~") || !modules.ValidName(stem(name)) {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir.path, name)); err == nil && info.Mode().IsRegular() {
			dir.files = append(dir.files, name)
		}
	}
	return dir, nil
}

func stem(file string) string { return strings.TrimSuffix(file, filepath.Ext(file)) }

func (d tasksDir) bases() []string {
	bases := make([]string, len(d.files))
	for i, file := range d.files {
		bases[i] = stem(file)
	}
	slices.Sort(bases)
	return slices.Compact(bases)
}

func (d tasksDir) taskName(base string) string {
	if base == "init" {
		return d.module.Name
	}
	return d.module.Name + "::" + base
}

func (d tasksDir) load(set *modules.Set, base string) (*Task, error) {
	task := &Task{Name: d.taskName(base), Module: d.module}
	source := metadataFile{task: task.Name, path: filepath.Join(d.path, base+".json")}
	var err error
	if task.Metadata, task.Warnings, err = source.read(); err != nil {
		return nil, err
	}
	if task.types, err = source.parseTypes(set, task.Metadata.Parameters); err != nil {
		return nil, err
	}
	implementations, err := d.implementations(base, task.Metadata, source)
	if err != nil {
		return nil, err
	}
	for _, implementation := range implementations {
		program, err := d.program(set, task.Metadata, implementation, source)
		if err != nil {
			return nil, err
		}
		task.programs = append(task.programs, program)
	}
	return task, nil
}

// implementations returns those that the metadata lists, or else the task's one executable.
func (d tasksDir) implementations(base string, metadata Metadata, source metadataFile) ([]Implementation, error) {
	if metadata.Implementations != nil {
		return metadata.Implementations, nil
	}
	executables := slices.DeleteFunc(slices.Clone(d.files), func(file string) bool {
		return stem(file) != base || filepath.Ext(file) == ".json"
	})
	switch len(executables) {
	case 0:
		return nil, fault.New(Invalid, "The task %s has metadata but nothing to run. Add a file such as %s.sh to %s.", source.task, base, d.path)
	case 1:
		return []Implementation{{Name: executables[0]}}, nil
	}
	return nil, fault.New(Invalid, "The task %s has several executables (%s). Keep one, or list them under \"implementations\" in %s.",
		source.task, strings.Join(executables, ", "), source.path)
}
