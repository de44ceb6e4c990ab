package schedule_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/wire"
)

const emptyGroup = "groups: [{name: nobody, targets: []}]\n"

func TestAScheduleFollowsTheFleet(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{"inventory.yaml": "targets: [h2]\n", "modules/site/lib/facter/colour.rb": fileFact("colour")})
	paint := func(host, colour string) {
		labtest.Run(t, host, "echo "+colour+" >/etc/colour.new && mv /etc/colour.new /etc/colour")
	}
	awaitColour := func(host, colour string) {
		p.eventually(host+" is "+colour, func() bool { return p.facts(host).Value["colour"] == colour })
	}
	paint("h1", "white")
	paint("h2", "red")
	worker := p.startWorker()
	p.must("schedule", "create", "often", "-t", "all", "--every", "5s", "--timeout", "2m", "--retries", "0")
	awaitColour("h2", "red")
	assert.False(t, p.facts("h2").Stale)

	paint("h2", "green")
	awaitColour("h2", "green")
	assert.Equal(t, []facts.Change{{Fact: "colour", Kind: facts.Changed, Old: "red", New: "green"}}, p.changes("h2", "--since", "24h"))
	assert.Contains(t, p.must("facts", "diff", "-t", "all").Stdout, "~ colour: red -> green")

	labtest.StopSSH(t, "h2")
	p.eventually("h2's failure is noted", func() bool { return p.facts("h2").LastError != nil })
	down := p.facts("h2")
	assert.True(t, down.Stale)
	assert.Equal(t, "green", down.Value["colour"])
	assert.Equal(t, fault.Connect, down.LastError.Kind)
	assert.Regexp(t, `h2 +green +\S+ \(stale\) +\w`, p.must("facts", "show", "-t", "h2", "colour").Stdout)

	p.Write("inventory.yaml", "targets: [h2, h1]\n")
	awaitColour("h1", "white")

	worker.Kill()
	p.must("server", "stop")
	paint("h2", "blue")
	labtest.StartSSH(t, "h2")
	p.Write("inventory.yaml", "targets: [h2]\n")
	p.startWorker()
	awaitColour("h2", "blue")
	assert.False(t, p.facts("h2").Stale)
	assert.Equal(t, []facts.Change{{Fact: "colour", Kind: facts.Changed, Old: "green", New: "blue"}}, p.changes("h2"))
}

// ticksBetween counts the runs of the schedule "often" whose tick was due in a span of time.
func (p project) ticksBetween(from, to time.Time) (count int) {
	type listed struct {
		Runs []struct {
			ID string `json:"run_id"`
		}
	}
	for _, run := range ask[listed](p, "run", "list", "--limit", "1000").Runs {
		due, err := time.Parse(time.RFC3339, strings.TrimPrefix(run.ID, "demo-often-"))
		require.NoError(p.t, err)
		if due.After(from) && due.Before(to) {
			count++
		}
	}
	return count
}

func TestAnOutageLeavesNoBacklog(t *testing.T) {
	t.Parallel()
	const interval = 2 * time.Second
	p := newProject(t, harness.Files{"inventory.yaml": emptyGroup})
	created := time.Now()
	p.must("schedule", "create", "often", "-t", "nobody", "--every", interval.String())
	resumes := func(after time.Time) func() bool {
		return func() bool { return p.ticksBetween(after, after.Add(time.Hour)) > 0 }
	}

	p.eventually("ticks are skipped for want of a worker", func() bool { return p.schedule("often").Skipped >= 3 })
	require.Len(t, p.schedule("often").Running, 1)
	served := time.Now().Add(-interval)
	worker := p.startWorker()
	p.eventually("the ticks go on", resumes(served))
	assert.Equal(t, 1, p.ticksBetween(created, served))

	p.stop(worker)
	p.must("server", "stop")
	stopped := time.Now()
	time.Sleep(5 * interval) // This is the outage.
	restarted := time.Now()
	p.startWorker()
	p.eventually("the ticks go on", resumes(restarted))
	// There are none if a run was left over from before, which then stands in for them.
	assert.LessOrEqual(t, p.ticksBetween(stopped, restarted), 1)
}

// silentTarget is the inventory entry of a host that accepts a connection and never speaks.
func silentTarget(t *testing.T, name string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return "{name: " + name + ", uri: '" + listener.Addr().String() + "', config: {ssh: {connect-timeout: 900}}}"
}

