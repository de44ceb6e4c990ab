// Package terraform_test runs `starter terraform` with real Terraform and real OpenTofu.
package terraform_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 0, 0) }

const plain = `
variable "s" { default = "default" }
resource "terraform_data" "a" { input = var.s }
output "s" { value = terraform_data.a.output }
`

// slow notes each creation in tf/made, and ends it only once tf/go exists.
const slow = plain + `
resource "terraform_data" "slow" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" { command = "echo once >> made; until [ -e go ]; do sleep 0.1; done" }
}
`

// project has a configuration in tf/.
type project struct {
	*harness.Project
	*testing.T
	binary, home string
}

func newProject(t *testing.T, binary, source string) *project {
	p := &project{T: t, binary: binary, home: t.TempDir()}
	p.Project = harness.NewProject(t, harness.Files{"tf/main.tf": source})
	p.Env = slices.DeleteFunc(p.Env, func(setting string) bool { return strings.HasPrefix(setting, "TF_") })
	p.Env = append(p.Env, "HOME="+p.home)
	return p
}

func withBoth(t *testing.T, source string, test func(*project)) {
	t.Parallel()
	for _, binary := range []string{"terraform", "tofu"} {
		t.Run(binary, func(t *testing.T) {
			t.Parallel()
			test(newProject(t, binary, source))
		})
	}
}

func (p *project) begin(verb string, flags ...string) *harness.Process {
	return p.Start("starter", append([]string{"--format", "json", "terraform", verb, "--dir", "tf", "--binary", p.binary}, flags...)...)
}

func (p *project) terraform(verb string, flags ...string) harness.Run {
	p.Helper()
	return p.begin(verb, flags...).Wait().Run()
}

// steer runs `starter run VERB ID`.
func (p *project) steer(verb, id string) harness.Run {
	p.Helper()
	return p.Project.Run("run", verb, id)
}

func (p *project) logs(id string) string { return p.Starter("run", "logs", id).Stdout }

// temporal runs the temporal CLI against the project's server.
func (p *project) temporal(arguments ...string) {
	p.Helper()
	script := []string{"-c", `eval "$(starter server env)" && exec temporal "$@"`, "sh"}
	outcome := p.Start("sh", append(script, arguments...)...).Wait()
	require.Zero(p, outcome.Exit, outcome.Stderr)
}

func (p *project) awaitMidApply() {
	p.Helper()
	harness.Eventually(p, "the slow resource is being made", func() bool { return p.Read("tf/made") != "" })
}

func (p *project) letApplyEnd() { p.Write("tf/go", "") }

func (p *project) killServer() {
	p.Helper()
	var server struct{ PID int }
	p.Starter("server", "status", "--format", "json").Decode(&server)
	require.Positive(p, server.PID)
	require.NoError(p, syscall.Kill(server.PID, syscall.SIGKILL))
}

// state is what a state file holds: the count of each resource's sound instances, and the outputs.
type state struct {
	resources map[string]int
	outputs   map[string]any
}

func (p *project) state() state { return p.stateIn("terraform.tfstate") }

func (p *project) stateIn(name string) state { return parseState(p, p.Read("tf/"+name)) }

func parseState(t testing.TB, text string) state {
	t.Helper()
	var file struct {
		Outputs   map[string]struct{ Value any }
		Resources []struct {
			Name      string
			Instances []struct{ Status string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(text), &file), text)
	parsed := state{resources: map[string]int{}, outputs: map[string]any{}}
	for name, output := range file.Outputs {
		parsed.outputs[name] = output.Value
	}
	for _, resource := range file.Resources {
		for _, instance := range resource.Instances {
			if instance.Status != "tainted" {
				parsed.resources[resource.Name]++
			}
		}
	}
	return parsed
}

func (p *project) assertMadeOnce() {
	p.Helper()
	assert.Equal(p, "once\n", p.Read("tf/made"))
	assert.Equal(p, map[string]int{"a": 1, "slow": 1}, p.state().resources)
	assert.NoFileExists(p, filepath.Join(p.Dir, "tf", ".terraform.tfstate.lock.info"))
}

// filesHolding searches the project, with its store and history, and the home, with its journal.
func (p *project) filesHolding(text string) (paths []string) {
	for _, root := range []string{p.Dir, p.home} {
		require.NoError(p, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
					paths = append(paths, strings.TrimPrefix(path, root+"/"))
				}
			}
			return nil // A live server's files come and go.
		}))
	}
	return paths
}

const inEverySavedPlan = "tfconfig/modules.json"

func (p *project) assertNoSavedPlan() {
	p.Helper()
	assert.Empty(p, p.filesHolding(inEverySavedPlan))
}

func output(run harness.Run, name string) any {
	whole, _ := run.Value[name].(map[string]any)
	return whole["value"]
}
