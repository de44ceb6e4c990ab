package bench

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/bench/simulated"
	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	maxCPUGrowth = 1.2
	maxMemory    = 1000 * megabyte
	maxEvents    = 10_000
	maxPayload   = 256_000

	runID = "scale"
)

// scaleRun is an ApplyPrep on simulated targets, through h1 as a jump host, with 1,024 open files.
type scaleRun struct {
	*testing.B
	options simulated.Options
	project *harness.Project
	fleet   *simulated.Fleet

	cost
	histories
}

// histories sums up those of a run's workflows.
type histories struct {
	workflows, events, longest int
	// largestEvent bounds the size of every payload.
	largestEvent int
}

func BenchmarkScale(b *testing.B) {
	prepareJumpHost(b)
	table := newTable("apply-prep, simulated", "wall", "CPU", "the server's", "CPU a target", "memory", "workflows", "events", "longest history",
		"largest event", "store", "Temporal")
	defer table.Flush()
	perform := func(name string, options simulated.Options, work func(*scaleRun)) (perTarget time.Duration) {
		b.Run(fmt.Sprint(options.Targets, "-", name), func(b *testing.B) {
			r := newScaleRun(b, options)
			idle := serverCPU(r.B, r.stateDir())
			r.cost = measure(b, true, func() { work(r) })
			server := serverCPU(r.B, r.stateDir()) - idle
			r.check()
			perTarget = r.cpu / time.Duration(options.Targets)
			fmt.Fprintf(table, "%d, %s\t%.0f s\t%.0f s\t%.0f s\t%.1f ms\t%d MB\t%d\t%d\t%d\t%d KB\t%d MB\t%d MB\n", options.Targets, name,
				r.wall.Seconds(), r.cpu.Seconds(), server, 1000*perTarget.Seconds(), r.memory/megabyte, r.workflows, r.events, r.longest,
				r.largestEvent/1000, diskUsed(b, r.stateDir(), "store.db")/megabyte, diskUsed(b, r.stateDir(), "temporal.db")/megabyte)
			b.ReportMetric(0, "ns/op")
		})
		return perTarget
	}

	usual := simulated.Options{Targets: *bigFleet / 10, Fails: onePercent, Message: "No space left on device"}
	small := perform("straight", usual, func(r *scaleRun) { r.finish(2, "apply-prep", "-t", "all", "--catch-errors", "--run-id", runID) })
	usual.Targets = *bigFleet
	big := perform("killed", usual, (*scaleRun).killAndResume)
	if small > 0 && big > 0 {
		assert.LessOrEqual(b, float64(big)/float64(small), maxCPUGrowth, "growth of CPU a target")
	}
	perform("all-failing", simulated.Options{
		Targets: *bigFleet, Fails: func(int, string) bool { return true },
		Message: strings.Repeat("E: Sub-process /usr/bin/dpkg returned an error code (1). ", 600),
	}, func(r *scaleRun) { r.finish(1, "apply-prep", "-t", "all", "--run-id", runID) })
}

// prepareJumpHost gives h1 a route to the targets, and OpenSSH's default for the one limit that the lab raises.
func prepareJumpHost(b *testing.B) {
	labtest.Run(b, "h1", "ip route replace "+simulated.Network+" via "+labtest.ControllerAddress)
	labtest.Run(b, "h1", "sed -i /^MaxStartups/d /etc/ssh/sshd_config")
	labtest.StopSSH(b, "h1")
	labtest.StartSSH(b, "h1")
	require.Contains(b, labtest.Run(b, "h1", "/usr/sbin/sshd -T"), "maxstartups 10:30:100")
}

func newScaleRun(b *testing.B, options simulated.Options) *scaleRun {
	r := &scaleRun{B: b, options: options}
	r.project, r.fleet = simulate(b, options, "Host 10.78.* 10.79.*\n  ProxyJump h1\n")
	// Starting the server would weigh more on a small run, and so flatter the big one.
	require.Zero(b, r.start("server", "env").Wait().Exit)
	time.Sleep(serverSettles)
	return r
}

func (r *scaleRun) stateDir() string { return filepath.Join(r.project.Dir, ".rivet") }

func serverProcess(b *testing.B, stateDir string) procfs.Proc {
	server, running, err := localserver.Find(stateDir)
	require.NoError(b, err)
	require.True(b, running)
	process, err := procfs.NewProc(server.PID)
	require.NoError(b, err)
	return process
}

