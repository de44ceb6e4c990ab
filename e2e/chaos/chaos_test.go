//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

var (
	wantedFaults = flag.Int("faults", 0, "inject at least this many faults (default: each kind once)")
	seed         = flag.Uint64("seed", 1, "decides every round's faults, victims, moments and lengths")
	rigCount     = flag.Int("rigs", 6, "with -faults, how many rigs run side by side")
)

// rigs alternate between the topologies.
func rigs() int {
	if *wantedFaults == 0 {
		return 2
	}
	return *rigCount
}

// spareRig has hosts that TestChaos does not use.
func spareRig() int { return rigs() }

func TestMain(m *testing.M) {
	flag.Parse()
	harness.Main(m, (rigs()+1)*hostsPerRig, 0)
}

func TestChaos(t *testing.T) {
	t.Parallel()
	began, total := time.Now(), &tally{}
	var running sync.WaitGroup
	for index := range rigs() {
		where := []topology{local, cluster}[index%2]
		// Parallel subtests would be limited to the number of cores, though a rig mostly waits.
		running.Go(func() {
			t.Run(fmt.Sprintf("%s-%d", where, index), func(t *testing.T) {
				torment(t, newRig(t, index, where, harness.Program("starter")), total)
			})
		})
	}
	running.Wait()
	t.Logf("seed %d, %d rigs, %s\n%s", *seed, rigs(), time.Since(began).Round(time.Second), total)
}

// torment plays rounds until the rig has had every kind of fault, and all rigs together enough.
func torment(t *testing.T, r *rig, total *tally) {
	const terraformEvery, mostIdleRounds = 3, 10
	unseen := map[kind]bool{}
	for _, k := range kindsFor(r.topology, fleet) {
		unseen[k] = true
	}
	hitTerraform := false
	for number, idle := 0, 0; len(unseen) > 0 || !hitTerraform || total.faults() < *wantedFaults; number++ {
		work := fleet
		if number%terraformEvery == 1 {
			work = terraform
		}
		random := rand.New(rand.NewPCG(*seed, uint64(r.index)<<32|uint64(number)))
		played := r.play(draw(random, r, number, work, unseen))
		total.add(played)
		t.Log(played.summary())
		if len(played.violations) > 0 {
			t.Fatal(played.report())
		}
		for _, hit := range played.hits {
			delete(unseen, hit.kind)
			hitTerraform = hitTerraform || work == terraform
		}
		if idle++; len(played.hits) > 0 {
			idle = 0
		}
		require.Less(t, idle, mostIdleRounds, "no fault lands while a run is open")
	}
	for _, earlier := range r.history {
		require.JSONEq(t, earlier.printed.Stdout, r.show(earlier.id).Stdout, "run %s has changed since it was printed", earlier.id)
	}
}
