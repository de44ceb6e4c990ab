//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

var (
	wantedFaults = flag.Int("faults", 0, "inject at least this many faults (default: each kind once)")
	seed         = flag.Uint64("seed", 1, "decides every round's faults, victims, moments and lengths")
	onlyWork     = flag.String("work", "", "play only this kind of work in TestChaos")
	rigCount     = flag.Int("rigs", 8, "with -faults, how many rigs run side by side")
)

func isLong() bool { return *wantedFaults > 0 }

// heartbeatTimeout is the usual one, except in a short run, which would spend most of its time on it.
func heartbeatTimeout() time.Duration {
	if isLong() || flag.Lookup("test.bench").Value.String() != "" {
		return 10 * time.Second
	}
	return 3 * time.Second
}

// rigs alternate between the topologies.
func rigs() int {
	if !isLong() {
		return 2
	}
	return *rigCount
}

// The other tests each have hosts that TestChaos does not use.
const (
	mutantRig = iota
	cancelRig
	outageRig
	restoreRig
	planRig
	forgetfulRig
	spareRigs
)

func spareRig(slot int) int { return rigs() + slot }

func TestMain(m *testing.M) {
	flag.Parse()
	all := rigs() + spareRigs
	if !isLong() {
		all = spareRig(forgetfulRig)
	}
	harness.Main(m, all*hostsPerRig, 0)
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

// worksFor starts with commands, which every fault can meet. A short run shares the rest between its two rigs.
func worksFor(r *rig) (due []*work) {
	if *onlyWork != "" {
		return slices.DeleteFunc(slices.Clone(works), func(w *work) bool { return w.name != *onlyWork })
	}
	for i, w := range slices.DeleteFunc(slices.Clone(works), func(w *work) bool { return w == commands }) {
		if isLong() || i%2 == r.index%2 {
			due = append(due, w)
		}
	}
	return slices.Insert(due, 0, commands)
}

// torment plays rounds until the rig has had every kind of fault and of work, and all rigs together enough faults.
func torment(t *testing.T, r *rig, total *tally) {
	const mostIdleRounds = 10
	due, unseen := worksFor(r), map[kind]bool{}
	require.NotEmpty(t, due, "there is no such work")
	for _, k := range kindsFor(r.topology, due[0]) {
		unseen[k] = true
	}
	unhit := slices.Clone(due)
	for number, idle := 0, 0; len(unseen) > 0 || len(unhit) > 0 || total.faults() < *wantedFaults; number++ {
		w := due[number%len(due)]
		if !isLong() {
			w = append(unhit, due[0])[0]
		}
		random := rand.New(rand.NewPCG(*seed, uint64(r.index)<<32|uint64(number)))
		played := r.play(draw(random, r, number, w, unseen))
		total.add(played)
		t.Log(played.summary())
		if len(played.violations) > 0 {
			t.Fatal(played.report())
		}
		for _, hit := range played.hits {
			delete(unseen, hit.kind)
			unhit = slices.DeleteFunc(unhit, func(other *work) bool { return other == w })
		}
		if idle++; len(played.hits) > 0 {
			idle = 0
		}
		require.Less(t, idle, mostIdleRounds, "no fault lands while a run is open")
	}
	for _, earlier := range r.history {
		earlier.checkShow()
		require.Empty(t, earlier.violations, "run %s has changed since it was printed", earlier.id)
	}
	if isLong() {
		r.checkEvaluators()
	}
}
