//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// recipe is all that is decided about a round beforehand, by the seed or by a scenario.
type recipe struct {
	id   string
	work *work
	// length is how long one change takes.
	length time.Duration
	// asScript sends a command as a file.
	asScript bool
	// strict stops a command's run at its first failure, which leaves targets skipped.
	strict bool
	// at, if set, is where the run stands still. The strikes wait for it.
	at      *state
	strikes []strike
	// goesOn releases the run from that state once a fault has been injected.
	goesOn bool
	// restoreWhen, if set, is what the starter prints when a backup is to be put back.
	restoreWhen string

	// laps lengthen a plan by that many calls, and nap is the length of its sleep.
	laps int
	nap  time.Duration
}

func (r recipe) seconds() string { return fmt.Sprint(r.length.Seconds()) }

// strike is one fault to come. It is tied to the run's progress rather than to the clock, so that
// it meets work in flight however slow the machine is, and however long earlier faults stall it.
type strike struct {
	kind kind
	// victim picks among the hosts, or the workers.
	victim int
	// It comes delay after this many changes have begun, and is undone after length.
	afterChanges  int
	delay, length time.Duration
}

func draw(random *rand.Rand, r *rig, number int, w *work, unseen map[kind]bool) recipe {
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(random.Int64N(int64(most-least)))).Round(time.Millisecond)
	}
	drawn := recipe{
		id: fmt.Sprintf("rig%d-round%d", r.index, number), work: w, length: between(w.shortest, w.longest),
		asScript: random.IntN(2) == 0, strict: w == commands && number > 0 && random.IntN(5) == 0,
	}
	possible := kindsFor(r.topology, w)
	kinds := slices.DeleteFunc(slices.Clone(possible), func(k kind) bool { return !unseen[k] })
	kinds = append(kinds, w.ownFaults...)
	count := 2
	if isLong() {
		// No more than two of a kind: an evaluator that dies three times at one point fails its plan.
		count, kinds = max(5, w.changes-1), append(kinds, w.ownFaults...)
	}
	for len(kinds) < count {
		kinds = append(kinds, possible[random.IntN(len(possible))])
	}
	// These are rarer, as one cuts its round short and the other draws it out.
	if isLong() && random.IntN(6) == 0 {
		kinds = append(kinds, cancelRun)
	}
	if isLong() && random.IntN(12) == 0 {
		kinds = append(kinds, storeOutage)
	}
	for _, k := range kinds {
		drawn.strikes = append(drawn.strikes, strike{
			kind: k, victim: random.IntN(hostsPerRig * workersPerRig), afterChanges: random.IntN(w.changes),
			delay: between(0, drawn.length+300*time.Millisecond), length: between(k.lengths()),
		})
	}
	return drawn
}
