package bench

import (
	"os"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const megabyte = 1_000_000

// cost is what some work took on the controller.
type cost struct {
	wall, cpu time.Duration
	// memory is the peak of the processes' proportional set sizes added up, so a shared page counts once.
	memory uint64
}

// meter follows all that descends from this process, including what detaches itself.
type meter struct {
	descends map[int]bool
}

// adoptOrphans keeps detached processes among our descendants, with their CPU time once they end.
// It must come before any of them starts.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// measure takes the cost of work. Processes that were there before it, such as Rivet's local
// server, count only if withResidents is set.
func measure(t testing.TB, withResidents bool, work func()) cost {
	t.Helper()
	m := &meter{descends: map[int]bool{}}
	for _, resident := range m.processes() {
		m.descends[resident.PID] = withResidents
	}
	before := m.cpu(t)

	done, peak := make(chan struct{}), make(chan uint64, 1)
	go func() { peak <- m.peakMemory(done) }()
	began := time.Now()
	func() {
		defer close(done)
		work()
	}()
	taken := cost{wall: time.Since(began), memory: <-peak}
	taken.cpu = m.cpu(t) - before
	return taken
}

func (m *meter) processes() (ours []procfs.Proc) {
	all, _ := procfs.AllProcs() // /proc can always be listed.
	alive := make(map[int]bool, len(all))
	for _, process := range all {
		if alive[process.PID] = m.isOurs(process.PID); alive[process.PID] {
			ours = append(ours, process)
		}
	}
	m.descends = alive // Process IDs are reused.
	return ours
}

func (m *meter) isOurs(pid int) bool {
	if known, seen := m.descends[pid]; seen {
		return known
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	m.descends[pid] = err == nil && (stat.PPID == os.Getpid() || m.isOurs(stat.PPID))
	return m.descends[pid]
}

func (m *meter) cpu(t testing.TB) time.Duration {
	const tick = 10 * time.Millisecond
	var reaped unix.Rusage
	require.NoError(t, unix.Getrusage(unix.RUSAGE_CHILDREN, &reaped))
	total := time.Duration(reaped.Utime.Nano() + reaped.Stime.Nano())
	for _, process := range m.processes() {
		if stat, err := process.Stat(); err == nil {
			total += tick * time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime)
		}
	}
	return total
}

// peakMemory samples for about a twentieth of the time, so that it barely slows the work.
func (m *meter) peakMemory(done <-chan struct{}) (peak uint64) {
	const restFactor, longestRest = 20, time.Second
	for rest := 50 * time.Millisecond; ; {
		select {
		case <-done:
			return peak
		case <-time.After(rest):
		}
		began, total := time.Now(), uint64(0)
		for _, process := range m.processes() {
			if memory, err := process.ProcSMapsRollup(); err == nil {
				total += memory.Pss
			}
		}
		peak, rest = max(peak, total), min(restFactor*time.Since(began), longestRest)
	}
}
