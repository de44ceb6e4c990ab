//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

// BenchmarkResume measures the time from a signal to the worker that watches a change, until the
// other worker has collected that change and begun the next target's.
func BenchmarkResume(b *testing.B) {
	const promised = 20 * time.Second
	r := newRig(b, spareRig(mutantRig), cluster, harness.Program("starter"))
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		b.Run(signal.String(), func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				times = append(times, r.timeResume(b, fmt.Sprintf("resume-%d-%d", signal, len(times)), signal))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[0].Seconds(), "fastest-s")
			b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
			b.ReportMetric(times[len(times)-1].Seconds(), "slowest-s")
			require.Less(b, times[len(times)-1], promised)
		})
	}
}

func (r *rig) timeResume(b *testing.B, id string, signal syscall.Signal) time.Duration {
	r.awaitWorkers()
	victim, other := r.workers[0], r.workers[1]
	r.witness.expect(id)
	release := r.witness.hold(id, "command")

	// The other worker comes late, so that the victim has both the workflow and the activity.
	comeBack := other.kill()
	change := "/witness/note " + id + " command $(uname -n)"
	targets := r.ways()
	starter := harness.Launch(b, r.command("command", "run", change, "--concurrency", "1", "--targets", targets[0].name+","+targets[1].name))
	harness.Eventually(b, "the first change begins", func() bool { return len(r.witness.changes(id)) == 1 })
	comeBack()
	r.awaitWorkers()

	victim.down.Lock()
	defer victim.down.Unlock()
	victim.current().Signal(signal)
	began := time.Now()
	harness.Eventually(b, "the worker has ended", func() bool { return victim.current() == nil })
	release()
	harness.Eventually(b, "the second change begins", func() bool { return len(r.witness.changes(id)) > 1 })
	took := time.Since(began)

	starter.Wait().Run().Expect("completed")
	require.Equal(b, []string{targets[0].host, targets[1].host}, r.witness.changes(id))
	return took
}
