package site

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/inventory"
)

// Reading says how one run or command reads the project. Paths are relative to the project.
type Reading struct {
	Modulepath    []string
	InventoryFile string
	InventoryText string
	Overrides     data.Map
	// PuppetDB names the instance that is the default, if the unnamed one is not.
	PuppetDB string
	// HieraConfig and CompileConcurrency, if set, beat the project's settings.
	HieraConfig        string
	CompileConcurrency int
	// PluginCache is the file for plugins' answers. Fresh ignores what it holds.
	PluginCache string
	Fresh       bool
	// Modules, Answers and ReadInventory are optional. They give a run the versions that it began with.
	Modules       *modules.Set
	Answers       plugin.Answers
	ReadInventory func(path string) ([]byte, error)

	Prompt func(ctx context.Context, message string) (string, error)
	Warn   yamlfile.Warn
}

// Content is the project's modules and plugins, as one run or command sees them.
type Content struct {
	Project *project.Project
	Modules *modules.Set
	Plugins *plugin.Resolver
	reading Reading
}

// Read finds a project's modules.
func Read(base *project.Project, reading Reading) (*Content, error) {
	base, err := base.WithCompiler(reading.HieraConfig, reading.CompileConcurrency)
	if err != nil {
		return nil, err
	}
	c := &Content{Project: base, reading: reading}
	if len(reading.Modulepath) > 0 {
		dirs := make([]string, len(reading.Modulepath))
		for i, dir := range reading.Modulepath {
			dirs[i] = base.Path(dir)
		}
		c.Project = base.WithModulepath(dirs)
	}
	if c.Modules = reading.Modules; c.Modules == nil {
		if c.Modules, err = modules.Find(c.Project.Search()); err != nil {
			return nil, err
		}
	}
	c.Plugins = c.resolver(reading.Fresh, reading.Answers)
	return c, nil
}

// FreshPlugins asks anew, whatever has been answered or cached.
func (c *Content) FreshPlugins() *plugin.Resolver { return c.resolver(true, nil) }

func (c *Content) resolver(fresh bool, answers plugin.Answers) *plugin.Resolver {
	return plugin.NewResolver(plugin.Config{
		ProjectDir: c.Project.Dir, Modules: c.Modules, Settings: c.Project.Plugins, CacheTTL: c.Project.PluginCacheTTL,
		CacheFile: c.reading.PluginCache, Fresh: fresh, Answers: answers, Prompt: c.reading.Prompt, Warn: c.reading.Warn,
		PuppetDB: plugin.PuppetDBConfig{
			Settings: c.Project.PuppetDB, Instances: c.Project.PuppetDBInstances, Default: c.reading.PuppetDB,
			QuietOnMissingFacts: slices.Contains(c.Project.DisabledWarnings, "puppetdb_missing_fact"),
		},
	})
}

// Inventory loads the inventory.
func (c *Content) Inventory(ctx context.Context) (*inventory.Inventory, error) {
	source := inventory.Source{
		Project: c.Project, Plugins: c.Plugins, Text: c.reading.InventoryText,
		Overrides: withContainers(c.reading.Overrides), Warn: c.reading.Warn, Read: c.reading.ReadInventory,
	}
	if c.reading.InventoryFile != "" {
		source.File = c.Project.Path(c.reading.InventoryFile)
	}
	return inventory.Load(ctx, source)
}

// InventoryKey is the name under which the inventory's facts are stored. It stays the same when
// the project is moved or checked out elsewhere.
func InventoryKey(base *project.Project, reading Reading) string {
	switch {
	case reading.InventoryText != "":
		return "BOLT_INVENTORY"
	case reading.InventoryFile == "":
		return "inventory.yaml"
	}
	return Within(base.Dir, base.Path(reading.InventoryFile))
}

// InventoryKey is that of the inventory which c loads.
func (c *Content) InventoryKey() string { return InventoryKey(c.Project, c.reading) }

// Within makes an absolute path relative to dir, if it is inside dir.
func Within(dir, path string) string {
	if relative, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// FindFile resolves a script or an upload: a path, or else MODULE/PATH. It finds the live file.
func (c *Content) FindFile(reference string) (string, error) {
	path := c.Project.Path(reference)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	live, err := modules.Find(c.Project.Search())
	if err != nil {
		return "", err
	}
	if inModule, found := live.FindFile(reference); found {
		return inModule, nil
	}
	return "", fault.New(fault.File, "There is no file %q, neither as a path nor as MODULE/PATH on the modulepath.", reference).
		With("path", reference)
}

// withContainers gives each connection flag to the container transports too, if they have that option.
func withContainers(overrides data.Map) data.Map {
	containers := data.Map{}
	for _, transport := range []string{"docker", "podman"} {
		options, known := maps.Clone(schema.Get[data.Map](overrides, "ssh")), schema.Config().Fields[transport].Fields
		if maps.DeleteFunc(options, func(name string, _ any) bool { return known[name] == nil }); len(options) > 0 {
			containers[transport] = options
		}
	}
	return data.DeepMerge(containers, overrides)
}
