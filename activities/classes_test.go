package activities_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// onStart calls do just before each activity of a kind.
func onStart(run *rig.Execution, name wire.Activity, do func()) {
	run.Env.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
		if info.ActivityType.Name == string(name) {
			do()
		}
	})
}

func TestADamagedValueFailsItsTargetInsteadOfBeingRetried(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	db, err := sql.Open("sqlite", r.Store.Location+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	run := r.Prepare("damaged")
	onStart(run, "RunCommand", func() {
		_, err := db.Exec(`UPDATE targets SET content = x'01ff' WHERE name = 'b'`)
		assert.NoError(t, err)
	})
	run.Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Command: "true"}).Wait().Expect(workflows.Failed)

	require.Len(t, run.Result.Failures, 1)
	assert.Contains(t, run.Result.Failures[0].Reason, "damaged")
	assert.Equal(t, map[string]wire.Status{"a": wire.Success, "b": wire.Failure, "c": wire.Success}, r.Statuses(run.ID))
}

func TestOutputStaysOnItsTargetWhileTheStoreCannotSayWhetherItHasIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"inventory.yaml": "config: {transport: local}\ntargets: [a]\n"})
	db, err := sql.Open("sqlite", r.Store.Location+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	run := r.Prepare("flicker")
	// The first attempt cannot store its result. The second can read its claim, and no result.
	var attempts atomic.Int32
	onStart(run, "RunCommand", func() {
		if rename := map[int32]string{1: "steps RENAME TO away", 3: "away RENAME TO steps"}[attempts.Add(1)]; rename != "" {
			_, err := db.Exec("ALTER TABLE " + rename)
			assert.NoError(t, err)
		}
	})
	run.Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Command: "echo kept"}).Wait().Expect(workflows.Completed)

	assert.EqualValues(t, 3, attempts.Load())
	assert.Contains(t, string(r.Results(run.ID)["a"].Value), `"stdout":"kept\n"`)
}

func TestBookkeepingOutlastsALongOutageOfTheStore(t *testing.T) {
	t.Parallel()
	r := rig.New(t, nil)
	run := r.Prepare("outage")
	var deadline atomic.Int64
	run.Env.OnActivity(string(wire.FinishRun), mock.Anything, mock.Anything).Return(
		func(ctx context.Context, _ wire.Closing) (wire.Closed, error) {
			deadline.Store(int64(activity.GetInfo(ctx).ScheduleToCloseTimeout.Hours()))
			return wire.Closed{}, nil
		})
	run.Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Command: "true"}).Wait().Expect(workflows.Completed)

	assert.Greater(t, deadline.Load(), int64(30*24), "hours for which a local activity is retried")
}

func TestATasksErrorStaysOutOfHistoryWhateverItsKind(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{
		"tasks/pose.sh": "#!/bin/sh\n" + `echo '{"_error": {"kind": "rivet/timeout", "msg": "hunter2", "details": {"exit_code": 424242}}}'`,
	})
	run := r.Run(workflows.RunTask, workflows.RunTaskInput{Fleet: everyTarget, Task: "demo::pose"}).Expect(workflows.Failed)

	assert.NotRegexp(t, "hunter2|424242", fmt.Sprint(run.Result, run.Err))
	assert.Equal(t, "hunter2", r.Results(run.ID)["a"].Error.Msg)
}

func TestARootsCancelKeepsItsPartsFromStartingAnything(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"tf/main.tf": countedApply})
	run := r.Prepare("provision")
	// As after `run cancel` with no worker: the store knows before any workflow does.
	onStart(run, "TerraformApply", func() { assert.NoError(t, r.Store.RequestCancel(t.Context(), "provision")) })
	run.Start(workflows.Provision, workflows.ProvisionInput{Terraform: workflows.Terraform{Dir: "tf"}, Fleet: everyTarget}).Wait()

	assert.Empty(t, r.Read("log"))
	run.Expect(workflows.Cancelled)
	parts, err := r.Store.Parts(t.Context(), run.ID)
	require.NoError(t, err)
	require.Len(t, parts, 1)
	assert.Equal(t, wire.Cancelled, parts[0].Status)
}
