package cli

import (
	"errors"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
)

func TestAnOpenRunIsShownAndCancelledFromElsewhere(t *testing.T) {
	d := newDesk(t)
	rolling := d.roll()
	shown := d.starter("run", "show", "roll")
	assert.Equal(t, "a:success b:running c:skipped", shown.run().outcomes())
	assert.Zero(t, shown.status)
	assert.Contains(t, d.starter("run", "show", "roll", "--format", "human").out.String(), "Running on b\n")

	assert.Zero(t, d.starter("run", "cancel", "roll").status)
	assert.Equal(t, "cancelled", rolling.run().Status)
	assert.Equal(t, "a:success b:skipped c:skipped", rolling.run().outcomes())
	assert.Equal(t, 130, rolling.status)
}

func TestATerminalGetsALinkThatSignsIn(t *testing.T) {
	onScreen := func(c *console) { c.onScreen = true }
	assert.Contains(t, newDesk(t).start(onScreen, "command", "run", "true", "-t", "a").wait().errOut.String(), "token="+rig.UIToken)
}

func TestAClosedPipeSendsTheWorkerToTheBackground(t *testing.T) {
	d := newDesk(t)
	d.Write("hold", "")
	headless := func(c *console) { c.out = closedPipe(t) }
	d.start(headless, "command", "run", "echo one; while [ -e '"+d.Path("hold")+"' ]; do sleep 0.05; done",
		"-t", "a", "--run-id", "piped", "--stream", "--format", "human").wait()
	require.Len(t, d.backgrounded, 1)
	assert.Equal(t, "piped", <-d.backgrounded)
}

func TestAWorkerThatFailsEndsTheCommand(t *testing.T) {
	d := newDesk(t)
	rolling := d.roll()
	d.temporal.Fatal <- errors.New("no more")
	assert.Equal(t, "no more. The run waits. Go on with: starter run attach roll", rolling.run().Error.Msg)
	assert.Equal(t, 1, rolling.status)
}

func TestRemovingTheStateEndsTheCommand(t *testing.T) {
	d := newDesk(t)
	rolling := d.roll()
	require.NoError(t, os.Rename(d.Site.StateDir, d.Path("trash")))
	assert.Equal(t, store.KindStore, rolling.run().Error.Kind)
	assert.Contains(t, rolling.run().Error.Msg, "removed or replaced")
}

var elsewhere = record.Temporal{Address: "staging:7233", Namespace: "default", NamespaceID: "1"}

func TestAnotherTemporalLeavesARunAlone(t *testing.T) {
	d := newDesk(t)
	rolling, wrong := d.roll(), d.on(elsewhere)
	for _, verb := range []string{"attach", "cancel", "approve", "retry"} {
		refusal := wrong.starter("run", verb, "roll").run().Error
		assert.Equal(t, client.KindOtherTemporal, refusal.Kind, verb)
		assert.Contains(t, refusal.Msg, `started on the local server of the rig, and the namespace "default" at staging:7233 does not have it`)
	}
	shown := wrong.starter("run", "show", "roll")
	assert.Equal(t, "running", shown.run().Status)
	assert.Contains(t, shown.errOut.String(), "as the store last saw them")
	assert.Contains(t, d.starter("run", "abandon", "roll").run().Error.Msg, "is not lost")

	d.release()
	assert.Equal(t, "completed", rolling.run().Status)
}

func TestARunWhoseTemporalIsGoneEndsAsUnknown(t *testing.T) {
	for verb, where := range map[string]record.Temporal{"abandon": elsewhere, "attach": rig.NewTemporal().Is} {
		t.Run(verb, func(t *testing.T) {
			d := newDesk(t)
			rolling := d.roll()
			d.temporal.Fatal <- errors.New("gone")
			rolling.wait()

			d = d.on(where)
			closed := d.starter("run", verb, "roll").run()
			assert.Equal(t, "a:success b:unknown c:unknown", closed.outcomes())
			assert.Equal(t, fault.OutcomeUnknown, closed.Error.Kind)
			assert.Contains(t, d.starter("run", "retry", "roll").run().Error.Msg, "--include-unknown")
			assert.Equal(t, 2, d.changes())
		})
	}
}
