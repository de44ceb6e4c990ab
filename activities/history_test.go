package activities_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkpb "go.temporal.io/api/sdk/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// details is the Markdown that the Web UI shows of a workflow as it stands.
func details(t *testing.T, run *rig.Execution) string {
	answer, err := run.Env.QueryWorkflow("__temporal_workflow_metadata")
	require.NoError(t, err)
	metadata := &sdkpb.WorkflowMetadata{}
	require.NoError(t, answer.Get(&metadata))
	return metadata.GetCurrentDetails()
}

func TestInputThatCannotBeDecodedIsAFailedRun(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	touch := `"targets": "all", "command": "touch ` + r.Path("ran") + `"`
	for _, bad := range []struct{ workflow, input, reason string }{
		{"RunCommand", `{` + touch + `, "catch_error": true}`, `unknown field "catch_error"`},
		{"RunCommand", `{` + touch + `, "timeout": "soon"}`, "soon"},
		{"RunPlan", `["demo"]`, "the input cannot be a JSON array"},
		{"TerraformDestroy", `{"yes": "please"}`, "yes cannot be a JSON string"},
		{"Provision", `{"dirr": "tf"}`, `unknown field "dirr"`},
	} {
		run := r.Run(bad.workflow, json.RawMessage(bad.input)).Expect(workflows.Failed)
		stored, err := r.Store.Run(t.Context(), run.ID)
		require.NoError(t, err)
		assert.Equal(t, wire.Failed, stored.Status)
		assert.Contains(t, stored.Ending.Error.Msg, bad.reason)
		assert.ErrorContains(t, run.Err, bad.reason)
	}
	assert.NoFileExists(t, r.Path("ran"))
}

func TestALongTerraformPlanListsDestroysFirstAndARejectionIsNoFailure(t *testing.T) {
	r := newTFRig(t, `resource "terraform_data" "old" { count = 2 }`)
	r.start("first", workflows.TerraformApply, workflows.Terraform{}).Wait().Expect(workflows.Completed)
	r.Write("tf/main.tf", `resource "terraform_data" "new" { count = 55 }`)
	run := r.start("second", workflows.TerraformApply, workflows.Terraform{RequireApproval: true})
	r.awaitReview("second", 1)
	run.Env.SignalWorkflow(wire.SignalReject, nil)

	run.Wait().Expect(workflows.Cancelled)
	assert.True(t, temporal.IsCanceledError(run.Err), "%v", run.Err)
	assert.Equal(t, "rivet/rejected", run.Result.Error.Kind)
	questions, err := r.Store.Questions(t.Context(), "second")
	require.NoError(t, err)
	plan := questions[0].Review.Plan
	assert.Equal(t, []string{"delete terraform_data.old[0]", "delete terraform_data.old[1]", "create terraform_data.new[0]"}, plan.First[:3])
	assert.Equal(t, 7, plan.More)
}

func TestAProvisionSaysThatItWaitsWhoApprovedAndWhichOutputsAreLeftOut(t *testing.T) {
	r := newTFRig(t, tfPlain+`
output "plain" { value = 1 }
output "hidden" {
  value     = 2
  sensitive = true
}`)
	r.Site.Settings.PagesURL = "https://rivet.test"
	run := r.Prepare("built").Start(workflows.Provision, workflows.ProvisionInput{
		Terraform: tfInput(workflows.Terraform{RequireApproval: true, ReturnOutput: true}).Terraform,
		Fleet:     workflows.Fleet{Targets: workflows.List{"!all"}},
		Options:   workflows.Options{Request: r.Request(record.Request{Payload: wire.Payload{Vars: data.Map{"s": "private"}}})},
	})
	r.awaitReview("built", 1)
	r.Eventually("the provision says so", func() bool {
		said := make(chan string, 1)
		run.Env.RegisterDelayedCallback(func() { said <- details(t, run) }, 0)
		return strings.Contains(<-said, "Waiting for approval")
	})
	run.Env.SignalWorkflow(wire.SignalApprove, wire.Answer{By: "alice"})

	result := run.Wait().Result
	assert.Equal(t, "alice", result.ApprovedBy)
	assert.Equal(t, "https://rivet.test/runs/built", result.Page)
	assert.Len(t, result.Outputs, 1)
	assert.Equal(t, "Left out as sensitive: hidden. Only on the run's page, as they repeat a variable: s.", result.OutputsNote)
	assert.Contains(t, details(t, run), "Approved by alice.")
	assert.Contains(t, details(t, run), "(<https://rivet.test/runs/built>)")
	assert.NotContains(t, details(t, run), "Waiting")
}
