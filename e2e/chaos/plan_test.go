//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

type workload string

const (
	fleet     workload = "fleet"
	terraform workload = "terraform"
)

// plan is all that the seed decides about a round.
type plan struct {
	id   string
	work workload
	// length is how long one change takes.
	length time.Duration
	// asScript sends the change as a file, rather than as a command.
	asScript bool
	// strict stops the run at its first failure, which leaves targets skipped.
	strict  bool
	strikes []strike
}

// strike is one planned fault. It is tied to the run's progress rather than to the clock, so that
// it meets work in flight however slow the machine is, and however long earlier faults stall it.
type strike struct {
	kind kind
	// victim picks among the hosts, or the workers.
	victim int
	// It comes delay after this many changes have begun, and is undone after length.
	afterChanges  int
	delay, length time.Duration
}

func draw(random *rand.Rand, r *rig, number int, work workload, unseen map[kind]bool) plan {
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
	}
	p := plan{id: fmt.Sprintf("rig%d-round%d", r.index, number), work: work}
	count, changes, latest := 5, 2, 5*time.Second
	if p.length = between(2*time.Second, 8*time.Second); work == fleet {
		// The last changes are left out, as the run may end before a fault that waits for them.
		count, changes = 9, len(r.targets())-window+1
		p.length = between(200*time.Millisecond, 2500*time.Millisecond)
		latest = p.length + 300*time.Millisecond
		p.asScript, p.strict = random.IntN(2) == 0, number > 0 && random.IntN(5) == 0
	}

	possible := kindsFor(r.topology, work)
	kinds := slices.DeleteFunc(slices.Clone(possible), func(k kind) bool { return !unseen[k] })
	if *wantedFaults == 0 {
		count = 2
	}
	for len(kinds) < count {
		kinds = append(kinds, possible[random.IntN(len(possible))])
	}
	for _, k := range kinds {
		p.strikes = append(p.strikes, strike{
			kind: k, victim: random.IntN(hostsPerRig * workersPerRig), afterChanges: random.IntN(changes),
			delay: between(0, latest), length: between(k.lengths()),
		})
	}
	return p
}
