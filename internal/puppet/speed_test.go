package puppet

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/job"
)

// hostCPU reads the seconds that the shell's time keyword printed.
func hostCPU(b *testing.B, outcome job.Outcome) float64 {
	b.Helper()
	require.Zero(b, outcome.ExitCode)
	var user, system float64
	_, err := fmt.Sscan(string(outcome.Stderr), &user, &system)
	require.NoError(b, err)
	return user + system
}

func childrenCPU(b *testing.B) float64 {
	b.Helper()
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// BenchmarkCPU reports CPU seconds for each step, beside plain Puppet's fact collection with stdlib.
func BenchmarkCPU(b *testing.B) {
	const catalogs = 10
	const manifest = `file { '/root/bench': content => $facts['kernel'] } notify { 'hello': } exec { '/bin/true': }`
	site, n := newProject(b, nil, debianModules), host("h1")
	facts := site.gather(b, onH1(), n).JSON
	gather, apply := site.factsJob(b, n), site.applyJob(b, n, manifest, facts, ApplyOptions{})
	compile := func(count int) float64 {
		before := childrenCPU(b)
		compiler := start(b, site.config())
		for range count {
			_, err := compiler.Compile(b.Context(), sitePP(manifest), n.Target, facts)
			require.NoError(b, err)
		}
		time.Sleep(time.Second) // a child's time counts only once the server has reaped it
		compiler.Close()
		return childrenCPU(b) - before
	}

	seconds := map[string]float64{}
	for round := 0; b.Loop(); round++ {
		r := runner{login: "root@h1", cache: fmt.Sprint("/root/bench-", round), prefix: "TIMEFORMAT='%U %S'; time"}
		seconds["plain"] += hostCPU(b, plainFacts(b, r))
		seconds["first-facts"] += hostCPU(b, r.run(b, gather))
		seconds["facts"] += hostCPU(b, r.run(b, gather))
		seconds["first-apply"] += hostCPU(b, r.run(b, apply))
		seconds["apply"] += hostCPU(b, r.run(b, apply))
		idle := compile(0)
		seconds["compiler-start"] += idle
		seconds["compile"] += (compile(catalogs) - idle) / catalogs
	}
	for step, total := range seconds {
		b.ReportMetric(total/float64(b.N), step+"-s")
	}
}
