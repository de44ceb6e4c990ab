// Package workflows holds Rivet's Temporal workflows. They are deterministic and do no I/O.
//
// Each takes one JSON input and returns a bounded Result. To use one as a child, start it on the
// task queue of the project's worker, which TaskQueue names.
package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// TaskQueue returns the queue that `worker` serves for a project.
func TaskQueue(projectName string) string { return "rivet-" + projectName }

// Register adds every workflow to a worker, or to a replayer, under its function's name.
func Register(registry WorkflowRegistry) {
	for _, definition := range []any{
		ApplyPrep, FactRefresh, Apply, Lookup,
		RunCommand, RunScript, RunTask, UploadFile, DownloadFile, Reboot,
		TerraformApply, TerraformPlan, TerraformRefresh, TerraformOutput, TerraformDestroy,
		Provision, RunPlan,
	} {
		registry.RegisterWorkflowWithOptions(definition, workflow.RegisterOptions{})
	}
	registry.RegisterWorkflowWithOptions(runShard, workflow.RegisterOptions{Name: shardWorkflow})
	registry.RegisterWorkflowWithOptions(getResources, workflow.RegisterOptions{Name: wire.GetResources.Workflow()})
	registry.RegisterWorkflowWithOptions(waitUntilAvailable, workflow.RegisterOptions{Name: wire.WaitUntilAvailable.Workflow()})
}

// WorkflowRegistry is what workers, replayers and test environments have in common.
type WorkflowRegistry interface {
	RegisterWorkflowWithOptions(definition any, options workflow.RegisterOptions)
}
