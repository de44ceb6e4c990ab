// Package project finds a Bolt project and folds its settings over the defaults files.
package project

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/homedir"
)

const (
	kindNotFound      fault.Kind = "bolt/project-error"
	kindWorldWritable fault.Kind = "bolt/world-writable-error"

	projectFile    = "bolt-project.yaml"
	embeddedDir    = "Boltdir"
	managedModules = ".modules"
	systemDefaults = "/etc/puppetlabs/bolt/bolt-defaults.yaml"
	userDefaults   = "~/.puppetlabs/etc/bolt/bolt-defaults.yaml"
	userProject    = "~/.puppetlabs/bolt"
)

// Project holds the settings in force. Every path in it is absolute.
type Project struct {
	// Dir need not exist when it is the fallback, ~/.puppetlabs/bolt.
	Dir string
	// Name is empty for a project that is not a module.
	Name string
	// Modulepath ends with the project's .modules.
	Modulepath []string

	HieraConfig            string
	ApplySettings          data.Map
	TrustedExternalCommand string

	Concurrency        int
	CompileConcurrency int
	// Format is "human" or "json".
	Format    string
	SaveRerun bool
	RerunFile string
	// Tasks and Plans hold the patterns of those to list. Nil lists all.
	Tasks, Plans []string
	// Policies holds the patterns of the classes that can be applied by name. It is nil if not set.
	Policies []string `json:"-"`
	// ScriptInterpreter applies the interpreters option to scripts as well as tasks.
	ScriptInterpreter bool
	DisabledWarnings  []string

	// These may hold _plugin references, which are resolved on first need.
	PluginHooks       data.Map
	Plugins           data.Map
	InventoryConfig   data.Map
	ModuleInstall     data.Map
	PuppetDB          data.Map
	PuppetDBInstances data.Map

	// PluginCacheTTL is in seconds. Zero turns the cache off.
	PluginCacheTTL int

	// Output is not pinned with a run.
	Output Output `json:"-"`
}

// Find loads the project in named, which is BOLT_PROJECT, else in flagDir, else the nearest one at
// or above the working directory, else the user's own.
func Find(named, flagDir string, warn yamlfile.Warn) (*Project, error) {
	dir, err := locate(named, flagDir)
	if err != nil {
		return nil, err
	}
	return Open(dir, warn)
}

// Open loads the project in dir, which Find has located before.
func Open(dir string, warn yamlfile.Warn) (*Project, error) {
	return load(dir, []string{systemDefaults, homedir.Expand("/", userDefaults)}, warn)
}

func locate(named, flagDir string) (string, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return "", fault.New(kindNotFound, "Could not find the working directory: %v. Change to one that exists.", err)
	}
	if named != "" {
		return existing(homedir.Expand(cwd, named), "BOLT_PROJECT")
	}
	var dir string
	if flagDir == "" {
		dir = nearest(cwd)
	} else if dir, err = existing(homedir.Expand(cwd, flagDir), "--project"); err != nil {
		return "", err
	} else if embedded := filepath.Join(dir, embeddedDir); isDir(embedded) {
		dir = embedded
	}
	if info, err := os.Stat(dir); err == nil && info.Mode().Perm()&0o002 != 0 {
		return "", fault.New(kindWorldWritable,
			"The project directory %s is world-writable, so any user could change what runs. "+
				"Run 'chmod o-w' on it, or name it in BOLT_PROJECT to use it as it is.", dir)
	}
	return dir, nil
}

func existing(dir, namedBy string) (string, error) {
	if !isDir(dir) {
		return "", fault.New(kindNotFound, "Could not find a project at %s. Give %s the directory that holds %s.", dir, namedBy, projectFile)
	}
	return dir, nil
}

func nearest(cwd string) string {
	// The shell's idea of the directory may pass through a link, whose parents are not its own.
	if physical, err := filepath.EvalSymlinks(cwd); err == nil {
		cwd = physical
	}
	for dir := cwd; ; dir = filepath.Dir(dir) {
		if embedded := filepath.Join(dir, embeddedDir); isDir(embedded) {
			return embedded
		}
		if _, err := os.Stat(filepath.Join(dir, projectFile)); err == nil {
			return dir
		}
		if dir == filepath.Dir(dir) {
			return homedir.Expand(cwd, userProject)
		}
	}
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// File is the project's own settings, which need not exist.
func (p *Project) File() string { return filepath.Join(p.Dir, projectFile) }

// Path makes a path from the project's files absolute, expanding ~ and ~user.
func (p *Project) Path(path string) string { return homedir.Expand(p.Dir, path) }

// WithModulepath returns a copy that searches dirs and then .modules.
func (p *Project) WithModulepath(dirs []string) *Project {
	managed := p.Path(managedModules)
	changed := *p
	changed.Modulepath = slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool { return dir == managed })
	changed.Modulepath = append(changed.Modulepath, managed)
	return &changed
}

// WithCompiler returns a copy with what --hiera-config and --compile-concurrency gave. A zero
// value keeps the project's setting.
func (p *Project) WithCompiler(hieraConfig string, concurrency int) (*Project, error) {
	changed := *p
	if hieraConfig != "" {
		changed.HieraConfig = p.Path(hieraConfig)
		if !isFile(changed.HieraConfig) {
			return nil, fault.New(fault.File, "--hiera-config names %s, which is not a file. Correct the path.", changed.HieraConfig).
				With("path", changed.HieraConfig)
		}
	}
	if concurrency >= compileLimit() {
		return nil, fault.New(fault.Validation, "--compile-concurrency must be less than %d, which is twice this machine's cores.", compileLimit())
	}
	changed.CompileConcurrency = cmp.Or(concurrency, p.CompileConcurrency)
	return &changed, nil
}

// Search says where the project's modules are.
func (p *Project) Search() modules.Search {
	return modules.Search{ProjectName: p.Name, ProjectDir: p.Dir, Modulepath: p.Modulepath}
}

// Unless returns warn, or nil if disable-warnings lists Bolt's ID for that kind of warning.
func (p *Project) Unless(id string, warn yamlfile.Warn) yamlfile.Warn {
	if slices.Contains(p.DisabledWarnings, id) {
		return nil
	}
	return warn
}
