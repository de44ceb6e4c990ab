package puppet

import (
	"errors"
	"io/fs"
	"os"

	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// CompilerConfig is what the catalogs of one run share.
type CompilerConfig struct {
	Modules *modules.Set
	// ProjectName, if set, makes ProjectDir a module. The compiler works in ProjectDir.
	ProjectName, ProjectDir string
	// HieraConfig and TrustedExternalCommand are absolute paths, or empty.
	HieraConfig, TrustedExternalCommand string
	// Concurrency bounds the compiles in progress; zero means one for each CPU.
	Concurrency int
	// Ruby is the command for a Ruby that has Puppet; empty means to look for one.
	Ruby []string
	// CacheDir is a private directory that speeds up later starts; empty means to keep nothing.
	CacheDir string
}

// compilerSetup is what ruby/project.rb reads.
type compilerSetup struct {
	Modulepath             []string      `json:"modulepath"`
	Modules                []setupModule `json:"modules"`
	HieraConfig            string        `json:"hiera_config,omitempty"`
	TrustedExternalCommand string        `json:"trusted_external_command,omitempty"`
}

type setupModule struct {
	Name string `json:"name"`
	Dir  string `json:"dir"`
}

func (c CompilerConfig) setup() (compilerSetup, error) {
	if err := checkHiera(c.HieraConfig); err != nil {
		return compilerSetup{}, err
	}
	setup := compilerSetup{
		Modulepath: []string{}, Modules: []setupModule{},
		HieraConfig: c.HieraConfig, TrustedExternalCommand: c.TrustedExternalCommand,
	}
	if c.ProjectName != "" {
		setup.Modules = append(setup.Modules, setupModule{c.ProjectName, c.ProjectDir})
	}
	if c.Modules != nil {
		setup.Modulepath = append(setup.Modulepath, c.Modules.Modulepath()...)
		for _, module := range c.Modules.All() {
			if module.Name != c.ProjectName {
				setup.Modules = append(setup.Modules, setupModule{module.Name, module.Dir})
			}
		}
	}
	return setup, nil
}

// checkHiera refuses the older formats, as Bolt does. Puppet checks the rest.
func checkHiera(path string) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return fault.New(fault.File, "The Hiera configuration is unreadable. %v", err)
	}
	if err := yamlfile.CheckCount(path, text); err != nil {
		return err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return fault.New(fault.Parse, "Could not parse the Hiera configuration %s: %v", path, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	pairs := document.Content[0].Content
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i].Value == "version" && pairs[i+1].Value == "5" {
			return nil
		}
	}
	return fault.New(fault.Parse, "The Hiera configuration %s is not of version 5. Convert it, and give it the line 'version: 5'.", path)
}
