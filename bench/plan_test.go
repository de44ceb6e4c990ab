package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/bench/simulated"
	"github.com/rivet/rivet/internal/temporal/engine"
)

var planCalls = flag.Int("calls", 5000, "calls in the long plan")

const (
	maxResume   = 30 * time.Second
	maxPartCost = 40 * time.Millisecond
)

// The plan returns how many results were ok, and reads nothing else of them.
const loopPlan = `plan bench::loop(TargetSpec $targets, Integer $calls) {
  return Integer[1, $calls].reduce(0) |$ok, $number| { $ok + run_command("true ${number}", $targets).ok_set.count }
}
`

func newPlanRun(b *testing.B, options simulated.Options) *scaleRun {
	r := &scaleRun{B: b, options: options}
	r.project, r.fleet = simulate(b, options, "")
	r.project.Write("plans/loop.pp", loopPlan)
	startServer(b, r.project)
	b.ReportMetric(0, "ns/op")
	return r
}

func loop(id, targets string, calls int) []string {
	return []string{"plan", "run", "bench::loop", "-t", targets, fmt.Sprint("calls=", calls), "--run-id", id}
}

// checkPlan wants each call taken exactly once on each target, and histories that are short.
func (r *scaleRun) checkPlan(calls int) {
	assert.Contains(r, r.project.Read("output.json"), fmt.Sprintf(`"value":%d`, calls*r.options.Targets))
	assert.Len(r, r.fleet.Launches(), calls*r.options.Targets)
	connection, err := engine.Connect(r.Context(), engine.Options{StateDir: r.stateDir()})
	require.NoError(r, err)
	defer connection.Close()
	run, err := connection.Client.DescribeWorkflowExecution(r.Context(), runID, "")
	require.NoError(r, err)
	r.readHistory(connection.Client, runID, run.GetWorkflowExecutionInfo().GetFirstRunId())
	assert.LessOrEqual(r, r.longest, maxEvents, "events in a history")
	assert.Less(r, r.memory, uint64(maxMemory), "memory")
}

// BenchmarkPart finds what a call costs apart from its targets and from starting the plan.
func BenchmarkPart(b *testing.B) {
	const calls, many = 200, 6
	r := newPlanRun(b, simulated.Options{Targets: many})
	cpu := func(id, targets string, calls int) time.Duration {
		return measure(b, true, func() { r.finish(0, loop(id, targets, calls)...) }).cpu
	}
	one := simulated.Name(0)
	cpu("warm", one, 1)
	start := cpu("start", one, 1)
	onOne, onMany := (cpu("one", one, calls+1)-start)/calls, (cpu("many", "all", calls+1)-start)/calls
	perTarget := (onMany - onOne) / (many - 1)

	table := newTable("a plan's CPU", "to start", "a call on one target", "each target", "the part itself", "aim")
	defer table.Flush()
	verdict := map[bool]string{true: "met", false: "MISSED"}[onOne-perTarget <= maxPartCost]
	fmt.Fprintf(table, "\t%v\t%v\t%v\t%v\t%v %s\n", start, onOne, perTarget, onOne-perTarget, maxPartCost, verdict)
}

// BenchmarkLongPlan kills a plan near its end, where there is most to replay.
func BenchmarkLongPlan(b *testing.B) {
	r := newPlanRun(b, simulated.Options{Targets: 1})
	resuming := make(chan time.Duration, 1)
	r.cost = measure(b, true, func() {
		loudRun{scaleRun: r}.killWhen(func() bool { return len(r.fleet.Launches()) >= *planCalls*19/20 }, loop(runID, "all", *planCalls)...)
		// Two more launches show that the evaluator itself has gone on, and not only the part in flight.
		reached, began := len(r.fleet.Launches()), time.Now()
		go func() {
			for len(r.fleet.Launches()) < reached+2 && b.Context().Err() == nil {
				time.Sleep(20 * time.Millisecond)
			}
			resuming <- time.Since(began)
		}()
		r.finish(0, "run", "attach", runID)
	})
	r.checkPlan(*planCalls)
	resumed := <-resuming
	assert.Less(b, resumed, maxResume, "time to resume")

	table := newTable(fmt.Sprintf("a plan of %d calls", *planCalls), "wall", "CPU", "memory", "to resume", "longest history", "store")
	defer table.Flush()
	fmt.Fprintf(table, "killed\t%.0f s\t%.0f s\t%d MB\t%.1f s\t%d\t%d MB\n",
		r.wall.Seconds(), r.cpu.Seconds(), r.memory/megabyte, resumed.Seconds(), r.longest, diskUsed(r.B, r.stateDir(), "store.db")/megabyte)
}

// BenchmarkWidePlan makes one call on many targets that print 50 KB each, and reads only statuses.
func BenchmarkWidePlan(b *testing.B) {
	r := newPlanRun(b, simulated.Options{Targets: *bigFleet, Output: noise(50_000)})
	r.cost = measure(b, true, func() { r.finish(0, loop(runID, "all", 1)...) })
	r.checkPlan(1)

	table := newTable(fmt.Sprintf("one call on %d targets", *bigFleet), "wall", "CPU", "memory", "longest history")
	defer table.Flush()
	fmt.Fprintf(table, "\t%.0f s\t%.0f s\t%d MB\t%d\n", r.wall.Seconds(), r.cpu.Seconds(), r.memory/megabyte, r.longest)
}
