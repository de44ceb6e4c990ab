package terraform_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
)

func (p *project) awaitReview(verb, id string, flags ...string) *harness.Process {
	p.Helper()
	process := p.begin(verb, append(flags, "--require-approval", "--run-id", id)...)
	process.AwaitOutput("starter run approve " + id)
	return process
}

func TestApprovalOutlivesEverything(t *testing.T) {
	withBoth(t, plain, func(p *project) {
		doomed := p.awaitReview("apply", "r", "--var", "s=reviewed")
		doomed.AwaitOutput("terraform_data.a will be created")
		doomed.Kill()
		p.killServer()
		p.assertNoSavedPlan()
		p.Write("tf/main.tf", plain+`resource "terraform_data" "unreviewed" {}`)

		p.steer("show", "r").Expect("waiting")
		assert.Empty(p, p.Read("tf/terraform.tfstate"))
		p.steer("approve", "r").Expect("completed")
		assert.Equal(p, state{map[string]int{"a": 1}, map[string]any{"s": "reviewed"}}, p.state())
		p.assertNoSavedPlan()
	})
}

func TestRejectThenApproveByBareSignal(t *testing.T) {
	withBoth(t, plain, func(p *project) {
		refused := p.awaitReview("apply", "refused")
		assert.Zero(p, p.steer("reject", "refused").Exit)
		assert.EqualValues(p, "rivet/rejected", refused.Wait().Run().Expect("cancelled").Error.Kind)
		assert.Empty(p, p.Read("tf/terraform.tfstate"))
		assert.Equal(p, 1, p.Starter("run", "approve", "refused").Exit)

		wanted := p.awaitReview("apply", "wanted")
		p.temporal("workflow", "signal", "--workflow-id", "wanted", "--name", "approve")
		wanted.Wait().Run().Expect("completed")
		assert.Equal(p, map[string]int{"a": 1}, p.state().resources)
		p.assertNoSavedPlan()
	})
}

func TestStalePlanIsRefused(t *testing.T) {
	withBoth(t, plain, func(p *project) {
		p.terraform("apply").Expect("completed")
		p.awaitReview("apply", "old", "--var", "s=old", "--apply-retries", "1")
		p.terraform("apply", "--var", "s=newer").Expect("completed")

		assert.Contains(p, p.steer("approve", "old").Expect("failed").Item("localhost").Problem().Msg, "Saved plan is stale")
		assert.Equal(p, "newer", p.state().outputs["s"])
		p.assertNoSavedPlan()
	})
}

func TestPlanThenDestroy(t *testing.T) {
	withBoth(t, plain, func(p *project) {
		plan := p.terraform("plan").Expect("completed").Item("localhost").Value
		assert.Equal(p, []any{map[string]any{"address": "terraform_data.a", "action": "create"}}, plan["changes"])
		assert.EqualValues(p, "terraform/drift", p.terraform("plan", "--fail-on-changes").Expect("failed").Error.Kind)
		assert.Empty(p, p.Read("tf/terraform.tfstate"))
		p.terraform("apply").Expect("completed")
		p.terraform("plan", "--fail-on-changes").Expect("completed")
		p.assertNoSavedPlan()

		assert.Contains(p, p.terraform("destroy").Expect("failed").Error.Msg, "--yes")
		p.awaitReview("destroy", "gone").AwaitOutput("terraform_data.a will be destroyed")
		assert.Len(p, p.state().resources, 1)
		p.steer("approve", "gone").Expect("completed")
		assert.Empty(p, p.state().resources)
	})
}

func TestSecretsStayWithTerraform(t *testing.T) {
	const variable, secretOutput = "canary-in-a-variable", "canary-in-an-output"
	withBoth(t, slow+`output "secret" {
  value     = "`+secretOutput+`"
  sensitive = true
}`, func(p *project) {
		p.awaitReview("apply", "findable", "--var", "s="+variable+p.binary, "--return-output").Kill()
		approval := p.Start("starter", "run", "approve", "findable", "--format", "json")
		p.awaitMidApply()
		processes := p.Start("ps", "-A", "-ww", "-o", "args").Wait().Stdout
		assert.Contains(p, processes, p.binary+" apply -no-color")
		assert.NotContains(p, processes, variable+p.binary)

		p.letApplyEnd()
		run := approval.Wait().Run().Expect("completed")
		assert.NotContains(p, run.Stdout+run.Stderr+p.logs("findable"), secretOutput)
		assert.Equal(p, secretOutput, output(p.Project.Run("run", "show", "findable", "--show-sensitive"), "secret"))

		assert.NotEmpty(p, p.filesHolding("TerraformApply"), "history can be searched")
		for _, path := range append(p.filesHolding(variable), p.filesHolding(secretOutput)...) {
			assert.True(p, strings.HasPrefix(path, "tf/"), "a secret is in %s", path)
		}
	})
}

func TestATerminatedRunLeavesNoSavedPlan(t *testing.T) {
	t.Parallel()
	p := newProject(t, "terraform", plain+overHTTP)
	remote := newBackend(p)
	remote.unlocks.Lock()
	defer remote.unlocks.Unlock()
	doomed := p.begin("plan", remote.flags("--run-id", "r")...)
	harness.Eventually(p, "the plan is saved", func() bool { return len(p.filesHolding(inEverySavedPlan)) > 0 })
	doomed.Kill()

	p.temporal("workflow", "terminate", "--workflow-id", "r")
	p.steer("attach", "r").Expect("failed")
	p.assertNoSavedPlan()
}
