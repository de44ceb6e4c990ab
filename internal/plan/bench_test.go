package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// BenchmarkReplay times a new evaluator's way through a log of 5,000 calls, each of whose values is read.
func BenchmarkReplay(b *testing.B) {
	d := newDriver(b, `plan demo() { Integer[0, 5000].each |$n| { run_command("echo ${n}", 'a').first['stdout'].length } }`, nil)
	for d.turn.Started <= 5000 {
		d.step()
	}
	for b.Loop() {
		d.crash()
		require.False(b, d.advance().Done)
	}
}

// BenchmarkReadingValues times a plan that reads 50 KB from each of 10,000 targets, in 256 MiB.
func BenchmarkReadingValues(b *testing.B) {
	var inventory strings.Builder
	inventory.WriteString("targets:\n")
	for i := range 10_000 {
		fmt.Fprintf(&inventory, "- h%d\n", i)
	}
	d := newDriver(b, `plan demo() {
		run_command('x', 'all').each |$r| { $r['stdout'].length }
		ctrl::sleep(60)
	}`, rig.Files{"inventory.yaml": inventory.String()})
	d.runner.Limits.Memory = 256 << 20
	d.advance()
	value, err := data.Encode(data.Map{"stdout": strings.Repeat("x", 50_000)})
	require.NoError(b, err)
	d.end(0, record.Result{Status: wire.Success, Value: value})
	for b.Loop() {
		d.crash()
		require.False(b, d.advance().Done)
	}
}