func TestATickStopsTakingTargetsAtItsDeadline(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{
		"inventory.yaml": "targets: [" + silentTarget(t, "a") + ", " + silentTarget(t, "b") + ", " + silentTarget(t, "c") + "]\n",
	})
	p.Env = append(p.Env, "RIVET_SCHEDULE_FLOOR=3s")
	p.startWorker()
	p.must("schedule", "create", "often", "-t", "all", "--every", "2s", "--concurrency", "1")

	assert.Equal(t, wire.Counts{Failed: 3}, p.awaitRuns("often", 1).Runs[0].Counts)
	assert.Contains(t, p.facts("c").LastError.Msg, "ran out of time before it came to c")
}

func TestHungHostsDoNotStarveTicks(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{
		"inventory.yaml":                  "targets: [h1, " + silentTarget(t, "silent") + "]\n",
		"modules/site/lib/facter/hang.rb": "Facter.add(:hang) { setcode { sleep 900 } }\n",
	})
	p.Env = append(p.Env, "RIVET_SCHEDULE_FLOOR=5s")
	p.startWorker()
	p.must("schedule", "create", "often", "-t", "all", "--every", "2s")

	described := p.awaitRuns("often", 2)
	assert.Positive(t, described.Skipped)
	assert.Equal(t, wire.Counts{Failed: 2}, described.Runs[0].Counts)
	assert.Equal(t, fault.Timeout, p.facts("h1").LastError.Kind)
	assert.Equal(t, "failure", p.facts("silent").Status)
	assert.Regexp(t, `(?s)Next: .*still going: [1-9].* failed .*2 failed`, p.must("schedule", "show", "often").Stdout)
}

func TestManagingASchedule(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{"inventory.yaml": emptyGroup})
	create := []string{"schedule", "create", "rare", "-t", "nobody", "--cron", "0 3 29 2 *", "--time-zone", "Asia/Tokyo"}
	result := func(arguments ...string) string { return ask[struct{ Result string }](p, arguments...).Result }

	for _, arguments := range [][]string{create, {"schedule", "list"}} {
		assert.Regexp(t, "No worker .* worker --project .*TestManagingASchedule", p.must(arguments...).Stderr)
	}
	assert.Equal(t, "unchanged", result(create...))
	refused := p.Starter(append(create, "--jitter", "1m")...)
	assert.Equal(t, 1, refused.Exit)
	assert.Contains(t, refused.Stderr, "--replace")

	p.startWorker()
	p.eventually("the worker is seen", func() bool { return p.must("schedule", "list").Stderr == "" })
	p.must("schedule", "pause", "rare")
	assert.Equal(t, "replaced", result(append(create, "--jitter", "1m", "--replace")...))
	assert.Regexp(t, `rare +facts refresh on nobody +0 3 29 2 \* \(Asia/Tokyo\), jitter 1m +paused`, p.must("schedule", "list").Stdout)
	p.must("schedule", "resume", "rare")
	assert.Equal(t, "Feb 28 18", p.schedule("rare").NextTimes[0].UTC().Format("Jan 2 15"))

	p.must("schedule", "trigger", "rare")
	assert.Equal(t, fault.NoTargets, p.awaitRuns("rare", 1).Runs[0].Error.Kind)

	p.must("schedule", "delete", "rare")
	assert.Empty(t, ask[struct{ Schedules []schedule.Description }](p, "schedule", "list").Schedules)
	assert.Equal(t, schedule.KindUnknown, p.Run("schedule", "show", "rare").Error.Kind)
}

func TestADriftSchedule(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{"tf/main.tf": "variable \"size\" {}\nresource \"terraform_data\" \"a\" { input = var.size }\n"})
	p.Run("terraform", "apply", "--dir", "tf", "--var", "size=1").Expect("completed")
	state := p.Read("tf/terraform.tfstate")
	p.startWorker()
	p.must("schedule", "create", "drift", "--terraform-plan", "--dir", "tf", "--var", "size=1", "--cron", "0 0 29 2 *")

	p.must("schedule", "trigger", "drift")
	assert.Equal(t, wire.Completed, p.awaitRuns("drift", 1).Runs[0].Status)

	p.Write("tf/more.tf", `resource "terraform_data" "b" {}`)
	p.eventually("the schedule is idle", func() bool { return len(p.schedule("drift").Running) == 0 })
	p.must("schedule", "trigger", "drift")
	drifted := p.awaitRuns("drift", 2).Runs[0]
	require.Equal(t, wire.Failed, drifted.Status)
	assert.Equal(t, fault.Kind("terraform/drift"), drifted.Error.Kind)
	assert.Contains(t, p.must("schedule", "show", "drift").Stdout, "1 to add, 0 to change")
	assert.Equal(t, state, p.Read("tf/terraform.tfstate"))
}
