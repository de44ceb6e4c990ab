package main

import (
	"encoding/json"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/workflows"
)

// Order says what to build.
type Order struct {
	// Project is the name in bolt-project.yaml.
	Project string `json:"project"`
	// Dir holds the Terraform configuration, within the worker's project.
	Dir string `json:"dir"`
}

// BuildAndPrepare applies a configuration, then prepares the machines in its output "hosts".
func BuildAndPrepare(ctx workflow.Context, order Order) (workflows.Result, error) {
	// Rivet's worker runs the children, as it has the project and the credentials.
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		TaskQueue:           workflows.TaskQueue(order.Project),
		WaitForCancellation: true,
	})

	var built, prepared workflows.Result
	err := workflow.ExecuteChildWorkflow(ctx, workflows.TerraformApply, workflows.TerraformInput{
		Terraform: workflows.Terraform{Dir: order.Dir, ReturnOutput: true},
	}).Get(ctx, &built)
	if err != nil {
		return built, err
	}

	var hosts struct {
		Value []string `json:"value"`
	}
	if err := json.Unmarshal(built.Outputs["hosts"], &hosts); err != nil {
		return built, fmt.Errorf(`the configuration needs an output "hosts" that is a list of names: %w`, err)
	}

	err = workflow.ExecuteChildWorkflow(ctx, workflows.ApplyPrep, workflows.ApplyPrepInput{
		Fleet:   workflows.Fleet{Targets: hosts.Value},
		Options: workflows.Options{CatchErrors: true},
	}).Get(ctx, &prepared)
	return prepared, err
}
