package scaffold

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
)

const (
	kindProjectExists    fault.Kind = "bolt/existing-project-error"
	kindPuppetfileExists fault.Kind = "bolt/existing-puppetfile-error"

	nameRule = "start with a lowercase letter, and hold only lowercase letters, digits and underscores"
)

// reservedNames are those under which Bolt loads no project.
var reservedNames = []string{"boltlib", "ctrl", "dir", "file", "log", "out", "prompt", "system"}

// Project is one that is yet to be written.
type Project struct {
	Dir, Name string
	// Modules are on the Forge. The caller installs them.
	Modules []string
}

// NewProject checks that a project can be made in dir, and names it after that if name is empty.
func NewProject(dir, name string, forgeModules []string) (Project, error) {
	p := Project{Dir: dir, Name: cmp.Or(name, filepath.Base(dir)), Modules: forgeModules}
	has := func(entry string) bool { return isTaken(filepath.Join(dir, entry)) }
	switch info, err := os.Stat(dir); {
	case err != nil || !info.IsDir():
		return p, fault.New(fault.File, "There is no directory %s. Make it first.", dir).With("path", dir)
	case has("bolt-project.yaml") && len(forgeModules) > 0:
		return p, fault.New(kindProjectExists, "%s is a project already. Give it modules with `starter module add`.", dir)
	case has("bolt-project.yaml"):
		return p, fault.New(kindProjectExists, "%s is a project already.", dir)
	case has("Boltdir"):
		return p, fault.New(kindProjectExists, "%s has a project in its Boltdir, which would hide a new one.", dir)
	case has("bolt.yaml"):
		return p, fault.New(kindProjectExists, "%s has an older project's bolt.yaml. Move its transport settings to inventory.yaml, "+
			"and the rest to a bolt-project.yaml.", dir)
	case has("Puppetfile") && len(forgeModules) > 0:
		return p, fault.New(kindPuppetfileExists, "%s has a Puppetfile, which --modules would replace. Leave out the flag, or move the file.", dir)
	case !modules.ValidName(p.Name) && name == "":
		return p, fault.New(fault.Validation, "The directory's name, %q, cannot be a project's, which must %s. "+
			"Give one: starter project init NAME", p.Name, nameRule)
	case !modules.ValidName(p.Name):
		return p, fault.New(fault.Validation, "%q cannot be a project's name, which must %s.", name, nameRule)
	case slices.Contains(reservedNames, p.Name):
		return p, fault.New(fault.Validation, "%q cannot be a project's name, as plans' own functions have it. Give another: starter project init NAME", p.Name)
	}
	return p, nil
}

// Write makes the files that the directory lacks. The project's own comes last, so that a failure
// can be tried again.
func (p Project) Write(warn yamlfile.Warn) error {
	for _, name := range []string{".gitignore", "inventory.yaml", "bolt-project.yaml"} {
		path := filepath.Join(p.Dir, name)
		if !isTaken(path) {
			if err := create(path, strings.TrimPrefix(name, "."), fields{Name: p.Name, Modules: p.Modules}); err != nil {
				return err
			}
		} else if ignored, _ := os.ReadFile(path); name == ".gitignore" && !bytes.Contains(ignored, []byte("private_key.pkcs7.pem")) {
			warn.Printf("Your .gitignore is left as it is. Have it ignore private_key.pkcs7.pem, .plugin_cache.json and .modules/.")
		}
	}
	return nil
}
