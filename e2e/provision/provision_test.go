// Package provision_test goes from a Terraform configuration to configured lab hosts.
package provision_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// h1 has an agent. h2 and h3 are bare.
func TestMain(m *testing.M) { harness.Main(m, 3, 2) }

// newProject copies the test project, for a user who knows no host key.
func newProject(t *testing.T) *harness.Project {
	t.Helper()
	p := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(p.Dir, "bolt-project.yaml")))
	p.Copy("testdata/project")
	p.Write("home/.ssh/config", "UserKnownHostsFile "+filepath.Join(p.Dir, "known_hosts")+"\n")
	p.Env = append(p.Env, "HOME="+filepath.Join(p.Dir, "home"), "TF_CLI_CONFIG_FILE="+os.DevNull)
	return p
}

func provision(p *harness.Project, hosts string, flags ...string) *harness.Process {
	command := []string{"provision", "--format", "json", "--dir", "tf", "-t", "web", "--var", "hosts=" + hosts}
	return p.Start("starter", append(command, flags...)...)
}

func hostKey(t *testing.T, host string) string {
	t.Helper()
	known, err := os.ReadFile(labtest.KnownHosts())
	require.NoError(t, err)
	for line := range strings.Lines(string(known)) {
		if fields := strings.Fields(line); strings.Contains(fields[0], host) {
			return fields[1] + " " + fields[2]
		}
	}
	require.FailNow(t, "the lab has no key for "+host)
	return ""
}

func TestFromNothingToConverged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	hosts := []string{"h2", "h3"}
	for _, host := range hosts {
		require.Empty(t, labtest.Run(t, host, "command -v puppet || true"))
	}
	labtest.StopSSH(t, "h3")
	flags := []string{"--manifest", "site.pp", "--require-approval", "--return-output"}

	first := provision(p, `["h2", "h3"]`, append(flags, "--accept-new-host-keys", "--run-id", "first")...)
	first.AwaitOutput("starter run approve first")
	assert.Empty(t, p.Read("tf/terraform.tfstate"))
	require.Zero(t, p.Starter("run", "approve", "first", "--detach").Exit)
	first.AwaitOutput("[h2] wait done")
	first.AwaitOutput("[h3] Waiting for SSH")
	labtest.StartSSH(t, "h3")

	run := first.Wait().Run().Expect("completed")
	assert.Contains(t, run.Value, "hosts")
	for _, host := range hosts {
		assert.Equal(t, []string{"install", "facts", "compile", "apply"}, run.Item(host).CompletedSteps)
		assert.Contains(t, run.Item(host).Value["_output"], "changed: 3, failed: 0")
		assert.Equal(t, host+" is a frontend: hello_from_hiera", labtest.Run(t, host, "cat /etc/banner"))
		assert.JSONEq(t, `{"greeting": "hello_from_hiera"}`, labtest.Run(t, host, "cat /etc/settings"))
	}

	// The keys are known by now, and a plan without changes needs no approval.
	second := provision(p, `["h2", "h3"]`, flags...).Wait().Run().Expect("completed")
	assert.Contains(t, second.Stderr, "0 added, 0 changed, 0 destroyed")
	for _, host := range hosts {
		assert.Contains(t, second.Item(host).Value["_output"], "changed: 0, failed: 0")
	}
}

func TestNewHostsNeedTrust(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	unknown := provision(p, `["h1"]`).Wait().Run().Expect("failed")
	assert.Contains(t, unknown.Item("h1").Problem().Msg, "--accept-new-host-keys")
	assert.Empty(t, p.Read("known_hosts"))

	other := "h1 " + hostKey(t, "h2") + "\n"
	p.Write("known_hosts", other)
	changed := provision(p, `["h1"]`, "--accept-new-host-keys").Wait().Run().Expect("failed")
	assert.Contains(t, changed.Item("h1").Problem().Msg, "changed")
	assert.Equal(t, other, p.Read("known_hosts"))

	p.Write("known_hosts", "")
	p.Write("inventory.yaml", strings.Replace(p.Read("inventory.yaml"),
		"output.value.address", "output.value.address, config: {ssh: {host-keys: [output.value.key]}}", 1))
	provision(p, `["h1"]`, "--var", "key="+hostKey(t, "h1")).Wait().Run().Expect("completed")
	assert.Empty(t, p.Read("known_hosts"))
}

func TestHostThatNeverComesUp(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.Write("site.pp", "notify { 'up': }")
	const dead = "h1:2222"
	run := provision(p, `["h1", "`+dead+`"]`, "--accept-new-host-keys", "--wait-for-ssh", "2s", "--manifest", "site.pp", "--catch-errors").
		Wait().Run().Expect("partial")
	assert.Equal(t, map[string]string{"h1": "success", dead: "failure"}, run.Statuses())
	assert.Contains(t, run.Item(dead).Problem().Msg, "--wait-for-ssh")

	p.Write("inventory.yaml", "groups: [{name: web, targets: [{name: '"+dead+"', uri: h1, features: [puppet-agent]}]}]")
	assert.Equal(t, map[string]string{dead: "success"}, p.Run("run", "retry", run.ID).Expect("completed").Statuses())
}

func TestCancelAndReject(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const neverUp = `["h1:2222"]`

	reviewed := provision(p, neverUp, "--require-approval", "--run-id", "reviewed")
	reviewed.AwaitOutput("starter run reject reviewed")
	signal := p.Start("sh", "-c", `eval "$(starter server env)" && temporal workflow signal --workflow-id reviewed --name reject`).Wait()
	require.Zero(t, signal.Exit, signal.Stderr)
	assert.EqualValues(t, "rivet/rejected", reviewed.Wait().Run().Expect("cancelled").Error.Kind)
	assert.Empty(t, p.Read("tf/terraform.tfstate"))

	building := provision(p, neverUp, "--var", "boot=echo up > booting; sleep 600")
	harness.Eventually(t, "Terraform is at work", func() bool { return p.Read("tf/booting") != "" })
	building.Signal(syscall.SIGINT)
	assert.Equal(t, map[string]string{"localhost": "skipped"}, building.Wait().Run().Expect("cancelled").Statuses())
	assert.Contains(t, p.Read("tf/terraform.tfstate"), "tainted")

	waiting := provision(p, neverUp, "--run-id", "waiting")
	waiting.AwaitOutput("Waiting for SSH")
	p.Run("run", "cancel", "waiting").Expect("cancelled")
	assert.Equal(t, map[string]string{"h1:2222": "skipped"}, waiting.Wait().Run().Expect("cancelled").Statuses())
}

func TestMistakesShowBeforeTerraformRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	assert.Contains(t, provision(p, `["h1"]`, "--manifest", "nope.pp").Wait().Run().Expect("failed").Error.Msg, "nope.pp")
	p.Write("site.pp", "file { ")
	assert.Contains(t, provision(p, `["h1"]`, "--manifest", "site.pp").Wait().Run().Expect("failed").Error.Msg, "site.pp")
	assert.Empty(t, p.Read("tf/terraform.tfstate"))
}
