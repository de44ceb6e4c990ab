package adhoc_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// gate is a change that holds until it is opened, and then appends a line.
type gate struct {
	t          *testing.T
	host, path string
}

func newGate(t *testing.T, host string) gate { return gate{t, host, "/var/tmp/" + rand.Text()} }

func (g gate) command() string {
	return fmt.Sprintf("echo begun; until [ -e %s.open ]; do sleep 0.1; done; echo x >>%[1]s; echo ended", g.path)
}

func (g gate) open()           { labtest.Run(g.t, g.host, "touch "+g.path+".open") }
func (g gate) changes() string { return labtest.Run(g.t, g.host, "cat "+g.path+" 2>/dev/null | wc -l") }

func (g gate) isHeld() bool {
	return labtest.Run(g.t, g.host, "pgrep -f '[/]"+g.path[1:]+"' || true") != ""
}

func TestADetachedRunGoesOnAndKeepsItsID(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	command := []string{"command", "run", change.command(), "-t", "h1", "--run-id", "nightly", "--env-var", "TOKEN=hunter2"}
	assert.Zero(t, project.Run(append(command, "--detach")...).Expect("running").Exit)

	logs := project.Start("starter", "run", "logs", "nightly", "--follow")
	logs.AwaitOutput("[h1] out: begun")
	assert.Empty(t, project.Run("run", "show", "nightly").Expect("running").Resume)
	change.open()
	assert.Contains(t, logs.Wait().Stdout, "[h1] command done")

	assert.Equal(t, "begun\nended\n", project.Run(command...).Expect("completed").Item("h1").Value["stdout"])
	assert.Equal(t, "1", change.changes())
	assert.Contains(t, project.Run("command", "run", "true", "-t", "h1", "--run-id", "nightly").Error.Msg, "other arguments")

	listed := project.Starter("run", "list", "--format", "json").Stdout
	assert.Contains(t, listed, `"started_by":"root@`)
	assert.Contains(t, listed, "TOKEN=[redacted]")
}

func TestCtrlCEndsTheProcessAndSkipsTheRest(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h1,h2", "-c", "1",
		"-u", "deploy", "--run-as", "root", "--stream", "--format", "json")
	starter.AwaitOutput("out: begun")
	require.True(t, change.isHeld())
	starter.Signal(syscall.SIGINT)

	run := starter.Wait().Run().Expect("cancelled")
	assert.Equal(t, 130, run.Exit)
	assert.False(t, change.isHeld())
	assert.Equal(t, map[string]string{"h1": "skipped", "h2": "skipped"}, run.Statuses())
	assert.Equal(t, fault.Cancelled, run.Item("h1").Problem().Kind)
	assert.Empty(t, run.Item("h2").Value)
}

func TestCancelSuppliesAWorker(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h1", "--run-id", "orphan", "--stream")
	starter.AwaitOutput("out: begun")
	starter.Kill()
	assert.Equal(t, "starter run attach orphan", project.Run("run", "show", "orphan").Resume)

	assert.Zero(t, project.Run("run", "cancel", "orphan").Expect("cancelled").Exit)
	assert.False(t, change.isHeld())
}

func TestARunOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h1", "--run-id", "hangup", "--stream")
	starter.AwaitOutput("out: begun")
	starter.Signal(syscall.SIGHUP)
	starter.Wait()
	change.open()
	harness.Eventually(t, "the run completes", func() bool { return project.Run("run", "show", "hangup").Status == "completed" })
	assert.Equal(t, "1", change.changes())
}

func TestATimeoutEndsOnlyItsTarget(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h2")
	run := project.Run("command", "run", "[ $(hostname) = h1 ] || { "+change.command()+"; }", "-t", "h1,h2", "--timeout", "15s").Expect("failed")
	assert.Equal(t, "success", run.Item("h1").Status)
	assert.Equal(t, fault.Timeout, run.Item("h2").Problem().Kind)
	assert.Equal(t, "begun\n", run.Item("h2").Value["stdout"])
	assert.False(t, change.isHeld())
}

func TestAnUnknownOutcomeIsRetriedOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h3")
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h3", "--stream", "--format", "json")
	starter.AwaitOutput("out: begun")
	labtest.Reboot(t, "h3")
	change.open()
	run := starter.Wait().Run().Expect("failed")
	assert.Equal(t, fault.OutcomeUnknown, run.Item("h3").Problem().Kind)

	assert.Contains(t, project.Run("run", "retry", run.ID).Expect("failed").Error.Msg, "--include-unknown")
	assert.Equal(t, "0", change.changes())
	project.Run("run", "retry", run.ID, "--include-unknown").Expect("completed")
	assert.Equal(t, "1", change.changes())
}

func TestATerminatedRunDoesNotCallStartedWorkSkipped(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	defer change.open()
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h1,h2", "-c", "1", "--run-id", "doomed", "--stream", "--format", "json")
	starter.AwaitOutput("out: begun")
	terminated := project.Start("sh", "-c", `eval "$(starter server env)" && temporal workflow terminate -w doomed`).Wait()
	require.Zero(t, terminated.Exit, terminated.Stderr)

	run := starter.Wait().Run().Expect("failed")
	assert.Contains(t, run.Error.Msg, "terminated")
	assert.Equal(t, fault.OutcomeUnknown, run.Item("h1").Problem().Kind)
	assert.Equal(t, "skipped", run.Item("h2").Status)
}

func TestABudgetSkipsTheRestAndARetryTakesThem(t *testing.T) {
	t.Parallel()
	var inventory strings.Builder
	inventory.WriteString("targets:\n")
	for i := range 6 {
		fmt.Fprintf(&inventory, "  - {name: t%d, uri: h1}\n", i)
	}
	project, counter := harness.NewProject(t, harness.Files{"inventory.yaml": inventory.String()}), "/var/tmp/"+rand.Text()
	secondAndThirdFail := fmt.Sprintf("echo x >>%s; n=$(wc -l <%[1]s); [ $n != 2 ] && [ $n != 3 ]", counter)

	run := project.Run("command", "run", secondAndThirdFail, "-t", "all", "--canary", "1", "--batch-size", "10%", "--max-failures", "1").Expect("failed")
	assert.Equal(t, map[string]string{
		"t0": "success", "t1": "failure", "t2": "failure", "t3": "skipped", "t4": "skipped", "t5": "skipped",
	}, run.Statuses())
	assert.Len(t, project.Run("run", "retry", run.ID).Expect("completed").Items, 5)
	assert.Equal(t, "8", labtest.Run(t, "h1", "wc -l <"+counter))
}
