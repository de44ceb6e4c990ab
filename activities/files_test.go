package activities_test

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/transfer"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// A worker loads nothing of an upload before its first target, so the first case is also that of a
// worker which takes over.
func TestAnUploadSendsOnlyTheVersionThatItsRunBeganWith(t *testing.T) {
	t.Parallel()
	for editBefore, want := range map[int32]string{1: "old", 2: "port=80"} {
		project := rig.New(t, rig.Files{"source": "port=80", "there": "old"})
		run := project.Prepare("upload")
		var uploads atomic.Int32
		run.Env.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
			if info.ActivityType.Name == string(wire.StepUpload.TargetActivity()) && uploads.Add(1) == editBefore {
				project.Write("source", "port=81")
			}
		})
		run.Start(workflows.UploadFile, workflows.UploadFileInput{
			Fleet: workflows.Fleet{Targets: []string{"a", "b"}, Concurrency: 1}, Source: "source", Destination: project.Path("there"),
		}).Wait().Expect("failed")

		require.NotNil(t, project.Results("upload")["b"].Error)
		assert.Contains(t, project.Results("upload")["b"].Error.Msg, "has changed since the run began")
		assert.Equal(t, want, project.Read("there"))
	}
}

func TestADownloadForAnotherMachineKeepsNamesAndWarns(t *testing.T) {
	t.Parallel()
	project := rig.New(t, rig.Files{"tree/caf\xe9": "latin"})
	require.NoError(t, syscall.Mkfifo(project.Path("tree/pipe"), 0o600))
	input := workflows.DownloadFileInput{Fleet: workflows.Fleet{Targets: []string{"a"}}, Source: project.Path("tree"), Destination: "back"}
	input.Request = project.Request(record.Request{DownloadToStore: true})
	run := project.Run(workflows.DownloadFile, input).Expect("completed")

	files := project.Results(run.ID)["a"].Files
	require.Len(t, files, 2)
	assert.Equal(t, "tree/caf\xe9", files[1].Path)
	content, err := io.ReadAll(project.Store.OpenStream(t.Context(), store.OfRun(run.ID), transfer.StoredName(0, files[1])))
	require.NoError(t, err)
	assert.Equal(t, "latin", string(content))
	project.Eventually("the pipe is warned of", func() bool {
		warned := false
		_, err := project.Store.Events(t.Context(), run.ID, 0, func(event record.Event) {
			warned = warned || event.Kind == record.EventWarning && strings.Contains(event.Text, "tree/pipe")
		})
		return err == nil && warned
	})
}
