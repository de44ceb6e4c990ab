package upgrade_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// openWork is something that a release has begun.
type openWork struct {
	name string
	// isReady, if set, reports whether it has got as far as it will.
	isReady func() bool
	// meanwhile, if set, is called while no program runs.
	meanwhile func()
	// finish ends it with today's programs, and checks the result.
	finish func()
}

// The provision that stands in its apply is finished before the next, which would wait for Puppet's lock.
var leftOpen = []func(*upgrade) openWork{
	failedRun, changeInFlight, changeThatEndsUnwatched, changeToCancel, waitingApproval, provisionInItsApply, provisionInTerraform, schedule,
}

func (u *upgrade) files() harness.Files {
	terraform := func(command string) string {
		return fmt.Sprintf("resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = %q }\n}\noutput \"n\" { value = 1 }\n", command)
	}
	return harness.Files{
		"inventory.yaml":   fmt.Sprintf("targets: [%s, %s]\nfeatures: [puppet-agent]\n", u.hosts[0], u.hosts[1]),
		"gated.sh":         "#!/bin/sh\n" + u.gated("unwatched") + "\n",
		"gated.pp":         fmt.Sprintf("exec { 'change': provider => shell, command => '%s' }\n", u.gated("applying")),
		"site.pp":          "notify { $facts['kernel']: }\n",
		"reviewed/main.tf": terraform("echo x >>made"),
		"quick/main.tf":    terraform("echo x >>made"),
		"slow/main.tf":     terraform("echo x >>made; until [ -e go ]; do sleep 0.2; done"),
	}
}

func failedRun(u *upgrade) openWork {
	const id = "failed"
	u.old.Run("command", "run", fmt.Sprintf("echo x >>%s/%s; seq 30000; [ $(uname -n) = %s -o -e %[1]s/%[2]s.go ]", u.marks, id, u.hosts[0]),
		"-t", "all", "--run-id", id).Expect("failed")
	var before map[string]any
	shown := u.old.Run("run", "show", id)
	shown.Decode(&before)
	return openWork{name: "a run that failed", finish: func() {
		var after map[string]any
		again := u.today.Run("run", "show", id)
		again.Decode(&after)
		for _, field := range []string{"run_id", "status", "target_count", "elapsed_time", "command", "started_by", "started_at", "arguments"} {
			assert.Equal(u.t, before[field], after[field], field)
		}
		assert.True(u.t, assert.ObjectsAreEqual(shown.Items, again.Items), "its results have changed")
		assert.Equal(u.t, shown.Error.Msg, again.Error.Msg)
		assert.Contains(u.t, u.must(u.today, "run", "logs", id).Stdout, "out: 30000")

		u.letGo(id)
		u.today.Run("run", "retry", id).Expect("completed")
		assert.Equal(u.t, [2]int{1, 2}, u.times(id))
	}}
}

func changeInFlight(u *upgrade) openWork {
	const id = "running"
	// It prints until it is seen, which shows that today's worker is following the release's job.
	u.start(id, "command", "run", fmt.Sprintf("(until [ -e %s/%s.go ]; do sleep 0.2; [ ! -e %[1]s/upgraded.go ] || echo followed >&2; done) & ", u.marks, id)+
		u.gated(id)+"; wait", "-t", "all", "-c", "1")
	return openWork{name: "a change in flight", isReady: u.onFirstHost(id), meanwhile: func() { u.letGo("upgraded") }, finish: func() {
		u.starters[id].AwaitOutput("err: followed")
		u.letGo(id)
		run := u.result(id).Expect("completed")
		for _, host := range u.hosts {
			assert.Equal(u.t, "before\nafter\n", run.Item(host).Value["stdout"])
		}
		assert.Equal(u.t, [2]int{1, 1}, u.times(id))
	}}
}

func changeThatEndsUnwatched(u *upgrade) openWork {
	const id = "unwatched"
	u.start(id, "script", "run", "./gated.sh", "-t", "all", "-c", "1")
	return openWork{name: "a change that ends unwatched", isReady: u.onFirstHost(id), meanwhile: func() { u.letGo(id) }, finish: func() {
		run := u.result(id).Expect("completed")
		for _, host := range u.hosts {
			assert.Equal(u.t, "before\nafter\n", run.Item(host).Value["stdout"])
			assert.Equal(u.t, "aside\n", run.Item(host).Value["stderr"])
		}
		assert.Equal(u.t, [2]int{1, 1}, u.times(id))
	}}
}

