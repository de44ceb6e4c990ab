package terraform

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/rivet/rivet/internal/data"
)

const defaultWorkspace = "default"

// backend says where state is kept. Its kind is empty when none is declared.
type backend struct {
	kind     string
	settings settings
}

// settings holds a backend's simple values as text, with those of its workspaces block among them.
type settings map[string]string

// locates tells the settings that say which state is meant from credentials and tuning.
func locates(name string) bool {
	return slices.Contains([]string{
		"address", "bucket", "conn_str", "container_name", "hostname", "key", "name", "namespace", "organization", "path",
		"prefix", "schema_name", "secret_suffix", "storage_account_name", "workspace_dir", "workspace_key_prefix",
	}, name)
}

func (b backend) hosted() bool { return b.kind == "cloud" || b.kind == "remote" }

func (b backend) has(kind string, wanted settings) bool {
	for name, value := range wanted {
		if b.settings[name] != value {
			return false
		}
	}
	return b.kind == kind
}

// StateKey is a digest that is the same for any two runs on this machine that change the same
// state, whether or not their directories have been initialised.
func (c Config) StateKey() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(c.stateLocation())))[:32]
}

func (c Config) stateLocation() string {
	declared, location := c.readModule().backend, settings{}
	if saved := c.savedBackend(); saved.kind == declared.kind {
		maps.Copy(location, saved.settings)
	}
	maps.Copy(location, declared.settings)
	maps.Copy(location, c.backendOverrides())
	maps.DeleteFunc(location, func(name, value string) bool { return !locates(name) || value == "" })

	selected, _ := os.ReadFile(c.dataPath("environment"))
	workspace := cmp.Or(c.Workspace, os.Getenv("TF_WORKSPACE"), strings.TrimSpace(string(selected)), defaultWorkspace)
	if declared.kind == "" || declared.kind == "local" {
		file := cmp.Or(location["path"], "terraform.tfstate")
		if workspace != defaultWorkspace {
			file = filepath.Join(cmp.Or(location["workspace_dir"], "terraform.tfstate.d"), workspace, "terraform.tfstate")
		}
		return realPath(absolute(c.Dir, cmp.Or(c.StateOut, c.State, file)))
	}
	if len(location) == 0 {
		// The backend is set up by its own environment variables.
		location["dir"] = realPath(c.Dir)
	}
	return fmt.Sprintf("%q %q %q", declared.kind, workspace, location)
}

// realPath resolves the symbolic links in a path whose end may not exist yet.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return cmp.Or(resolved, path)
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// redirectsBackend reports whether init should follow BackendConfig to wherever it points. If
// the configuration itself has moved the state, that takes a migration, which is the user's call.
func (c Config) redirectsBackend() bool {
	declared, overrides := c.readModule().backend, c.backendOverrides()
	maps.DeleteFunc(declared.settings, func(name, _ string) bool {
		_, overridden := overrides[name]
		return overridden || !locates(name)
	})
	return len(overrides) > 0 && declared.kind != "" && c.savedBackend().has(declared.kind, declared.settings)
}

func (c Config) backendOverrides() settings {
	overrides := settings{}
	for _, setting := range c.BackendConfig {
		if name, value, isPair := strings.Cut(setting, "="); isPair {
			overrides[strings.TrimSpace(name)] = value
		} else {
			maps.Copy(overrides, backendSettings(parse(setting)))
		}
	}
	return overrides
}

func backendSettings(body hcl.Body) settings {
	found := settings{}
	// Nested blocks are reported as errors, but the attributes beside them are still returned.
	all, _ := body.JustAttributes()
	for name, attribute := range all {
		value, _ := attribute.Expr.Value(nil)
		if text, err := convert.Convert(value, cty.String); err == nil && text.IsKnown() && !text.IsNull() {
			found[name] = text.AsString()
		}
	}
	for _, block := range blocks(body, "workspaces") {
		maps.Copy(found, backendSettings(block.Body))
	}
	return found
}

// savedBackend is the backend as init last set it up.
func (c Config) savedBackend() backend {
	var file struct {
		Backend struct {
			Type   string   `json:"type"`
			Config data.Map `json:"config"`
		} `json:"backend"`
	}
	text, _ := os.ReadFile(c.dataPath("terraform.tfstate"))
	if data.Decode(text, &file) != nil {
		return backend{}
	}
	saved := backend{kind: file.Backend.Type, settings: settings{}}
	workspaces, _ := file.Backend.Config["workspaces"].(data.Map)
	for name, value := range data.DeepMerge(file.Backend.Config, workspaces) {
		if value != nil {
			saved.settings[name] = fmt.Sprint(value)
		}
	}
	return saved
}
