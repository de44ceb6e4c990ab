//go:build linux

package chaos

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
)

func planAt(name string) *state {
	return &plans.states[slices.IndexFunc(plans.states, func(at state) bool { return at.name == name })]
}

// A short run plays only the first, which no faster test can stand in for.
func TestAPlanMeetsMishaps(t *testing.T) {
	inTopologies(t, planRig, local, func(t *testing.T, r *rig) {
		frozen, _ := freezeWorker.lengths()
		scenarios := []recipe{
			{id: "root-terminated", at: planAt("branch"), strikes: []strike{{kind: terminateRoot}}},
			{id: "part-terminated", at: planAt("branch"), goesOn: true, strikes: []strike{{kind: terminatePart}}},
			{id: "part-cancelled", at: planAt("branch"), goesOn: true, strikes: []strike{{kind: cancelPart}}},
			{id: "function-killed", at: planAt("function"), goesOn: true, strikes: []strike{{kind: killEvaluator}}},
			{id: "function-frozen", at: planAt("function"), goesOn: true, strikes: []strike{
				{kind: freezeWorker, length: frozen}, {kind: freezeWorker, victim: 1, delay: time.Second, length: 2 * frozen},
			}},
			// The one copy lacks only the function, and the other some of the parts.
			{id: "restored-function", nap: time.Hour, length: 2 * time.Second, restoreWhen: "Napping", strikes: []strike{{kind: restoreStore, afterChanges: 1}}},
			{id: "restored-parts", length: 2 * time.Second, strikes: []strike{{kind: restoreStore, afterChanges: 1}}},
		}
		if r.topology == cluster {
			scenarios = append(scenarios,
				recipe{id: "machine-lost", at: planAt("branch"), goesOn: true, strikes: []strike{{kind: loseMachine}}},
				recipe{id: "restored-served", length: 2 * time.Second, strikes: []strike{{kind: restoreServed, afterChanges: 5}}},
			)
		}
		if !isLong() {
			scenarios = scenarios[:1]
		}
		for _, scenario := range scenarios {
			if scenario.work = plans; !t.Run(scenario.id, func(t *testing.T) { retryIfFailed(t, playWhole(t, r, scenario)) }) {
				return
			}
		}
		if isLong() {
			t.Run("outage", func(t *testing.T) { outlastOutage(t, r) })
			t.Run("long", func(t *testing.T) { continueAsNew(t, r) })
		}
		r.checkEvaluators()
	})
}

// A retry is refused if the store has lost calls, and otherwise stops before the function, for which
// it has drawn another value.
func retryIfFailed(t *testing.T, played *round) {
	if played.printed.Status != "failed" || !isLong() {
		return
	}
	retry := harness.Launch(t, played.rig.command("run", "retry", played.id)).Wait()
	played.changed = played.rig.witness.changes(played.id)
	played.checkChanges()
	assert.Empty(t, played.violations, "after a retry that printed %s%s", retry.Stdout, retry.Stderr)
	want := "rivet/retry-unconfirmed"
	if played.printed.Error.Kind == fault.OutcomeUnknown {
		want = "--include-unknown"
	}
	assert.Contains(t, retry.Stdout, want)
}

// The function ends while the store is down, and the plan then reads a result.
func outlastOutage(t *testing.T, r *rig) {
	played := playWhole(t, r, recipe{id: "outage", work: plans, at: planAt("function"), goesOn: true, strikes: []strike{
		{kind: storeOutage, length: 15 * time.Second},
	}})
	assert.Equal(t, "noted", played.printed.Value["noted"])
}

// The background block's parts stay open until the laps are over, and so through the continuation.
func continueAsNew(t *testing.T, r *rig) {
	const laps = 200
	frozen, _ := freezeWorker.lengths()
	scenario := recipe{id: "long", work: plans, laps: laps}
	for i, k := range []kind{killEvaluator, killStarter, killTemporal, freezeWorker, killEvaluator, killStarter} {
		scenario.strikes = append(scenario.strikes, strike{kind: k, afterChanges: 110 + 15*i})
		if k == freezeWorker {
			scenario.strikes[i].length = frozen
		}
	}
	release := r.witness.hold(scenario.id, "aside")
	r.witness.expect(scenario.id)
	go func() {
		if until(t.Context(), func() bool { return len(r.witness.changes(scenario.id)) > laps }) {
			release()
		}
	}()
	playWhole(t, r, scenario)
	assert.Contains(t, r.inTemporal("list", "--query", `WorkflowId = "long"`).Stdout, "ContinuedAsNew")
}

// The evaluator's program is changed on its way to Ruby, so that it records no function.
func TestChaosCatchesAPlanWithoutItsRecords(t *testing.T) {
	if !isLong() {
		t.Skip("TestFalseValuesAreViolations stands in for it")
	}
	t.Parallel()
	r := newRig(t, spareRig(forgetfulRig), local, harness.Program("starter"))
	r.project.Write("forgetful", "#!/bin/sh\nsed 's/return if nature == :pure$/return/' \"$1\" >forgetful.rb\nexec ruby forgetful.rb\n")
	r.project.Env = append(r.project.Env, "RIVET_RUBY="+r.project.Dir+"/forgetful")
	played := r.play(recipe{id: "forgetful", work: plans, at: planAt("function"), goesOn: true, strikes: []strike{{kind: killEvaluator}}})
	require.True(t, slices.ContainsFunc(played.violations, func(v violation) bool { return v.rule == atMostOnce }), played.report())
}
