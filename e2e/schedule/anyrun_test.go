package schedule_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/wire"
)

// tickOnce triggers the schedule "drift", which has had so many runs, and returns the next.
func (p project) tickOnce(before int) schedule.Run {
	const name = "drift"
	p.t.Helper()
	p.eventually("the schedule is idle", func() bool { return len(p.schedule(name).Running) == 0 })
	p.must("schedule", "trigger", name)
	return p.awaitRuns(name, before+1).Runs[0]
}

func TestEachTickOfADriftCheckReadsTheProjectAnew(t *testing.T) {
	t.Parallel()
	manifest := func(content string) string { return "file { '/etc/banner': content => \"" + content + "\\n\" }\n" }
	p := newProject(t, harness.Files{
		"inventory.yaml": "targets: [{name: one, uri: h1}, {name: two, uri: h1}]\n", "site.pp": "file {",
		"plans/init.pp": "plan demo(Integer $n) {}\n",
	})
	create := func(command string) []string {
		return append([]string{"schedule", "create", "drift", "--cron", "0 0 29 2 *", "--"}, strings.Fields(command)...)
	}
	const check = "apply site.pp --targets all --noop --fail-on-changes"
	assert.Equal(t, fault.Kind("bolt/pal-error"), p.Run(create(check)...).Error.Kind)
	assert.Contains(t, p.Run(create("plan run demo n=many")...).Error.Msg, "parameter 'n' expects an Integer")

	labtest.Run(t, "h1", "echo edited >/etc/banner")
	p.Write("site.pp", manifest("wanted"))
	p.must(create(check)...)
	p.startWorker()
	drifted := p.tickOnce(0)
	require.Equal(t, wire.Failed, drifted.Status)
	assert.Equal(t, fault.Drift, drifted.Error.Kind)
	assert.Equal(t, []any{"one", "two"}, drifted.Error.Details["targets"])

	var recorded struct {
		Schedule  string
		Arguments []string
	}
	p.Run("run", "show", drifted.ID).Decode(&recorded)
	assert.Equal(t, "drift", recorded.Schedule)
	assert.Equal(t, strings.Fields(check), recorded.Arguments)
	shown := p.Starter("run", "show", drifted.ID).Stdout
	assert.Contains(t, shown, "2 changes on 2 hosts, not made (noop):\nOn 2 targets: one, two\n")
	assert.Equal(t, 1, strings.Count(shown, "+wanted"), shown)
	assert.Contains(t, p.Starter("run", "retry", drifted.ID).Stderr, "nothing to retry")

	p.Write("site.pp", manifest("edited"))
	p.Write("inventory.yaml", "targets: [h1]\n")
	assert.Equal(t, wire.Counts{Succeeded: 1}, p.tickOnce(1).Counts)
	assert.Equal(t, wire.Completed, p.schedule("drift").Runs[0].Status)

	p.Write("inventory.yaml", "targets: []\n")
	assert.Equal(t, fault.NoTargets, p.tickOnce(2).Error.Kind)
}
