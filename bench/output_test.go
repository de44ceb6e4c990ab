package bench

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/bench/simulated"
	"github.com/rivet/rivet/internal/remote/job"
)

// loudRun is a run whose targets each print the most that Rivet keeps.
type loudRun struct {
	*scaleRun
	row func(name string, taken cost, printed int64)
}

// BenchmarkOutput shows the controller's memory and the store's size, with all targets printing at once.
func BenchmarkOutput(b *testing.B) {
	table := newTable(fmt.Sprintf("%d targets, 16 MiB each", *loudFleet), "CPU", "memory", "printed", "store")
	defer table.Flush()
	perform := func(name string, options simulated.Options, work func(loudRun)) {
		b.Run(name, func(b *testing.B) {
			options.Targets = cmp.Or(options.Targets, *loudFleet)
			r := loudRun{scaleRun: &scaleRun{B: b, options: options}}
			r.project, r.fleet = simulate(b, options, "")
			r.project.Write("tasks/loud.sh", "#!/bin/sh\n")
			r.row = func(command string, taken cost, printed int64) {
				fmt.Fprintf(table, "%s: %s\t%.0f s\t%d MB\t%d MB\t%d MB\n",
					name, command, taken.cpu.Seconds(), taken.memory/megabyte, printed/megabyte, diskUsed(r.B, r.stateDir(), "store.db")/megabyte)
			}
			work(r)
			assert.Less(b, diskUsed(r.B, r.stateDir(), "store.db"), int64(options.Targets+4)*job.MaxOutput*11/10, "output is stored once")
			b.ReportMetric(0, "ns/op")
		})
	}
	all := []string{"-t", "all", "--run-id", runID, "--format", "json"}
	command, task := append([]string{"command", "run", "loud"}, all...), append([]string{"task", "run", "bench::loud"}, all...)
	once := int64(*loudFleet) * job.MaxOutput

	perform("command", simulated.Options{Output: noise(job.MaxOutput)}, func(r loudRun) {
		r.print("JSON", 2*once, command...)
		r.print("run show", job.MaxOutput, "run", "show", runID)
		r.print("run logs", once, "run", "logs", runID)
	})
	perform("killed", simulated.Options{Output: noise(job.MaxOutput)}, func(r loudRun) {
		r.killWhen(func() bool { return diskUsed(r.B, r.stateDir(), "store.db") > once/4 }, command...)
		r.print("run attach, JSON", 2*once, "run", "attach", runID, "--format", "json")
	})
	perform("cancelled", simulated.Options{Output: noise(job.MaxOutput)}, func(r loudRun) {
		r.killWhen(func() bool { return len(r.fleet.Launches()) == r.options.Targets }, command...)
		r.print("run cancel, JSON", 2*once, "run", "cancel", runID, "--format", "json")
	})
	// These two are slow to escape and to parse, which happens for one target at a time.
	const few = 4
	values := fmt.Appendf(nil, `{"list":[%s1]}`, strings.Repeat(`{"name":"abcdefghijklmno","n":1},`, job.MaxOutput/34))
	perform("4-tasks-of-many-values", simulated.Options{Targets: few, Output: values}, func(r loudRun) {
		r.print("JSON", int64(few*len(values)), task...)
		r.print("run show", int64(len(values)), "run", "show", runID)
	})
	perform("4-of-zeros", simulated.Options{Targets: few, Output: make([]byte, job.MaxOutput)}, func(r loudRun) {
		r.print("JSON", 12*few*job.MaxOutput, command...)
		r.print("run show --verbose", 12*job.MaxOutput, "run", "show", runID, "--verbose")
	})
	perform("task-text", simulated.Options{Output: noise(job.MaxOutput)}, func(r loudRun) { r.print("JSON", once, task...) })
	object := fmt.Appendf(nil, `{"noise":"%s"}`, noise(job.MaxOutput-len(`{"noise":""}`)))
	perform("task-object", simulated.Options{Output: object}, func(r loudRun) { r.print("JSON", once, task...) })
}

// noise is one line of text that the store cannot compress.
func noise(size int) []byte {
	random := make([]byte, size)
	_, _ = rand.Read(random)
	return base64.StdEncoding.AppendEncode(nil, random)[:size]
}

// print runs starter, and counts what it prints without keeping it.
func (r loudRun) print(name string, atLeast int64, arguments ...string) {
	var stdout, stderr string
	taken := measure(r.B, true, func() {
		starter := r.project.Start("sh", append([]string{"-c", `starter "$@" | wc -c`, "sh"}, arguments...)...)
		for !starter.HasEnded() {
			time.Sleep(50 * time.Millisecond)
		}
		outcome := starter.Wait()
		stdout, stderr = outcome.Stdout, outcome.Stderr
	})
	printed, err := strconv.ParseInt(strings.TrimSpace(stdout), 10, 64)
	require.NoError(r, err)
	r.row(name, taken, printed)
	assert.GreaterOrEqual(r, printed, atLeast, "%s: %.4000s", name, stderr)
	assert.Less(r, taken.memory, uint64(maxMemory), name)
}

func (r loudRun) killWhen(due func() bool, arguments ...string) {
	starter := r.project.Start("starter", arguments...)
	for len(r.fleet.Launches()) == 0 || !due() {
		require.False(r, starter.HasEnded(), "it ended before it could be killed")
		time.Sleep(50 * time.Millisecond)
	}
	starter.Kill()
}
