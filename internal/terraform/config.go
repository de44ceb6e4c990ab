// Package terraform knows the command line of Terraform and OpenTofu: how to ask for each step,
// and how to read the answer. It starts no process itself.
package terraform

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/homedir"
)

// KindValidation marks settings that are wrong before Terraform is run.
const KindValidation fault.Kind = "terraform/validation-error"

// DetailVarFile is the detail of such an error that names a variable file.
const DetailVarFile = "var_file"

// Config is one run's settings. Vars and BackendConfig may hold secrets.
type Config struct {
	// Binary is a name on PATH or a path; empty means terraform, or else tofu.
	Binary   string `json:"binary,omitempty"`
	Dir      string `json:"dir,omitempty"`
	State    string `json:"state,omitempty"`
	StateOut string `json:"state_out,omitempty"`
	// Workspace is empty for the one that the directory has selected.
	Workspace string   `json:"workspace,omitempty"`
	Targets   []string `json:"target,omitempty"`
	VarFiles  []string `json:"var_file,omitempty"`
	// BackendConfig holds key=value settings and names of files, as -backend-config does.
	BackendConfig []string `json:"backend_config,omitempty"`
	Vars          []Var    `json:"var,omitempty"`
}

// Resolve checks the settings and makes paths absolute: Dir and Binary against baseDir, and the
// others against Dir. The other methods expect a resolved Config.
func (c Config) Resolve(baseDir string) (Config, error) {
	baseDir, err := filepath.Abs(baseDir)
	if err != nil {
		return Config{}, fault.New(KindValidation, "The project's directory cannot be found: %v.", err)
	}
	c.Dir = absolute(baseDir, cmp.Or(c.Dir, "."))
	c.State, c.StateOut = absolute(c.Dir, c.State), absolute(c.Dir, c.StateOut)
	c.Targets = mapped(c.Targets, unquoteTarget)
	c.VarFiles = mapped(c.VarFiles, func(path string) string { return absolute(c.Dir, path) })
	c.BackendConfig = mapped(c.BackendConfig, func(setting string) string {
		if strings.Contains(setting, "=") {
			return setting
		}
		return absolute(c.Dir, setting)
	})
	if err := c.validate(); err != nil {
		return Config{}, err
	}
	if strings.Contains(c.Binary, "/") {
		c.Binary = absolute(baseDir, c.Binary)
	}
	if c.Binary, err = Find(c.Binary); err != nil {
		return Config{}, err
	}
	return c, nil
}

func (c Config) validate() error {
	if err := requirePath("Terraform directory", c.Dir, true); err != nil {
		return err
	}
	for _, path := range c.VarFiles {
		if err := requirePath("variable file", path, false); err != nil {
			return fault.From(err).With(DetailVarFile, path)
		}
	}
	for _, setting := range c.BackendConfig {
		if !strings.Contains(setting, "=") {
			if err := requirePath("backend configuration file", setting, false); err != nil {
				return err
			}
		}
	}
	if slices.Contains(c.Targets, "") {
		return fault.New(KindValidation, "A Terraform target is empty. Give a resource address, or leave it out.")
	}
	if c.Workspace != url.PathEscape(c.Workspace) || c.Workspace == "." || c.Workspace == ".." {
		return fault.New(KindValidation, "%q cannot name a workspace. Use letters, digits, - and _.", c.Workspace)
	}
	return validateVars(c.Vars)
}

func requirePath(what, path string, wantDir bool) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(KindValidation, "The %s '%s' does not exist.", what, path)
	case err != nil:
		return fault.New(KindValidation, "The %s cannot be read: %v.", what, err)
	case wantDir && !info.IsDir():
		return fault.New(KindValidation, "The %s '%s' is a file. Name the directory that holds it.", what, path)
	case !wantDir && info.IsDir():
		return fault.New(KindValidation, "The %s '%s' is a directory.", what, path)
	}
	return nil
}

// Find returns the path of a program, given as a name on PATH or a path. An empty name means
// terraform, or else tofu.
func Find(name string) (string, error) {
	if name == "" {
		for _, candidate := range []string{"terraform", "tofu"} {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, nil
			}
		}
		return "", fault.New(KindValidation, "Neither terraform nor tofu is on PATH. Install one, or name it with --binary.")
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fault.New(KindValidation, "Cannot run '%s': %v. Install it, or correct --binary.", name, errors.Unwrap(err))
	}
	return path, nil
}

// absolute expands ~ and ~user, and leaves an empty path empty.
func absolute(base, path string) string {
	if path == "" {
		return ""
	}
	return homedir.Expand(base, path)
}

// unquoteTarget removes the quoting that projects added to get an address through Bolt's shell.
func unquoteTarget(address string) string {
	if len(address) > 1 && address[0] == '\'' && address[len(address)-1] == '\'' {
		return address[1 : len(address)-1]
	}
	if inner, err := strconv.Unquote(address); err == nil {
		return inner
	}
	// In a plain address a backslash can only follow the first quote.
	if before, _, _ := strings.Cut(address, `"`); strings.ContainsAny(before, `\'`) {
		return strings.NewReplacer(`\"`, `"`, `\[`, `[`, `\]`, `]`, `\ `, ` `, `['"`, `["`, `"']`, `"]`).Replace(address)
	}
	return address
}

func mapped(items []string, change func(string) string) (changed []string) {
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}
