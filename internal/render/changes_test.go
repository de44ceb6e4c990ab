package render

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// drifted gives, for a target's position, the files that Puppet would change and their new lines.
type drifted func(position int) map[string]string

func (d drifted) Result(_ context.Context, _ string, item record.Item) (record.Result, error) {
	resources, logs := data.Map{}, []data.Map{}
	for path, line := range d(item.Position) {
		name := "File[" + path + "]"
		resources[name] = data.Map{"resource": name, "events": []data.Map{{"property": "content", "status": "noop", "message": "differs"}}}
		logs = append(logs, data.Map{"source": "/Stage[main]/Main/" + name + "/content",
			"message": fmt.Sprintf("\n--- %s\t09:00:%02d\n+++ /tmp/puppet-file%[2]d\t09:00:00\n+%s\n", path, item.Position, line)})
	}
	value, err := data.Encode(data.Map{"_output": fmt.Sprint("noop: ", len(resources)),
		"report": data.Map{"status": "unchanged", "metrics": data.Map{}, "resource_statuses": resources, "logs": logs}})
	return record.Result{Status: wire.Success, Value: value}, err
}

func (d drifted) on(hosts int) *report.Report {
	shown := &report.Report{Source: record.Run{Command: wire.Apply}, Results: d}
	for position := range hosts {
		shown.Items = append(shown.Items, record.Item{Position: position, Target: fmt.Sprint("h", position), Status: wire.Success, Step: wire.StepApply})
	}
	return shown
}

func printed(t *testing.T, shown *report.Report) string {
	var out strings.Builder
	require.NoError(t, Results(t.Context(), &out, shown, RunOptions{}))
	return out.String()
}

func TestIdenticalChangesFold(t *testing.T) {
	fleet := drifted(func(position int) map[string]string {
		return []map[string]string{{"/a": "x", "/b": "y"}, {}, {"/a": "x", "/b": "z"}, {"/a": "x"}}[position]
	})
	assert.Equal(t, `5 changes on 3 hosts, not made (noop):
On 3 targets: h0, h2, h3
  noop File[/a]: differs
      --- /a	09:00:00
      +++ /tmp/puppet-file0	09:00:00
      +x
On h0
  noop File[/b]: differs
      --- /b	09:00:00
      +++ /tmp/puppet-file0	09:00:00
      +y
On h2
  noop File[/b]: differs
      --- /b	09:00:02
      +++ /tmp/puppet-file2	09:00:00
      +z

Succeeded on 2 targets: h0, h2
  noop: 2
Succeeded on h1
  noop: 0
Succeeded on h3
  noop: 1
`, printed(t, fleet.on(4)))

	inSync := drifted(func(int) map[string]string { return nil })
	assert.Equal(t, "No changes on 2 hosts.\nSucceeded on 2 targets: h0, h1\n  noop: 0\n", printed(t, inSync.on(2)))
}

// eachItsOwn has one change that all targets share, and others that none do.
func eachItsOwn(count int) drifted {
	return func(position int) map[string]string {
		files := map[string]string{"/all": "shared"}
		for i := range count {
			files[fmt.Sprint("/f", i)] = fmt.Sprint("own ", position)
		}
		return files
	}
}

func TestChangesPastTheLimitStayWithTheirTargets(t *testing.T) {
	const hosts, own = 11, maxFolded / 10
	text := printed(t, eachItsOwn(own).on(hosts))
	assert.True(t, strings.HasPrefix(text, fmt.Sprintf("%d changes on 11 hosts", hosts*(own+1))))
	assert.Equal(t, 1, strings.Count(text, "+shared\n"))
	for position := range hosts {
		assert.Equal(t, own, strings.Count(text, fmt.Sprintf("+own %d\n", position)), position)
	}
	assert.Contains(t, text, "Succeeded on h10\n  noop File[/f0]")
}

func BenchmarkFoldingTheChangesOf10000(b *testing.B) {
	shown := eachItsOwn(20).on(10_000)
	for b.Loop() {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		folded, err := foldChanges(b.Context(), shown)
		require.NoError(b, err)
		runtime.GC()
		runtime.ReadMemStats(&after)
		b.ReportMetric((float64(after.HeapAlloc)-float64(before.HeapAlloc))/(1<<20), "MiB-held")
		require.NoError(b, folded.write(b.Context(), io.Discard, shown))
	}
}
