//go:build linux

package chaos

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

// Scenarios put a fault where chance seldom would. Each is played in one topology, or with -faults in both.
func inTopologies(t *testing.T, slot int, usual topology, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, where := range []topology{local, cluster} {
		if where == usual || isLong() {
			t.Run(string(where), func(t *testing.T) { test(t, newRig(t, spareRig(slot), where, harness.Program("starter"))) })
		}
	}
}

// playWhole fails unless every fault met the open run, and no rule was broken.
func playWhole(t *testing.T, r *rig, scenario recipe) *round {
	played := r.play(scenario)
	t.Log(played.summary())
	if len(played.violations) > 0 {
		t.Fatal(played.report())
	}
	require.Len(t, played.hits, len(scenario.strikes), "a fault did not land\n%s", played.report())
	return played
}

// A provision passes through every state that a tree has. With -faults, each work is tried in each of its own.
func TestACancelInEveryState(t *testing.T) {
	inTopologies(t, cancelRig, local, func(t *testing.T, r *rig) {
		for _, w := range works {
			for i, at := range w.states {
				for j, how := range []kind{cancelUnserved, cancelRun} {
					if id := fmt.Sprint(w.name, "-", at.name, []string{"-unserved", ""}[j]); isLong() || (w == provisions && i%2 == j) {
						scenario := recipe{id: id, work: w, at: &at, strikes: []strike{{kind: how}}}
						if !t.Run(id, func(t *testing.T) { playWhole(t, r, scenario) }) {
							return // What it left would break the later rounds' rules too.
						}
					}
				}
			}
		}
	})
}

func TestACancelOutlastsALongOutageOfTheStore(t *testing.T) {
	inTopologies(t, outageRig, cluster, func(t *testing.T, r *rig) {
		shortest, _ := storeOutage.lengths()
		playWhole(t, r, recipe{id: "outage", work: commands, at: &commands.states[0], strikes: []strike{
			{kind: storeOutage, length: shortest}, {kind: cancelInTemporal, delay: 2 * time.Second},
		}})
	})
}

func TestARestoredStoreRepeatsNothing(t *testing.T) {
	inTopologies(t, restoreRig, local, func(t *testing.T, r *rig) {
		played := playWhole(t, r, recipe{id: "restored", work: commands, length: 2 * time.Second, strikes: []strike{
			{kind: restoreStore, afterChanges: 1},
		}})
		retry := harness.Launch(t, r.command("run", "retry", played.id)).Wait()
		for _, way := range r.ways() {
			assert.LessOrEqual(t, count(r.witness.changes(played.id), way.name), 1, "%s, after a retry that printed %s", way.name, retry.Stdout)
		}
	})
}
