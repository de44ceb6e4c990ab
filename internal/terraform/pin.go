package terraform

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

const defaultWorkspace = "default"

// Pinned is a run's settings, with the backend and the workspace that they meant when it began.
//
// Terraform keeps that choice in the directory's .terraform, where anyone may change it at any
// time. So a run reads it once, and its steps use a data directory that only ever serves the same
// choice. Pinned is stored with the run, and may hold secrets.
type Pinned struct {
	Config
	// Declared is the configuration's backend block, and Overrides what BackendConfig lays over it.
	Declared  backend  `json:"declared"`
	Overrides settings `json:"overrides,omitempty"`
	// BackendFiles holds the files that BackendConfig names, by path.
	BackendFiles map[string][]byte `json:"backend_files,omitempty"`
	// Env holds the variables with which the backend finds its state.
	Env map[string]string `json:"env,omitempty"`
	// Record is what init had recorded in the directory, if that is the run's backend.
	Record []byte `json:"record,omitempty"`
	// SharedData is the directory's own data directory, and OwnData the run's. OwnData is empty
	// if there is no backend to choose. Both are as TF_DATA_DIR takes them.
	SharedData string `json:"shared_data"`
	OwnData    string `json:"own_data,omitempty"`
	// StateKey is a digest that is the same for any two runs on this machine that change the same
	// state, whether or not their directories have been initialised.
	StateKey string `json:"state_key"`
}

// Pin fixes the state that a resolved Config means just now. It changes nothing on disk. The
// run's data directory will be under spare if the configuration's own is read-only. A caller
// that takes one step at once needs no spare.
func (c Config) Pin(spare string) (Pinned, error) {
	module := c.readModule()
	p := Pinned{Config: c, Declared: module.backend, SharedData: cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"), Env: map[string]string{}}
	for _, name := range locatingVariables(p.Declared.Kind) {
		p.Env[name] = os.Getenv(name)
	}
	selected, workspaceErr := readIfThere(p.shared("environment"))
	record, recordErr := readIfThere(p.shared(recordName))
	if err := cmp.Or(workspaceErr, recordErr, p.readOverrides()); err != nil {
		return Pinned{}, fault.New(KindValidation, "Cannot tell which state is meant: %v.", err)
	}
	p.Workspace = cmp.Or(c.Workspace, os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)))

	recorded := recordedBackend(record)
	if len(c.BackendConfig) == 0 || recorded.madeFrom(p.Declared, p.Overrides) {
		p.Record = record
	}
	if p.Declared.Kind != "" || len(record) > 0 || len(c.BackendConfig) > 0 {
		p.OwnData = p.chooseDataDir(spare)
	}
	p.StateKey = digest(p.stateLocation())
	if !module.sound {
		return p, nil // Terraform names the mistake.
	}
	return p, p.checkNotMoved(recorded)
}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (p *Pinned) readOverrides() error {
	p.Overrides, p.BackendFiles = settings{}, map[string][]byte{}
	for _, setting := range p.BackendConfig {
		if name, value, isPair := strings.Cut(setting, "="); isPair {
			p.Overrides[strings.TrimSpace(name)] = value
			continue
		}
		content, err := os.ReadFile(setting)
		if err != nil {
			return err
		}
		body, sound := parse(setting, content)
		if !sound {
			p.Overrides[setting] = opaque // No record matches, so init runs, and names the mistake.
		}
		p.BackendFiles[setting] = content
		maps.Copy(p.Overrides, backendSettings(body))
	}
	return nil
}

// checkNotMoved lets BackendConfig lead to any state. But if the configuration itself has moved
// the state since the last init, that takes a migration, which is the user's call.
func (p Pinned) checkNotMoved(inDirectory backend) error {
	if len(p.BackendConfig) == 0 {
		return nil // Terraform compares the block with the record.
	}
	kept := recordedBackend(contentOf(p.own(recordName)))
	if inDirectory.Kind == "" && kept.Kind == "" || inDirectory.follows(p.Declared, p.Overrides) || kept.follows(p.Declared, p.Overrides) {
		return nil
	}
	return fault.New(Init.errorKind(), "The backend block has changed since the last init. %s", p.migrationAdvice())
}

func (c Config) migrationAdvice() string {
	return fmt.Sprintf("Rivet does not move state. Run init yourself in %s, with -migrate-state or -reconfigure.", c.Dir)
}

// checkUnedited keeps an edit of the backend block, or a checkout, from redirecting a run.
func (p Pinned) checkUnedited(declared backend) error {
	if declared.Kind == p.Declared.Kind && maps.Equal(location(declared.Settings, p.Overrides), location(p.Declared.Settings, p.Overrides)) {
		return nil
	}
	return fault.New(KindValidation,
		"The backend block in %s was changed after this run began, and names another state. This step was not taken. Start a new run.", p.Dir)
}

// AfterChange returns the settings for the steps that follow a change: they read the state that
// it wrote and, as in Bolt, are not limited to its targets.
func (p Pinned) AfterChange() Pinned {
	p.State, p.StateOut, p.Targets = cmp.Or(p.StateOut, p.State), "", nil
	return p
}

// StateFile is the file that the run's changes are written to, or empty if its backend is not local.
func (p Pinned) StateFile() string {
	if !p.Declared.local() {
		return ""
	}
	place := p.location()
	file := cmp.Or(place["path"], "terraform.tfstate")
	if workspace := cmp.Or(p.Workspace, defaultWorkspace); workspace != defaultWorkspace {
		file = filepath.Join(cmp.Or(place["workspace_dir"], "terraform.tfstate.d"), workspace, "terraform.tfstate")
	}
	return absolute(p.Dir, cmp.Or(p.StateOut, p.State, file))
}

// WritesTo reports whether file is StateFile.
func (p Pinned) WritesTo(file string) bool {
	return p.Declared.local() && realPath(file) == realPath(p.StateFile())
}

// IsIn reports whether dir is the run's configuration.
func (p Pinned) IsIn(dir string) bool { return realPath(dir) == realPath(p.Dir) }

func (p Pinned) location() settings {
	recorded := recordedBackend(p.Record)
	if recorded.Kind != p.Declared.Kind {
		recorded = backend{}
	}
	return location(recorded.Settings, p.Declared.Settings, p.Overrides)
}

func (p Pinned) stateLocation() string {
	if p.Declared.local() {
		return realPath(p.StateFile())
	}
	place := p.location()
	if len(place) == 0 {
		// The backend is set up by its own environment variables.
		place["dir"] = realPath(p.Dir)
	}
	return fmt.Sprintf("%q %q %q", p.Declared.Kind, cmp.Or(p.Workspace, defaultWorkspace), place)
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

// realPath resolves the symbolic links in a path whose end may not exist yet.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}
