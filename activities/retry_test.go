package activities_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// Nothing listens on these ports, so each step on these targets fails at once.
const closedPorts = "targets: [{name: a, uri: '127.0.0.1:1'}, {name: b, uri: '127.0.0.1:1'}, {name: c, uri: 'me@127.0.0.1:1'}]"

const countedApply = `
resource "terraform_data" "counted" {
  triggers_replace = timestamp()
  provisioner "local-exec" { command = "echo applied >>../log" }
}
output "answer" { value = 42 }`

var noRetries = workflows.Options{Retries: new(0)}

// failedAfterPreparing makes a finished run whose targets were prepared, and then failed.
func failedAfterPreparing(t *testing.T, r *rig.Rig) string {
	run := r.Run(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Options: noRetries, Command: "true"}).Expect(workflows.Failed)
	for position := range 3 {
		for _, step := range []wire.Step{wire.StepInstall, wire.StepFacts} {
			require.NoError(t, r.Store.SaveSteps(t.Context(), run.ID,
				store.StepResult{Position: position, Step: step, Result: record.Result{Status: wire.Success}}))
		}
	}
	return run.ID
}

func keptByRetry(t *testing.T, r *rig.Rig, earlier string) map[string][]wire.Step {
	options := noRetries
	options.Request = r.Request(record.Request{RetryOf: earlier})
	retry := r.Run(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Options: options, Command: "true"})
	run, err := r.Store.Run(t.Context(), retry.ID)
	require.NoError(t, err)
	items, err := r.Store.Items(t.Context(), run)
	require.NoError(t, err)
	kept := map[string][]wire.Step{}
	for _, item := range items {
		kept[item.Target] = item.Completed
	}
	return kept
}

func TestARetryKeepsNoFactsAndOnlyTheSameMachinesInstall(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"inventory.yaml": closedPorts})
	earlier := failedAfterPreparing(t, r)
	r.Write("inventory.yaml", "targets: [{name: a, uri: '127.0.0.1:1'}, {name: b, uri: '127.0.0.2:1'}, {name: c, uri: 'you@127.0.0.1:1'}]")

	assert.Equal(t, map[string][]wire.Step{"a": {wire.StepInstall}, "b": {}, "c": {}}, keptByRetry(t, r, earlier))
}

func TestARetryKeepsNoInstallFromBeforeTerraform(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"inventory.yaml": closedPorts, "tf/main.tf": countedApply})
	earlier := failedAfterPreparing(t, r)
	r.Run(workflows.TerraformApply, workflows.TerraformInput{Terraform: workflows.Terraform{Dir: "tf"}}).Expect(workflows.Completed)

	assert.Equal(t, map[string][]wire.Step{"a": {}, "b": {}, "c": {}}, keptByRetry(t, r, earlier))
}

func TestARetriedProvisionDoesNotApplyTerraformAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"inventory.yaml": closedPorts, "tf/main.tf": countedApply})
	input := workflows.ProvisionInput{
		Terraform: workflows.Terraform{Dir: "tf", ReturnOutput: true}, Fleet: everyTarget, Options: noRetries, WaitForSSH: 1,
	}
	id := "provision"
	for range 3 {
		input.Request = r.Request(nextRequest(t, r, id))
		id += "-again"
		_, err := r.Store.CreateRun(t.Context(), record.Run{
			ID: id, Root: id, WorkflowID: id, Command: wire.Provision, Request: input.Request, Origin: record.Origin{Input: []byte("{}")},
		})
		require.NoError(t, err)
		run := r.Prepare(id).Start(workflows.Provision, input).Wait().Expect(workflows.Failed)
		assert.Equal(t, 3, run.Result.Failed)
		assert.Contains(t, string(run.Result.Outputs["answer"]), "42")
	}
	assert.Equal(t, "applied\n", r.Read("log"))
}

// nextRequest is that of a run's retry, or an empty one if there is no such run.
func nextRequest(t *testing.T, r *rig.Rig, id string) record.Request {
	run, err := r.Store.Run(t.Context(), id)
	if err != nil {
		return record.Request{}
	}
	retry, err := (&client.Client{Site: r.Site, Store: r.Store, Logger: slog.Default()}).PlanRetry(t.Context(), run, false)
	require.NoError(t, err)
	return retry.Request
}

func TestAPlanIsNotRetriedUnaskedFromALogThatHasLostCalls(t *testing.T) {
	t.Parallel()
	r, ctx := rig.New(t, nil), t.Context()
	caller := &client.Client{Site: r.Site, Store: r.Store, Logger: slog.Default()}
	for id, c := range map[string]struct {
		problem *fault.Error
		refused bool
	}{"behind": {record.LogIsBehind(), true}, "function": {fault.New(fault.OutcomeUnknown, "It was cut off."), false}} {
		run, err := r.Store.CreateRun(ctx, record.Run{
			ID: id, Root: id, Command: wire.RunPlan, Request: r.Request(record.Request{}), Origin: record.Origin{Input: []byte("{}")},
		})
		require.NoError(t, err)
		_, err = r.Store.CommitPlan(ctx, id, 0, store.PlanCommit{Outcome: &record.PlanOutcome{Error: c.problem}})
		require.NoError(t, err)
		run.Status, run.Ending.Error = wire.Failed, c.problem

		_, err = caller.PlanRetry(ctx, run, false)
		assert.Equal(t, c.refused, fault.Is(err, fault.OutcomeUnknown), "%s: %v", id, err)
		_, err = caller.PlanRetry(ctx, run, true)
		require.NoError(t, err)
	}
}
