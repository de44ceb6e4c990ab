package install

import (
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

// projectFile is a bolt-project.yaml as it was read.
type projectFile struct {
	path  string
	raw   []byte
	specs []spec
}

func readProjectFile(path string) (file projectFile, err error) {
	if !exists(path) {
		return file, fault.New("bolt/missing-project-config-error", "There is no %s to install modules for. "+
			"Change to a project's directory, or make one with `starter project init`.", path)
	}
	file.path = path
	if file.raw, err = textfile.ReadBytes(path); err != nil {
		return file, err
	}
	document, err := yamlfile.Parse(path, file.raw, nil)
	if err != nil {
		return file, err
	}
	settings, err := document.Map()
	if err != nil {
		return file, err
	}
	file.specs, err = readSpecs(settings["modules"], document.Root().Key("modules"))
	return file, err
}

func (f projectFile) withModule(name string) ([]byte, error) {
	edited, placed := yamlfile.Append(f.raw, "modules", name)
	if !placed {
		return nil, fault.New(fault.File, "Could not find where %s belongs in %s. Add it to `modules` by hand, and run `starter module install --force`.", name, f.path)
	}
	return edited, nil
}
