package bench

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// BenchmarkLargeModules applies with 200 MB of modules that do not compress: half in one file, and
// half in a thousand.
func BenchmarkLargeModules(b *testing.B) {
	const maxMemory, maxGrowth = 500 * megabyte, 20 * megabyte
	project := harness.NewProject(b, harness.Files{
		"inventory.yaml": "targets: [{name: h1, uri: h1, features: [puppet-agent]}]\n",
		"files/motd":     "first\n",
		"site.pp":        "file { '/root/motd': source => 'puppet:///modules/demo/motd' }\n",
	})
	fill := func(path string, size int) {
		content := make([]byte, size)
		_, _ = rand.Read(content)
		project.Write(path, string(content))
	}
	fill("modules/image/files/disk", 100*megabyte)
	for i := range 1000 {
		fill(fmt.Sprintf("modules/m%d/files/%d", i/100, i), megabyte/10)
	}
	bytesIn := func(du string) int64 {
		bytes, err := strconv.ParseInt(strings.Fields(du)[0], 10, 64)
		require.NoError(b, err)
		return bytes
	}
	onTarget := func() int64 { return bytesIn(labtest.Run(b, "h1", "du -sB1 /root")) }
	inState := func() int64 { return bytesIn(project.Start("du", "-sB1", ".rivet").Wait().Stdout) }
	startServer(b, project)

	table := newTable("apply, 200 MB of modules", "controller's CPU", "memory", "more in the state", "more on the target")
	defer table.Flush()
	apply := func(name string) (grown int64) {
		state, target := inState(), onTarget()
		taken := measure(b, false, func() { project.Run("apply", "site.pp", "-t", "h1").Expect("completed") })
		state, target = inState()-state, onTarget()-target
		fmt.Fprintf(table, "%s\t%.1f s\t%d MB\t%d MB\t%d MB\n", name, taken.cpu.Seconds(), taken.memory/megabyte, state/megabyte, target/megabyte)
		assert.Less(b, taken.memory, uint64(maxMemory), name)
		return max(state, target)
	}
	apply("first")
	assert.Less(b, apply("again"), int64(maxGrowth))
	project.Write("files/motd", "second\n")
	assert.Less(b, apply("a small file edited"), int64(maxGrowth))
	assert.Equal(b, "second", labtest.Run(b, "h1", "cat /root/motd"))

	for range 2 {
		fill("modules/image/files/disk", 100*megabyte)
		apply("the large file replaced")
	}
	assert.Less(b, onTarget(), int64(600<<20+maxGrowth))
	b.ReportMetric(0, "ns/op")
}
