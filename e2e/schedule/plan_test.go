package schedule_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/workflows"
)

func TestTemporalsOwnScheduleRunsAPlan(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{"inventory.yaml": "targets: [h1]\n", "plans/init.yaml": `
parameters: {targets: {type: TargetSpec}, n: {type: Integer}}
steps: [{name: said, command: "echo $(hostname)-${n}", targets: $targets}]
return: $said.first['stdout']
`})
	p.startWorker()
	ctx := t.Context()
	temporal, err := engine.Connect(ctx, engine.Options{StateDir: filepath.Join(p.Dir, ".rivet")})
	require.NoError(t, err)
	defer temporal.Close()

	input := workflows.RunPlanInput{Plan: "demo", Params: map[string]any{"n": 2}, Fleet: workflows.Fleet{Targets: []string{"all"}}}
	nightly, err := temporal.Client.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: "nightly", TriggerImmediately: true,
		Action: &client.ScheduleWorkflowAction{ID: "nightly", Workflow: workflows.RunPlan, TaskQueue: workflows.TaskQueue("demo"), Args: []any{input}},
	})
	require.NoError(t, err)
	var ticks []client.ScheduleActionResult
	p.eventually("the schedule ticks", func() bool {
		described, err := nightly.Describe(ctx)
		require.NoError(t, err)
		ticks = described.Info.RecentActions
		return len(ticks) > 0
	})

	var result workflows.Result
	require.NoError(t, temporal.Client.GetWorkflow(ctx, ticks[0].StartWorkflowResult.WorkflowID, "").Get(ctx, &result))
	assert.Equal(t, "h1-2\n", ask[struct{ Value string }](p, "run", "show", result.RunID).Value)
}
