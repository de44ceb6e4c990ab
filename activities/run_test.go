package activities_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var everyTarget = workflows.Fleet{Targets: workflows.List{"all"}}

func TestACommandRunsOnceOnEachTarget(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	run := r.Run(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Command: "echo ran | tee -a " + r.Path("log")})

	run.Expect(workflows.Completed)
	assert.Equal(t, "ran\nran\nran\n", r.Read("log"))
	assert.Contains(t, string(r.Results(run.ID)["b"].Value), `"stdout":"ran\n"`)
}

func TestACancelStopsWhatRunsAndStartsNothingMore(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	fleet := everyTarget
	fleet.Concurrency = 1
	run := r.Prepare("cancelled").Start(workflows.RunCommand,
		workflows.RunCommandInput{Fleet: fleet, Command: fmt.Sprintf("echo ran >>%s; sleep 600", r.Path("log"))})
	r.Eventually("the first has begun", func() bool { return r.Read("log") != "" })
	run.Env.CancelWorkflow()

	run.Wait().Expect(workflows.Cancelled)
	assert.Equal(t, "ran\n", r.Read("log"))
	assert.Equal(t, map[string]wire.Status{"a": wire.Skipped, "b": wire.Skipped, "c": wire.Skipped}, r.Statuses(run.ID))
	assert.Equal(t, 1, run.Result.Stopped)
	assert.Equal(t, []string{"a"}, run.Result.StoppedTargets)
}
