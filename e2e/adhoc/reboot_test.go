package adhoc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// A test that restarts hosts is not parallel, and so has them to itself.

func TestARollingRebootSurvivesACrash(t *testing.T) {
	h2, h3 := labtest.StandInForShutdown(t, "h2"), labtest.StandInForShutdown(t, "h3")
	project := harness.NewProject(t, harness.Files{"inventory.yaml": "targets: [h2, h3]\n"})
	project.Env = append(project.Env, "RIVET_HEARTBEAT_TIMEOUT=3s")
	first := project.Start("starter", "reboot", "-t", "all", "--batch-size", "1", "--message", "-it's $time", "-u", "deploy", "--run-as", "root")
	harness.Eventually(t, "h2 is asked", func() bool { return h2.Requests() != "" })
	first.Kill()
	assert.Empty(t, h3.Requests(), "h2 is not back")

	// The journal goes too, so only the store knows of the request.
	labtest.Run(t, "h2", "rm -r /root/.rivet-state")
	labtest.Reboot(t, "h2")
	var runs []harness.Run
	project.Starter("run", "list", "--format", "json").Decode(&struct{ Runs *[]harness.Run }{&runs})
	require.Len(t, runs, 1)
	second := project.Start("starter", "run", "attach", runs[0].ID, "--format", "json")
	harness.Eventually(t, "h3 is asked", func() bool { return h3.Requests() != "" })
	assert.False(t, second.HasEnded(), "h3 still has its old boot ID")
	labtest.Reboot(t, "h3")

	run := second.Wait().Run().Expect("completed")
	assert.Equal(t, "rebooted", run.Item("h2").Value["_output"])
	for _, host := range []labtest.Shutdown{h2, h3} {
		assert.Equal(t, "[-r][now][ -it's $time]", host.Requests())
	}
}

func TestRebootsThatDoNotEndWell(t *testing.T) {
	h2, h3 := labtest.StandInForShutdown(t, "h2"), labtest.StandInForShutdown(t, "h3")
	project := harness.NewProject(t, harness.Files{"inventory.yaml": "targets: [h2, h3]\n"})

	refused := project.Run("reboot", "-t", "h2", "-u", "deploy").Expect("failed").Item("h2").Problem()
	assert.EqualValues(t, "rivet/reboot-refused", refused.Kind)
	assert.Contains(t, refused.Msg, "--run-as root")

	inPlan := project.Run("plan", "run", "reboot", "-t", "h2", "-u", "deploy", "reboot_delay=0").Expect("failed")
	assert.EqualValues(t, "bolt/reboot-failed", inPlan.Error.Kind)

	// A container has the boot ID of the machine that it is on.
	own, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	require.NoError(t, err)
	labtest.Run(t, "h3", "echo "+strings.TrimSpace(string(own))+" >/dev/.boot_id")
	assert.Contains(t, project.Run("reboot", "-t", "h3").Item("h3").Problem().Msg, "the machine that Rivet runs on")
	labtest.Reboot(t, "h3")

	stuck := project.Run("reboot", "-t", "all", "--canary", "1", "--timeout", "4s").Expect("failed")
	assert.Equal(t, map[string]string{"h2": "failure", "h3": "skipped"}, stuck.Statuses())
	assert.EqualValues(t, "bolt/reboot-timeout", stuck.Item("h2").Problem().Kind)
	assert.Contains(t, stuck.Item("h2").Problem().Msg, "has not gone down")

	waiting := project.Start("starter", "reboot", "-t", "all", "--batch-size", "1", "--format", "json")
	harness.Eventually(t, "h2 is asked again", func() bool { return strings.Contains(h2.Requests(), "\n") })
	var runs []harness.Run
	project.Starter("run", "list", "--format", "json").Decode(&struct{ Runs *[]harness.Run }{&runs})
	project.Starter("run", "cancel", runs[0].ID)
	assert.Equal(t, fault.Cancelled, waiting.Wait().Run().Expect("cancelled").Item("h2").Problem().Kind)
	assert.Empty(t, h3.Requests())

	lost := project.Start("starter", "reboot", "-t", "h3", "--timeout", "4s", "--format", "json")
	harness.Eventually(t, "h3 is asked", func() bool { return h3.Requests() != "" })
	labtest.StopSSH(t, "h3")
	assert.Contains(t, lost.Wait().Run().Expect("failed").Item("h3").Problem().Msg, "has not come back")
}

func TestTheExampleOfARollingPatch(t *testing.T) {
	hosts, shutdowns := []string{"h2", "h3"}, map[string]labtest.Shutdown{}
	for _, host := range hosts {
		shutdowns[host] = labtest.StandInForShutdown(t, host)
		labtest.Run(t, host, toyRepository+"; apt-get install -y toy=1.0")
		t.Cleanup(func() { labtest.Run(t, host, "dpkg --purge toy") })
	}
	project := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(project.Dir, "bolt-project.yaml")))
	project.Copy(filepath.Join(labtest.Root(), "examples", "rolling-patch"))
	state := func(host string) string {
		return labtest.Run(t, host, `dpkg-query -Wf '${Version}' toy; test ! -e /var/lib/drained || echo ' drained'`)
	}

	patch := project.Start("starter", "plan", "run", "patch", "-t", "web", "--batch-size", "1", "package=toy", "check=test -x /etc/init.d/toy")
	for i, expected := range [][]string{{"2.0 drained", "1.0"}, {"2.0", "2.0 drained"}} {
		harness.Eventually(t, hosts[i]+" is asked", func() bool { return shutdowns[hosts[i]].Requests() != "" || patch.HasEnded() })
		if !assert.Equal(t, expected, []string{state("h2"), state("h3")}) {
			break
		}
		labtest.Reboot(t, hosts[i])
	}
	ended := patch.Wait()
	require.Zero(t, ended.Exit, ended)
	for _, host := range hosts {
		assert.Equal(t, "2.0", state(host))
		assert.Equal(t, "[-r][now][Upgraded toy]", shutdowns[host].Requests())
	}
}
