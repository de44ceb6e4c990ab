package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Terraform says where and how to run Terraform or OpenTofu.
type Terraform struct {
	// Dir is relative to the project. The other paths are relative to Dir.
	Dir      string `json:"dir,omitempty"`
	State    string `json:"state,omitempty"`
	StateOut string `json:"state_out,omitempty"`
	Target   List   `json:"target,omitempty"`
	// Var values that are strings mean what they mean to -var. Inline values show in history.
	Var     map[string]any `json:"var,omitempty"`
	VarFile List           `json:"var_file,omitempty"`

	// Binary replaces the terraform, or else tofu, on the worker's PATH.
	Binary        string `json:"binary,omitempty"`
	Workspace     string `json:"workspace,omitempty"`
	BackendConfig List   `json:"backend_config,omitempty"`

	// ReturnOutput reads the outputs at the end.
	ReturnOutput bool `json:"return_output,omitempty"`
	// RefreshState refreshes every resource after an apply.
	RefreshState bool `json:"refresh_state,omitempty"`
	// RequireApproval saves a plan and waits for the signal "approve" or "reject".
	RequireApproval bool `json:"require_approval,omitempty"`
	// ApplyRetries is how often a failed apply or destroy is tried again, from a fresh plan.
	ApplyRetries int `json:"apply_retries,omitempty"`
	// LockTimeout is how long to keep trying while the state is locked. Zero means 45 seconds.
	LockTimeout Duration `json:"lock_timeout,omitempty"`
}

// TerraformInput is the input of the Terraform workflows.
type TerraformInput struct {
	Terraform
	Options
	// FailOnChanges makes TerraformPlan a drift check.
	FailOnChanges bool `json:"fail_on_changes,omitempty"`
	// Yes lets TerraformDestroy go ahead without approval.
	Yes bool `json:"yes,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *TerraformInput) UnmarshalJSON(text []byte) error {
	type fields TerraformInput
	return decodeInput(text, (*fields)(in))
}

// TerraformApply applies a configuration, then refreshes and reads the outputs if asked.
func TerraformApply(ctx workflow.Context, in TerraformInput) (Result, error) {
	r := openTerraform(ctx, wire.TerraformApply, in)
	r.change(wire.StepApply, in.RequireApproval)
	if in.RefreshState {
		r.try(wire.TerraformCall{Step: wire.StepRefresh, AfterChange: true})
	}
	r.readOutputs(in.ReturnOutput, true)
	return r.end(wire.StepApply)
}

// TerraformDestroy destroys what a configuration manages. It waits for approval unless Yes is set.
func TerraformDestroy(ctx workflow.Context, in TerraformInput) (Result, error) {
	r := openTerraform(ctx, wire.TerraformDestroy, in)
	r.change(wire.StepDestroy, in.RequireApproval || !in.Yes)
	return r.end(wire.StepDestroy)
}

// TerraformPlan reports what an apply would do.
func TerraformPlan(ctx workflow.Context, in TerraformInput) (Result, error) {
	r := openTerraform(ctx, wire.TerraformPlan, in)
	if plan := r.try(wire.TerraformCall{Step: wire.StepTerraformPlan}).Plan; plan != nil && plan.HasChanges && in.FailOnChanges {
		r.stop(wire.Failed, &wire.Brief{Kind: fault.TerraformDrift, Reason: "The plan has changes: " + terraformPlanText(*plan) + "."})
	}
	return r.end(wire.StepTerraformPlan)
}

// TerraformRefresh updates the state from the real resources, then reads the outputs if asked.
func TerraformRefresh(ctx workflow.Context, in TerraformInput) (Result, error) {
	r := openTerraform(ctx, wire.TerraformRefresh, in)
	r.try(wire.TerraformCall{Step: wire.StepRefresh})
	r.readOutputs(in.ReturnOutput, true)
	return r.end(wire.StepRefresh)
}

// TerraformOutput reads the outputs.
func TerraformOutput(ctx workflow.Context, in TerraformInput) (Result, error) {
	r := openTerraform(ctx, wire.TerraformOutput, in)
	r.readOutputs(true, false)
	return r.end(wire.StepOutput)
}
