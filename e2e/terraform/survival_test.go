package terraform_test

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

func TestStarterKilledInMidApply(t *testing.T) {
	withBoth(t, slow, func(p *project) {
		doomed := p.begin("apply", "--run-id", "r", "--return-output")
		doomed.AwaitOutput("terraform_data.slow: Creating...")
		p.awaitMidApply()
		doomed.Kill()
		assert.Equal(p, "starter run attach r", p.steer("show", "r").Expect("running").Resume)

		p.letApplyEnd()
		harness.Eventually(p, "Terraform ends with no worker", func() bool {
			return strings.Contains(p.Read("tf/terraform.tfstate"), `"slow"`) && p.Read("tf/.terraform.tfstate.lock.info") == ""
		})
		run := p.steer("attach", "r").Expect("completed")
		assert.Equal(p, "default", output(run, "s"))
		p.assertMadeOnce()
		logs := p.logs("r")
		assert.Equal(p, 1, strings.Count(logs, "terraform_data.slow: Creating..."), logs)
		assert.Contains(p, logs, "Apply complete! Resources: 2 added")
	})
}

func TestServerKilledInMidApply(t *testing.T) {
	withBoth(t, slow, func(p *project) {
		apply := p.begin("apply")
		p.awaitMidApply()
		p.killServer()
		p.letApplyEnd()
		assert.Contains(p, apply.Wait().Run().Expect("completed").Item("localhost").Value["stdout"], "Resources: 2 added")
		p.assertMadeOnce()
	})
}

// A second SIGINT would make Terraform exit at once, without its state.
func TestCancelInterruptsOnceAcrossAWorkerRestart(t *testing.T) {
	withBoth(t, slow+overHTTP, func(p *project) {
		remote := newBackend(p)
		remote.writes.Lock()
		allowWrites := sync.OnceFunc(remote.writes.Unlock)
		defer allowWrites()

		first := p.begin("apply", remote.flags("--run-id", "r", "--stream")...)
		p.awaitMidApply()
		first.Signal(syscall.SIGINT)
		first.AwaitOutput("Interrupt received")
		first.Kill()

		starts := func() int { return strings.Count(p.logs("r"), "apply started") }
		require.Equal(p, 1, starts(), p.logs("r"))
		second := p.Start("starter", "run", "cancel", "r", "--format", "json")
		harness.Eventually(p, "another worker has taken over", func() bool { return starts() > 1 })
		p.steer("show", "r").Expect("running")
		require.False(p, second.HasEnded(), "the cancel waits for the state")

		allowWrites()
		assert.Equal(p, "skipped", second.Wait().Run().Expect("cancelled").Item("localhost").Status)
		logs := p.logs("r")
		assert.Equal(p, 1, strings.Count(logs, "Interrupt received"), logs)
		assert.NotContains(p, logs, "Two interrupts")
		assert.Equal(p, map[string]int{"a": 1}, remote.saved(p).resources)
		assert.Empty(p, remote.lock.Load())
	})
}

func TestCtrlCThenRetry(t *testing.T) {
	withBoth(t, slow, func(p *project) {
		apply := p.begin("apply", "--var", "s=kept")
		p.awaitMidApply()
		apply.Signal(syscall.SIGINT)
		cancelled := apply.Wait().Run().Expect("cancelled")
		assert.Equal(p, 130, cancelled.Exit)
		assert.Equal(p, map[string]int{"a": 1}, p.state().resources)

		p.letApplyEnd()
		p.steer("retry", cancelled.ID).Expect("completed")
		assert.Equal(p, state{map[string]int{"a": 1, "slow": 1}, map[string]any{"s": "kept"}}, p.state())
	})
}

func TestSecondRunWaitsForTheFirst(t *testing.T) {
	withBoth(t, slow, func(p *project) {
		first := p.begin("apply", "--run-id", "first")
		p.awaitMidApply()
		impatient := p.begin("apply", "--var", "s=never")
		impatient.AwaitOutput("Waiting for run first ")
		second := p.begin("apply", "--var", "s=second")
		second.AwaitOutput("Waiting for run first ")
		impatient.Signal(syscall.SIGINT)
		impatient.Wait().Run().Expect("cancelled")

		p.letApplyEnd()
		first.Wait().Run().Expect("completed")
		assert.NotContains(p, second.Wait().Run().Expect("completed").Stderr, "locked")
		p.assertMadeOnce()
		assert.Equal(p, "second", p.state().outputs["s"])
	})
}

func TestFailedApplyIsRetriedOnlyIfAsked(t *testing.T) {
	const failsThrice = `resource "terraform_data" "flaky" {
  provisioner "local-exec" { command = "echo try >> tries; echo why; [ $(wc -l < tries) -gt 3 ]" }
}`
	withBoth(t, failsThrice, func(p *project) {
		failed := p.terraform("apply", "--return-output").Expect("failed")
		assert.Equal(p, 1, failed.Exit)
		assert.EqualValues(p, "bolt/run-failure", failed.Error.Kind)
		problem := failed.Item("localhost").Problem()
		assert.EqualValues(p, "terraform/apply-error", problem.Kind)
		assert.Contains(p, problem.Msg, "on main.tf line 2")
		assert.Contains(p, p.logs(failed.ID), "(local-exec): why")
		assert.Equal(p, "try\n", p.Read("tf/tries"))

		caught := p.terraform("apply", "--catch-errors").Expect("partial")
		assert.Equal(p, 2, caught.Exit)
		assert.Equal(p, "failure", caught.Item("localhost").Status)

		assert.Equal(p, "success", p.terraform("apply", "--apply-retries", "3").Expect("completed").Item("localhost").Status)
		assert.Equal(p, strings.Repeat("try\n", 4), p.Read("tf/tries"))
	})
}
