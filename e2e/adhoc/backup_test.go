package adhoc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// The last call has enough targets to be a workflow of its own.
const backedUpPlan = `plan demo::busy() {
  $gate = background() || { run_command('echo gate >>/var/tmp/backed-up; until test -e /var/tmp/backed-up.go; do sleep 0.1; done', 't0') }
  Integer[1, 12].each |$n| { run_command("echo step${n} >>/var/tmp/backed-up; sleep 0.2", 't1', _catch_errors => true) }
  catch_errors() || { wait($gate) }
  return run_command('echo last >>/var/tmp/backed-up', 'all', _catch_errors => true).map |$r| { $r.error.then |$e| { $e.kind }.lest || { 'ok' } }.unique
}
`

func TestABackupTakenUnderLoadResumesItsRuns(t *testing.T) {
	t.Parallel()
	const targets = 26
	inventory := "targets:\n"
	for i := range targets {
		inventory += fmt.Sprintf("- {name: t%d, uri: h1}\n", i)
	}
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": inventory, "plans/busy.pp": backedUpPlan,
	})
	project.Env = append(project.Env, "RIVET_HEARTBEAT_TIMEOUT=3s")
	file, state := filepath.Join(t.TempDir(), "backup.zip"), filepath.Join(project.Dir, ".rivet")
	witness := func() string { return labtest.Run(t, "h1", "cat /var/tmp/backed-up 2>/dev/null || true") }
	must := func(arguments ...string) harness.Outcome {
		outcome := project.Starter(arguments...)
		require.Zero(t, outcome.Exit, outcome.Stderr)
		return outcome
	}
	resume := func() []string {
		var ended struct{ Value []string }
		must("run", "attach", "busy", "--format", "json").Decode(&ended)
		return ended.Value
	}
	must("schedule", "create", "nightly", "--every", "24h", "-t", "t0")

	first := project.Start("starter", "plan", "run", "demo::busy", "--run-id", "busy")
	harness.Eventually(t, "the plan is busy", func() bool { return strings.Contains(witness(), "step2") || first.HasEnded() })
	must("state", "backup", file)
	first.Kill()
	assert.Contains(t, must("server", "stop").Stderr, "Schedules do not run while the server is stopped: nightly.")
	require.NoError(t, os.RemoveAll(state))

	assert.Contains(t, must("state", "restore", file).Stdout, "starter run attach busy")
	must("state", "rotate-key")
	labtest.Run(t, "h1", "touch /var/tmp/backed-up.go")
	assert.Equal(t, []string{"ok"}, resume())
	assert.Contains(t, must("schedule", "list").Stdout, "nightly")
	done := witness()
	assert.Len(t, strings.Fields(done), 1+12+targets, "each change has run once")

	// The run has gone on since the backup, and its targets remember that.
	must("state", "restore", file, "--force")
	assert.Equal(t, []string{string(fault.OutcomeUnknown)}, resume())
	assert.Equal(t, done, witness())
}
