package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
)

// Files maps paths in a project to their content. One that starts with #! is made executable.
type Files map[string]string

// Project is a Bolt project in a temporary directory. The lab's ssh_config supplies the key and
// known hosts, so an inventory of `targets: [h1]` logs in as root.
type Project struct {
	Dir string
	// Env is the environment of the programs. Later entries win.
	Env []string

	t   testing.TB
	bin string
}

// NewProject makes a project named "demo", whose local server stops with the test.
func NewProject(t testing.TB, files Files) *Project {
	t.Helper()
	p := &Project{Dir: t.TempDir(), t: t, bin: Program("")}
	p.Env = append(slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "TEMPORAL_") || strings.HasPrefix(setting, "BOLT_") || strings.HasPrefix(setting, "RIVET_")
	}), "HOME="+t.TempDir(), "CHECKPOINT_DISABLE=1", "PATH="+Program("")+":"+os.Getenv("PATH"))
	p.Write("bolt-project.yaml", "name: demo\n")
	for path, content := range files {
		p.Write(path, content)
	}
	t.Cleanup(func() { p.Starter("server", "stop") })
	return p
}

// Using returns the same project, run by the programs in another directory.
func (p *Project) Using(bin string) *Project {
	other := *p
	other.bin = bin
	return &other
}

// Write adds or replaces a file.
func (p *Project) Write(path, content string) {
	p.t.Helper()
	mode, full := os.FileMode(0o644), filepath.Join(p.Dir, path)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	require.NoError(p.t, os.MkdirAll(filepath.Dir(full), 0o755))
	require.NoError(p.t, executable.Write(func() error { return os.WriteFile(full, []byte(content), mode) }))
}

// Copy adds the files under a directory.
func (p *Project) Copy(dir string) {
	p.t.Helper()
	require.NoError(p.t, executable.Write(func() error { return os.CopyFS(p.Dir, os.DirFS(dir)) }))
}

// Read returns a file's content, or "" if there is no such file.
func (p *Project) Read(path string) string {
	content, _ := os.ReadFile(filepath.Join(p.Dir, path))
	return string(content)
}

// Starter runs `starter` to its end.
func (p *Project) Starter(arguments ...string) Outcome {
	p.t.Helper()
	return p.Start("starter", arguments...).Wait()
}

// Run runs a command that prints a run, and decodes it.
func (p *Project) Run(arguments ...string) Run {
	p.t.Helper()
	return p.Starter(append([]string{"--format", "json"}, arguments...)...).Run()
}

// Outcome is how a program ended.
type Outcome struct {
	Stdout, Stderr string
	Exit           int

	t testing.TB
}

// Decode reads stdout as JSON.
func (o Outcome) Decode(into any) {
	o.t.Helper()
	require.NoError(o.t, json.Unmarshal([]byte(o.Stdout), into), "exit %d\nstdout: %s\nstderr: %s", o.Exit, o.Stdout, o.Stderr)
}

// Run decodes stdout as a run.
func (o Outcome) Run() Run {
	o.t.Helper()
	run := Run{Outcome: o}
	o.Decode(&run)
	return run
}

// Run is the JSON of a run.
type Run struct {
	Outcome `json:"-"`

	ID     string         `json:"run_id"`
	Status string         `json:"status"`
	Resume string         `json:"resume"`
	Items  []Item         `json:"items"`
	Value  map[string]any `json:"value"`
	Error  *fault.Error   `json:"_error"`
}

// Item is one target of a run.
type Item struct {
	Target         string         `json:"target"`
	Status         string         `json:"status"`
	Value          map[string]any `json:"value"`
	CompletedSteps []string       `json:"completed_steps"`
}

// Expect fails the test, with all the output, unless the run has the status.
func (r Run) Expect(status string) Run {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "stdout: %.4000s\nstderr: %.4000s", r.Stdout, r.Stderr)
	return r
}

// Item returns a target's item.
func (r Run) Item(target string) Item {
	r.t.Helper()
	at := slices.IndexFunc(r.Items, func(item Item) bool { return item.Target == target })
	require.GreaterOrEqual(r.t, at, 0, "no item for %s in %.4000s", target, r.Stdout)
	return r.Items[at]
}

// Statuses maps each target to its status.
func (r Run) Statuses() map[string]string {
	statuses := map[string]string{}
	for _, item := range r.Items {
		statuses[item.Target] = item.Status
	}
	return statuses
}

// Problem returns the item's "_error", which is zero if it has none.
func (i Item) Problem() (problem fault.Error) {
	text, _ := json.Marshal(i.Value["_error"]) // It came from JSON.
	_ = json.Unmarshal(text, &problem)
	return problem
}
