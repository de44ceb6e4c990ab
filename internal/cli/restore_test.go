package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
)

func TestAStoreRestoredToMidRunRepeatsNothingUnasked(t *testing.T) {
	d := newDesk(t)
	rolling := d.roll()
	restore := d.backUp()
	d.release()
	require.Equal(t, "completed", rolling.run().Status)
	restore()

	attached := d.starter("run", "attach", "roll")
	assert.Equal(t, "a:success b:unknown c:unknown", attached.run().outcomes())
	assert.Equal(t, reconcile.KindBehind, attached.run().Error.Kind)
	assert.Equal(t, 1, attached.status)
	assert.JSONEq(t, `[{"target": "a", "status": "success"}, {"target": "b", "status": "failure", "outcome_unknown": true},
		{"target": "c", "status": "failure", "outcome_unknown": true}]`, d.Read(".rerun.json"))

	rerun := []string{"command", "run", "echo x >>'" + d.Path("changes") + "'", "--rerun", "failure"}
	for _, again := range [][]string{{"run", "retry", "roll"}, rerun} {
		assert.Contains(t, d.starter(again...).run().Error.Msg, "The outcome on b, c is unknown")
	}
	assert.Equal(t, 3, d.changes())
	assert.Equal(t, "b:success c:success", d.starter(append(rerun, "--include-unknown")...).run().outcomes())
}

func TestARerunTakesTheKnownFailuresAlone(t *testing.T) {
	d := newDesk(t)
	d.Write(".rerun.json", `[{"target": "a", "status": "failure"}, {"target": "b", "status": "failure", "outcome_unknown": true}]`)
	rerun := d.starter("command", "run", "true", "--rerun", "failure")
	assert.Equal(t, "a:success", rerun.run().outcomes())
	assert.Contains(t, rerun.errOut.String(), "Warning: The outcome on b is unknown")
}

func TestResultsLostUnderALiveWorkerAreNotSkipped(t *testing.T) {
	d := newDesk(t)
	rolling := d.roll()
	d.tamper(`DELETE FROM steps; DELETE FROM claims`)
	d.release()
	assert.Equal(t, "a:unknown b:success c:success", rolling.run().outcomes())
	assert.Equal(t, "failed", rolling.run().Status)
	assert.Equal(t, reconcile.KindBehind, rolling.run().Error.Kind)
	assert.Equal(t, 3, d.changes())
}

func TestAStoreThatLacksOnlyTheEndingGetsIt(t *testing.T) {
	d := newDesk(t)
	d.starter("command", "run", "true", "-t", "a", "--run-id", "done")
	d.tamper(`UPDATE runs SET status = 'running', finished_at = 0`)
	shown := d.starter("run", "show", "done").run()
	assert.Equal(t, "completed", shown.Status)
	assert.Equal(t, "a:success", shown.outcomes())
}

func TestARunThatTheStoreNeverSawIsNotStartedAgain(t *testing.T) {
	d := newDesk(t)
	restore := d.backUp()
	command := []string{"command", "run", "echo x >>'" + d.Path("changes") + "'", "-t", "a", "--run-id", "later"}
	d.starter(command...)
	restore()
	assert.Contains(t, d.starter("run", "attach", "later").run().Error.Msg, "Temporal has a workflow")
	assert.Contains(t, d.starter(command...).run().Error.Msg, "If the store has been restored")
	assert.Equal(t, 1, d.changes())
}

func TestARunWithoutItsTargetsIsNotSimplyRepeated(t *testing.T) {
	d := newDesk(t)
	d.starter("command", "run", "echo x >>'"+d.Path("changes")+"'", "-t", "a", "--run-id", "early")
	d.tamper(`UPDATE runs SET status = 'running', finished_at = 0, execution = '', resolved = FALSE; DELETE FROM targets; DELETE FROM steps`)
	assert.Equal(t, fault.OutcomeUnknown, d.starter("run", "attach", "early").run().Error.Kind)
	assert.Contains(t, d.starter("run", "retry", "early").run().Error.Msg, "--include-unknown")
	assert.Equal(t, 1, d.changes())
}
