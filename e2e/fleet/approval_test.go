package fleet_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestAnApprovedApplyIsTheOneThatWasShown(t *testing.T) {
	t.Parallel()
	file := "/var/tmp/" + rand.Text()
	project := harness.NewProject(t, harness.Files{
		// Its hook would fail the first target, if it were run.
		"inventory.yaml": `targets: [{name: settled, uri: h1, plugin_hooks: {puppet_library: {plugin: task, task: absent}}},
  {name: changing, uri: h1}, {name: broken, uri: h1}]`,
		"modules/m/files/f": "reviewed\n",
		"site.pp": fmt.Sprintf(`node settled { file { '%[1]s.drift': ensure => absent } }
node changing {
  file { '%[1]s': source => 'puppet:///modules/m/f' }
  file { '%[1]s.forced': content => file('m/f'), noop => false }
}
node broken {
  file { '%[1]s.broken': content => 'x' }
  file { '%[1]s.missing': source => 'puppet:///modules/m/absent' }
}`, file),
	})
	labtest.Run(t, "h1", "echo before >"+file)
	onHost := func() string { return labtest.Run(t, "h1", "cat "+file+"*") }

	refused := project.Start("starter", "apply", "site.pp", "-t", "changing", "--require-approval", "--run-id", "refused", "--format", "json")
	refused.AwaitOutput("starter run approve refused")
	refused.AwaitOutput("+reviewed")
	assert.Zero(t, project.Starter("run", "reject", "refused").Exit)
	assert.EqualValues(t, "rivet/rejected", refused.Wait().Run().Expect("cancelled").Error.Kind)
	assert.Equal(t, "before", onHost())

	doomed := project.Start("starter", "apply", "site.pp", "-t", "all", "--require-approval", "--run-id", "r", "--canary", "1", "--catch-errors")
	doomed.AwaitOutput("starter run approve r")
	doomed.Kill()
	project.Starter("server", "stop")
	project.Write("site.pp", "fail('compiled again')")
	project.Write("modules/m/files/f", "unreviewed\n")

	shown := project.Starter("run", "show", "r").Stdout
	for _, text := range []string{"Apply 2 changes on 1 host, leaving out 1 host that failed?", "+reviewed", "Failed at preview on broken"} {
		assert.Contains(t, shown, text)
	}
	var waiting struct{ Preview []harness.Item }
	project.Starter("run", "show", "r", "--format", "json").Decode(&waiting)
	require.Len(t, waiting.Preview, 1)
	assert.Contains(t, waiting.Preview[0].Value["_output"], "noop: 2")
	assert.Equal(t, "before", onHost())

	labtest.Run(t, "h1", "echo drifted >"+file+".drift")
	run := project.Run("run", "approve", "r").Expect("partial")
	assert.Equal(t, map[string]string{"settled": "success", "changing": "success", "broken": "failure"}, run.Statuses())
	assert.Equal(t, []string{"facts", "compile", "preview"}, run.Item("settled").CompletedSteps)
	assert.Equal(t, "reviewed\ndrifted\nreviewed", onHost())
}
