package project

import (
	"cmp"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/homedir"
)

const defaultConcurrency = 100

var moduleName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func load(dir string, defaultsFiles []string, warn yamlfile.Warn) (*Project, error) {
	files := &layers{values: data.Map{}, places: map[string]*yamlfile.Place{}, logPlaces: map[string]*yamlfile.Place{}}
	for _, path := range defaultsFiles {
		if err := files.read(path, defaultsSchema(), warn); err != nil {
			return nil, err
		}
	}
	if err := files.read(filepath.Join(dir, projectFile), projectSchema(), warn); err != nil {
		return nil, err
	}
	project := fromSettings(dir, files.values)
	for _, message := range files.unknown {
		project.Unless("unknown_option", warn).Printf("%s", message)
	}
	project.Output = files.output(project, warn)
	if err := files.validate(project); err != nil {
		return nil, err
	}
	modulepath, err := files.modulepath(project)
	if err != nil {
		return nil, err
	}
	return project.WithModulepath(modulepath), nil
}

func fromSettings(dir string, settings data.Map) *Project {
	text := func(key string) string { return schema.Get[string](settings, key) }
	object := func(key string) data.Map { return schema.Get[data.Map](settings, key) }
	project := &Project{
		Dir:                dir,
		Name:               text("name"),
		HieraConfig:        homedir.Expand(dir, cmp.Or(text("hiera-config"), "hiera.yaml")),
		ApplySettings:      object("apply-settings"),
		Concurrency:        cmp.Or(schema.GetInt(settings, "concurrency"), defaultConcurrency),
		CompileConcurrency: cmp.Or(schema.GetInt(settings, "compile-concurrency"), runtime.NumCPU()),
		Format:             "human",
		SaveRerun:          settings["save-rerun"] != false,
		RerunFile:          homedir.Expand(dir, cmp.Or(text("rerunfile"), ".rerun.json")),
		Tasks:              schema.GetStrings(settings, "tasks"),
		Plans:              schema.GetStrings(settings, "plans"),
		Policies:           schema.GetStrings(settings, "policies"),
		ScriptInterpreter:  schema.Get[bool](object("future"), "script_interpreter"),
		DisabledWarnings:   schema.GetStrings(settings, "disable-warnings"),
		PluginHooks:        object("plugin-hooks"),
		Plugins:            object("plugins"),
		InventoryConfig:    object("inventory-config"),
		ModuleInstall:      object("module-install"),
		PuppetDB:           object("puppetdb"),
		PuppetDBInstances:  object("puppetdb-instances"),
		PluginCacheTTL:     schema.GetInt(object("plugin-cache"), "ttl"),
	}
	if text("format") == "json" {
		project.Format = "json"
	}
	if command := text("trusted-external-command"); command != "" {
		project.TrustedExternalCommand = homedir.Expand(dir, command)
	}
	// Unknown keys were reported as ignored, so they must not reach Puppet.
	known := projectSchema().Fields["apply-settings"].Fields
	for key, value := range project.ApplySettings {
		if known[key] == nil || value == nil {
			delete(project.ApplySettings, key)
		}
	}
	return project
}

func (l *layers) validate(project *Project) error {
	if at := l.places["name"]; at != nil && !moduleName.MatchString(project.Name) {
		return schema.Invalid(at, "must start with a lowercase letter, and hold only lowercase letters, digits and underscores.")
	}
	if project.CompileConcurrency >= compileLimit() {
		return schema.Invalid(l.places["compile-concurrency"], "must be less than %d, which is twice this machine's cores.", compileLimit())
	}
	return cmp.Or(
		l.requireFile("hiera-config", project.HieraConfig, project.Path("hiera.yaml")),
		l.requireFile("trusted-external-command", project.TrustedExternalCommand, ""),
	)
}

func compileLimit() int { return 2 * runtime.NumCPU() }

// requireFile checks a path that was changed from its default.
func (l *layers) requireFile(key, path, byDefault string) error {
	if path != byDefault && !isFile(path) {
		return fault.New(fault.File, "%s: %s names %s, which is not a file. Correct the path, which is relative to the project.",
			l.places[key], key, path).With("path", path)
	}
	return nil
}

func (l *layers) modulepath(project *Project) ([]string, error) {
	listed := schema.GetStrings(l.values, "modulepath")
	switch joined := l.values["modulepath"].(type) {
	case nil:
		listed = []string{"modules"}
	case string:
		listed = filepath.SplitList(joined)
	}
	var dirs []string
	for _, dir := range listed {
		if project.Path(dir) == project.Path(managedModules) {
			return nil, schema.Invalid(l.places["modulepath"], "lists %s, which is always searched last. Remove it.", managedModules)
		}
		if dir != "" {
			dirs = append(dirs, project.Path(dir))
		}
	}
	return dirs, nil
}