func changeToCancel(u *upgrade) openWork {
	const id = "cancelled"
	u.start(id, "command", "run", fmt.Sprintf("echo $$ >%s/pid; %s", u.marks, u.gated(id)), "-t", "all", "-c", "1")
	return openWork{name: "a change to cancel", isReady: u.onFirstHost(id), finish: func() {
		probe := "readlink /proc/$(cat " + u.marks + "/pid)/exe || true"
		require.NotEmpty(u.t, labtest.Run(u.t, u.hosts[0], probe))
		run := u.today.Run("run", "cancel", id).Expect("cancelled")
		assert.Equal(u.t, fault.Cancelled, run.Item(u.hosts[0]).Problem().Kind)
		assert.Empty(u.t, labtest.Run(u.t, u.hosts[0], probe), "its process lives on")
		assert.Equal(u.t, [2]int{1, 0}, u.times(id))
	}}
}

func waitingApproval(u *upgrade) openWork {
	const id = "reviewed"
	u.start(id, "terraform", "apply", "--dir", "reviewed", "--require-approval", "--return-output")
	isReady := u.once(id, func() bool {
		_, stderr := u.starters[id].Output()
		return strings.Contains(stderr, "Waiting for approval")
	})
	return openWork{name: "a waiting approval", isReady: isReady, finish: func() {
		assert.Contains(u.t, u.must(u.today, "run", "show", id).Stdout, "terraform_data.a will be created")
		assert.Empty(u.t, u.today.Read("reviewed/made"))
		assert.Contains(u.t, u.today.Run("run", "approve", id).Expect("completed").Value, "n")
		assert.Equal(u.t, "x\n", u.today.Read("reviewed/made"))
	}}
}

// The second host gets a catalog that the release compiled.
func provisionInItsApply(u *upgrade) openWork {
	const id = "applying"
	u.start(id, "provision", "--dir", "quick", "--manifest", "gated.pp", "-t", "all", "-c", "1")
	return openWork{name: "a provision in its apply", isReady: u.onFirstHost(id), finish: func() {
		u.letGo(id)
		run := u.result(id).Expect("completed")
		for _, host := range u.hosts {
			assert.Contains(u.t, run.Item(host).Value["_output"], "changed: 1, failed: 0")
		}
		assert.Equal(u.t, [2]int{1, 1}, u.times(id))
		assert.Equal(u.t, "x\n", u.today.Read("quick/made"))
		assert.Equal(u.t, "Linux", u.today.Run("facts", "show", "-t", u.hosts[1]).Item(u.hosts[1]).Value["kernel"])
	}}
}

// Its later parts are begun by today's programs, under a root that the release opened.
func provisionInTerraform(u *upgrade) openWork {
	const id = "building"
	u.start(id, "provision", "--dir", "slow", "--manifest", "site.pp", "-t", u.hosts[0], "--return-output")
	isReady := u.once(id, func() bool { return u.today.Read("slow/made") != "" })
	return openWork{name: "a provision in Terraform", isReady: isReady, finish: func() {
		u.today.Write("slow/go", "")
		run := u.result(id).Expect("completed")
		assert.Contains(u.t, run.Value, "n")
		assert.Contains(u.t, run.Item(u.hosts[0]).Value["_output"], "changed: 1, failed: 0")
		assert.Equal(u.t, "x\n", u.today.Read("slow/made"))
	}}
}

func schedule(u *upgrade) openWork {
	create := []string{"schedule", "create", "yearly", "-t", u.hosts[0], "--cron", "0 0 1 1 *", "--user", "deploy"}
	u.must(u.old, create...)
	return openWork{name: "a schedule", finish: func() {
		u.must(u.today, create...) // Only the same schedule can be created again.
		u.must(u.today, "schedule", "trigger", "yearly")
		var described struct {
			Runs []struct {
				ID     string `json:"run_id"`
				Status string
			} `json:"recent_runs"`
		}
		harness.Eventually(u.t, "the tick has ended", func() bool {
			time.Sleep(time.Second) // Each question starts a program.
			u.must(u.today, "schedule", "show", "yearly", "--format", "json").Decode(&described)
			return len(described.Runs) > 0 && described.Runs[0].Status != "running"
		})
		identity, _ := u.today.Run("run", "show", described.Runs[0].ID).Expect("completed").Item(u.hosts[0]).Value["identity"].(map[string]any)
		assert.Equal(u.t, "deploy", identity["user"], "the sealed request still applies")
	}}
}
