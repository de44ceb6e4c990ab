package puppet

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/fault"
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
	Manifest Manifest
}

// Manifest is Puppet code to apply.
type Manifest struct {
	// Name is the file to name in messages; it is empty for code from the command line.
	Name string
	Code string
}

// compilerSetup is what ruby/project.rb reads.
type compilerSetup struct {
	Code                   string        `json:"code"`
	File                   string        `json:"file,omitempty"`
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
	code, err := c.Manifest.text()
	if err != nil {
		return compilerSetup{}, err
	}
	if err := checkHiera(c.HieraConfig); err != nil {
		return compilerSetup{}, err
	}
	setup := compilerSetup{
		Code: code, File: c.Manifest.Name, Modulepath: []string{}, Modules: []setupModule{},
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

// text undoes what editors add. Puppet refuses a byte-order mark, and would copy the carriage
// returns of a heredoc into the files that it manages.
func (m Manifest) text() (string, error) {
	code, _, err := transform.String(unicode.BOMOverride(transform.Nop), m.Code)
	if err != nil || !utf8.ValidString(code) {
		return "", fault.New(KindManifest, "%s is not UTF-8 text. Save it as UTF-8.", strings.TrimSpace("The manifest "+m.Name))
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(code), nil
}

// checkHiera refuses the older formats, as Bolt does. Puppet checks the rest.
func checkHiera(path string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fault.New(fault.File, "Could not read the Hiera configuration: %v", err)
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
