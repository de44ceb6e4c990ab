package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/bench/simulated"
	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// These targets make three shards, or four that run side by side.
const (
	shardedTargets = 600
	window         = 20
)

// useSSHConfig gives the project's programs a ~/.ssh/config.
func useSSHConfig(project *harness.Project, config string) {
	project.Env = append(project.Env, "HOME="+project.Dir)
	project.Write(".ssh/config", config)
}

// simulate makes a project of simulated targets, whose host keys are checked as usual.
func simulate(t testing.TB, options simulated.Options, sshConfig string) (*harness.Project, *simulated.Fleet) {
	t.Helper()
	output, err := exec.Command("ip", "route", "replace", "local", simulated.Network, "dev", "lo").CombinedOutput()
	require.NoError(t, err, "%s", output)
	fleet, err := simulated.Start(options)
	require.NoError(t, err)
	t.Cleanup(fleet.Close)

	labHosts, err := os.ReadFile(labtest.KnownHosts())
	require.NoError(t, err)
	project := harness.NewProject(t, harness.Files{
		"bolt-project.yaml": "name: bench\nmodulepath: [" + debianModules + "]\n",
		"inventory.yaml":    fleet.Inventory(),
		".ssh/known_hosts":  string(labHosts) + fleet.KnownHosts(),
	})
	useSSHConfig(project, "UserKnownHostsFile "+project.Dir+"/.ssh/known_hosts\n"+sshConfig)
	return project, fleet
}

// onePercent fails one target in 200 at the install, and another at its facts.
func onePercent(target int, step string) bool {
	return (step == "install" && target%200 == 99) || (step == "facts" && target%200 == 199)
}

// timesLaunched counts how often each step began on each target.
func timesLaunched(fleet *simulated.Fleet) map[simulated.Launch]int {
	times := map[simulated.Launch]int{}
	for _, launch := range fleet.Launches() {
		times[launch]++
	}
	return times
}

func awaitFullWindow(t *testing.T, fleet *simulated.Fleet, starter *harness.Process) {
	t.Helper()
	harness.Eventually(t, "the window is full", func() bool {
		busy, _ := fleet.Busy()
		return busy >= window || starter.HasEnded()
	})
	targets := make([]int, 0, window)
	for _, launch := range fleet.Launches() {
		targets = append(targets, launch.Target)
	}
	require.NotEmpty(t, targets)
	require.Greater(t, slices.Max(targets)-slices.Min(targets), shardedTargets/2, "several shards should be running")
}

func TestShardsPrepareEveryTargetOnceWithinTheWindow(t *testing.T) {
	project, fleet := simulate(t, simulated.Options{Targets: shardedTargets, Fails: onePercent, Message: "No space left", Held: true}, "")
	starter := project.Start("starter", "apply-prep", "-t", "all", "-c", "20", "--catch-errors", "--format", "json")
	awaitFullWindow(t, fleet, starter)
	fleet.Release()
	run := starter.Wait().Run().Expect("partial")

	require.Len(t, run.Items, shardedTargets)
	expected := map[simulated.Launch]int{}
	for target, item := range run.Items {
		assert.Equal(t, simulated.Name(target), item.Target)
		expected[simulated.Launch{Target: target, Step: "install"}] = 1
		if !onePercent(target, "install") {
			expected[simulated.Launch{Target: target, Step: "facts"}] = 1
		}
		if onePercent(target, "install") || onePercent(target, "facts") {
			assert.Equal(t, "No space left", item.Problem().Msg)
			continue
		}
		var facts map[string]any
		require.NoError(t, json.Unmarshal(simulated.Facts(target), &facts))
		require.Equal(t, facts, item.Value, item.Target)
	}
	assert.Equal(t, expected, timesLaunched(fleet))
	_, peak := fleet.Busy()
	assert.Equal(t, window, peak)
}

func TestShardsShareTheFailureBudget(t *testing.T) {
	// The first shard has two failures and the second has one, so neither passes the budget alone.
	failing := []int{50, 150, 250, 450}
	project, fleet := simulate(t, simulated.Options{
		Targets: shardedTargets, Fails: func(target int, _ string) bool { return slices.Contains(failing, target) },
	}, "")
	run := project.Run("command", "run", "true", "-t", "all", "-c", "20", "--max-failures", "2").Expect("failed")

	assert.EqualValues(t, "rivet/too-many-failures", run.Error.Kind)
	assert.Equal(t, "failure", run.Item(simulated.Name(250)).Status)
	assert.Equal(t, "skipped", run.Item(simulated.Name(450)).Status)
	requireOnlyLaunchedHaveRun(t, run, fleet)
}

func requireOnlyLaunchedHaveRun(t *testing.T, run harness.Run, fleet *simulated.Fleet) {
	t.Helper()
	require.Len(t, run.Items, shardedTargets)
	times := timesLaunched(fleet)
	for target, item := range run.Items {
		expected := 1
		if item.Status == "skipped" && len(item.Value) == 0 {
			expected = 0
		}
		require.Equal(t, expected, times[simulated.Launch{Target: target, Step: "command"}], "%+v", item)
	}
}

func TestCancelReachesEveryShard(t *testing.T) {
	project, fleet := simulate(t, simulated.Options{Targets: shardedTargets, Held: true}, "")
	starter := project.Start("starter", "command", "run", "sleep 600", "-t", "all", "-c", "20", "--format", "json")
	awaitFullWindow(t, fleet, starter)
	starter.Signal(syscall.SIGINT)
	run := starter.Wait().Run().Expect("cancelled")

	assert.Len(t, fleet.Launches(), window)
	busy, _ := fleet.Busy()
	assert.Zero(t, busy, "every job should be stopped and collected")
	requireOnlyLaunchedHaveRun(t, run, fleet)
}