// serverCPU is in seconds.
func serverCPU(b *testing.B, stateDir string) float64 {
	stat, err := serverProcess(b, stateDir).Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}

// start lowers the hard limit too, since a Go program raises its soft one.
func (r *scaleRun) start(arguments ...string) *harness.Process {
	return r.project.Start("sh", slices.Concat([]string{"-c", `ulimit -n 1024 && exec starter --format json "$@" >output.json`, "sh"}, arguments)...)
}

func (r *scaleRun) finish(exit int, arguments ...string) {
	starter := r.start(arguments...)
	for !starter.HasEnded() {
		time.Sleep(50 * time.Millisecond)
	}
	outcome := starter.Wait()
	require.Equal(r, exit, outcome.Exit, "%.4000s", outcome.Stderr)
}

// killAndResume sends SIGKILL when half of the targets have their facts.
func (r *scaleRun) killAndResume() {
	starter := r.start("apply-prep", "-t", "all", "--catch-errors", "--run-id", runID)
	for len(r.fleet.Launches()) < r.options.Targets*3/2 {
		require.False(r, starter.HasEnded(), "it ended before it could be killed")
		time.Sleep(50 * time.Millisecond)
	}
	starter.Kill()
	r.finish(2, "run", "attach", runID)
}

func (r *scaleRun) check() {
	r.checkTargets()
	connection, err := engine.Connect(r.Context(), engine.Options{StateDir: r.stateDir()})
	require.NoError(r, err)
	defer connection.Close()
	r.readHistory(connection.Client, runID, "")

	assert.Less(r, r.memory, uint64(maxMemory), "memory")
	assert.LessOrEqual(r, r.longest, maxEvents, "events in a history")
	assert.LessOrEqual(r, r.largestEvent, maxPayload, "bytes in an event")
}

// checkTargets wants each target's true result, and each of its steps taken exactly once.
func (r *scaleRun) checkTargets() {
	file, err := os.Open(filepath.Join(r.project.Dir, "output.json"))
	require.NoError(r, err)
	defer file.Close()
	var run struct {
		Items []struct {
			Target, Status string
			Value          struct{ Clientcert string }
		}
	}
	require.NoError(r, json.NewDecoder(file).Decode(&run))
	require.Len(r, run.Items, r.options.Targets)

	checkLaunches(r, r.fleet, r.options)
	for target, item := range run.Items {
		status, clientcert := "failure", ""
		if isPrepared(r.options, target) {
			status, clientcert = "success", simulated.Name(target)
		}
		require.Equal(r, status, item.Status, item.Target)
		require.Equal(r, clientcert, item.Value.Clientcert, item.Target)
	}
}

func isPrepared(options simulated.Options, target int) bool {
	return !options.Fails(target, "install") && !options.Fails(target, "facts")
}

// checkLaunches wants one install on each target, and one gathering on each where that worked.
func checkLaunches(t testing.TB, fleet *simulated.Fleet, options simulated.Options) {
	times := timesLaunched(fleet)
	for target := range options.Targets {
		gatherings := 1
		if options.Fails(target, "install") {
			gatherings = 0
		}
		require.Equal(t, 1, times[simulated.Launch{Target: target, Step: "install"}], "installs on %d", target)
		require.Equal(t, gatherings, times[simulated.Launch{Target: target, Step: "facts"}], "gatherings on %d", target)
	}
}

func (r *scaleRun) readHistory(temporal client.Client, workflowID, execution string) {
	length := 0
	for events := temporal.GetWorkflowHistory(r.Context(), workflowID, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(r, err)
		length++
		r.largestEvent = max(r.largestEvent, event.Size())
		if child := event.GetChildWorkflowExecutionStartedEventAttributes(); child != nil {
			r.readHistory(temporal, child.GetWorkflowExecution().GetWorkflowId(), "")
		} else if next := event.GetWorkflowExecutionContinuedAsNewEventAttributes(); next != nil {
			r.readHistory(temporal, workflowID, next.GetNewExecutionRunId())
		}
	}
	r.workflows, r.events, r.longest = r.workflows+1, r.events+length, max(r.longest, length)
}

// diskUsed is the size of a database, with its journal.
func diskUsed(b *testing.B, dir, database string) (size int64) {
	require.NoError(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && strings.HasPrefix(info.Name(), database) {
			size += info.Size()
		}
		return err
	}))
	return size
}
