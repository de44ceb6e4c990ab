package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/roll"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// given replaces the run's input, before its first turn.
func (d *driver) given(spec wire.Spec) *driver {
	d.t.Helper()
	spec.Command, spec.Object = wire.RunPlan, "demo"
	_, err := d.Store.AdoptRun(d.t.Context(), d.turn.Run, "execution", spec)
	require.NoError(d.t, err)
	return d
}

type rolled struct {
	Batches []struct {
		ending
		Targets []string
		Status  string
		Reused  bool
	}
	Untried []string
	Items   []struct{ Target, Status string }
}

// rolled returns what `run show` would print now.
func (d *driver) rolled() (shown rolled) {
	d.t.Helper()
	run, err := d.Store.Run(d.t.Context(), d.turn.Run)
	require.NoError(d.t, err)
	loaded, err := report.Load(d.t.Context(), d.Store, run)
	require.NoError(d.t, err)
	var printed strings.Builder
	require.NoError(d.t, render.RunJSON(d.t.Context(), &printed, loaded, render.RunOptions{}))
	require.NoError(d.t, json.Unmarshal([]byte(printed.String()), &shown), printed.String())
	return shown
}

func (r rolled) statuses() (listed []string) {
	for _, batch := range r.Batches {
		listed = append(listed, strings.Join(batch.Targets, "")+" "+batch.Status)
	}
	return listed
}

func TestARolledPlanSaysWhatEachBatchDidThroughCrashes(t *testing.T) {
	d := newDriver(t, `plan demo(TargetSpec $targets) {
		$said = run_command("drain ${targets}", $targets).first['stdout']
		if 'd' in $targets { fail_plan('Not d.', 'demo/no') }
		return $said
	}`, nil).given(wire.Spec{Targets: []string{"a,b,c,d,e,f"}, Canary: 1, BatchSize: "2"})
	d.advance()
	d.crash()
	d.step()
	assert.Equal(t, []string{"a completed", "bc running", "de untried", "f untried"}, d.rolled().statuses())
	d.crash()

	assert.Equal(t, roll.KindBudget, d.failure().Kind)
	shown := d.rolled()
	assert.Equal(t, []string{"a completed", "bc completed", "de failed", "f untried"}, shown.statuses())
	assert.JSONEq(t, `"drain b,c"`, string(shown.Batches[1].Value))
	assert.EqualValues(t, "demo/no", shown.Batches[2].Error.Kind)
	assert.Equal(t, []string{"f"}, shown.Untried)
	assert.Equal(t, "failure", shown.Items[4].Status, "e was drained, and no more")
	assert.Equal(t, "skipped", shown.Items[5].Status)
	assert.Equal(t, 3, d.turn.Started)
}

func TestABatchWaitsForThePartsThatTheLastOneGaveUpOn(t *testing.T) {
	d := newDriver(t, `plan demo(TargetSpec $targets) {
		wait(background() || { run_command('slow', $targets) }, 5, '_catch_errors' => true)
		return get_targets($targets).map |$target| { $target.name }
	}`, rig.Files{"inventory.yaml": "targets: [{name: 'a*', uri: a}, ab]"}).given(wire.Spec{Targets: []string{"all"}, BatchSize: "1"})
	d.turn.Now = d.advance().WakeAt
	d.advance()
	cancelled, err := d.Store.Cancelled(t.Context(), root)
	require.NoError(t, err)
	assert.Equal(t, d.open, cancelled)
	d.crash()
	assert.JSONEq(t, `[["a*"], ["ab"]]`, d.value())
}

func TestAPlanThatCannotBeRolledIsRefusedBeforeAnyBatch(t *testing.T) {
	for name, c := range map[string]struct {
		parameters string
		spec       wire.Spec
		kind       fault.Kind
	}{
		"it takes no targets": {"", wire.Spec{Targets: []string{"a"}, Canary: 1}, fault.Usage},
		"it is given none":    {"TargetSpec $targets = 'a'", wire.Spec{BatchSize: "1"}, fault.Usage},
		"a size of zero":      {"TargetSpec $targets", wire.Spec{Targets: []string{"a"}, BatchSize: "0"}, fault.Usage},
		"a bad parameter": {"TargetSpec $targets, Integer $n", wire.Spec{
			Targets: []string{"a"}, MaxFailures: "100%", Payload: wire.Payload{Params: data.Map{"n": "x"}},
		}, "bolt/pal-error"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, "plan demo("+c.parameters+") { run_command('x', 'a') }", nil).given(c.spec)
			assert.Equal(t, c.kind, d.failure().Kind)
			assert.Empty(t, d.rolled().Batches)
			assert.Zero(t, d.turn.Started)
		})
	}
}
