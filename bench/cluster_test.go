package bench

import (
	"crypto/rand"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/bench/simulated"
	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/pgtest"
)

const maxClusterMemory = 2000 * megabyte

// BenchmarkCluster prepares simulated targets with PostgreSQL and two workers, and kills one halfway.
func BenchmarkCluster(b *testing.B) {
	options := simulated.Options{Targets: *hugeFleet, Fails: onePercent, Message: "No space left on device"}
	project, fleet := simulate(b, options, "")
	project.Write(".ssh/known_hosts", fleet.KnownHost())
	// Another project's local server stands in for the cluster's Temporal.
	temporal, postgres := harness.NewProject(b, nil), pgtest.Start(b)
	var settings map[string]string
	temporal.Starter("server", "env", "--format", "json").Decode(&settings)
	for name, value := range settings {
		project.Env = append(project.Env, name+"="+value)
	}
	project.Env = append(project.Env, "RIVET_STORE_URL="+postgres.URL, "RIVET_STORE_KEY="+rand.Text())
	victim, survivor := project.Start("worker"), project.Start("worker")
	victim.AwaitOutput(`"msg":"serving"`)
	survivor.AwaitOutput(`"msg":"serving"`)

	var starter *harness.Process
	all := measure(b, true, func() {
		starter = project.Start("starter", "apply-prep", "-t", "all", "--catch-errors")
		for told := time.Now(); !starter.HasEnded(); time.Sleep(50 * time.Millisecond) {
			launched := len(fleet.Launches())
			if launched >= options.Targets && !victim.HasEnded() {
				victim.Kill()
			}
			if time.Since(told) > time.Minute {
				told = time.Now()
				log.Printf("%d of about %d steps have begun", launched, 2*options.Targets)
			}
		}
	})
	outcome := starter.Wait()
	require.Equal(b, 2, outcome.Exit, "%.4000s", outcome.Stderr)
	require.True(b, victim.HasEnded())
	checkPrepared(b, project, fleet, options)

	table := newTable(fmt.Sprint("apply-prep, ", options.Targets, " simulated"), "CPU a target", "peak memory")
	defer table.Flush()
	var rivetMemory uint64
	rest := all.cpu
	row := func(name string, cpu time.Duration, memory uint64) {
		rest -= cpu
		fmt.Fprintf(table, "%s\t%.1f ms\t%d MB\n", name, 1000*cpu.Seconds()/float64(options.Targets), memory/megabyte)
	}
	for i, name := range []string{"starter", "the killed worker", "the other worker"} {
		process := []*harness.Process{starter, victim, survivor}[i]
		process.Kill()
		memory := uint64(process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024
		rivetMemory += memory
		row(name, process.ProcessState.UserTime()+process.ProcessState.SystemTime(), memory)
	}
	stateDir := filepath.Join(temporal.Dir, ".rivet")
	serverStatus, err := serverProcess(b, stateDir).NewStatus()
	require.NoError(b, err)
	row("Temporal", time.Duration(serverCPU(b, stateDir)*float64(time.Second)), serverStatus.VmHWM)
	fmt.Fprintf(table, "the rest: PostgreSQL\t%.1f ms\t\n", 1000*rest.Seconds()/float64(options.Targets))
	fmt.Fprintf(table, "all, in %.0f s\t%.1f ms\t%d MB\n", all.wall.Seconds(), 1000*all.cpu.Seconds()/float64(options.Targets), all.memory/megabyte)
	size, err := exec.Command("psql", "-XAtc", "SELECT pg_database_size(current_database()) / 1000000", postgres.URL).Output()
	require.NoError(b, err)
	fmt.Fprintf(table, "on disk: the store %s MB, Temporal %d MB\t\t\n", strings.TrimSpace(string(size)), diskUsed(b, stateDir, "temporal.db")/megabyte)
	assert.Less(b, rivetMemory, uint64(maxClusterMemory), "the peaks of Rivet's processes, added up")
	b.ReportMetric(0, "ns/op")
}

// checkPrepared wants each step taken exactly once, and facts stored for just the targets that gave any.
func checkPrepared(b *testing.B, project *harness.Project, fleet *simulated.Fleet, options simulated.Options) {
	checkLaunches(b, fleet, options)
	var prepared []string
	for target := range options.Targets {
		if isPrepared(options, target) {
			prepared = append(prepared, simulated.Name(target))
		}
	}
	var found struct{ Targets []string }
	project.Starter("facts", "query", `.kernel == "Linux"`, "--format", "json").Decode(&found)
	require.Len(b, found.Targets, len(prepared))
	for i, name := range prepared {
		require.Equal(b, name, found.Targets[i])
	}
}
