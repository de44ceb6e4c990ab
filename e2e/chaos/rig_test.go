//go:build linux

package chaos

import (
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/pgtest"
)

const (
	hostsPerRig, waysPerHost, workersPerRig = 3, 4, 2
	// window is how many targets change at once. It is small so that a run has many beginnings and ends.
	window         = 3
	storeMegabytes = 256
)

type topology string

const (
	local   topology = "local"
	cluster topology = "cluster"
)

// rig is a project with servers and hosts of its own.
type rig struct {
	t        testing.TB
	index    int
	topology topology
	project  *harness.Project
	program  string
	// home is that of its programs.
	home string

	witness witness
	hosts   []*host
	// ownJournal is the controller's, where Terraform is journalled.
	ownJournal, storeDisk disk
	starter               *slot
	history               []*round

	// Only a cluster has these.
	workers  []*slot
	temporal *slot
	postgres *pgtest.Server
}

func newRig(t testing.TB, index int, where topology, program string) *rig {
	r := &rig{t: t, index: index, topology: where, program: program, witness: newWitness(t), starter: &slot{t: t, name: "starter"}}
	for i := range hostsPerRig {
		r.hosts = append(r.hosts, newHost(t, index*hostsPerRig+i+1, r.witness.dir))
	}
	r.home = t.TempDir()
	r.ownJournal = mountDisk(t, filepath.Join(r.home, ".rivet-state"), 4)
	if where == local {
		r.storeDisk = mountDisk(t, t.TempDir(), storeMegabytes)
	}
	r.project = harness.NewProject(t, harness.Files{"inventory.yaml": r.inventory()})
	r.project.Copy("testdata/project")
	r.project.Env = append(r.project.Env, "HOME="+r.home, "RIVET_HEARTBEAT_TIMEOUT="+heartbeatTimeout().String())
	if where == local {
		r.project.Env = append(r.project.Env, "RIVET_STATE_DIR="+r.storeDisk.dir)
	} else {
		r.startPostgres()
		r.startTemporal()
		r.startWorkers()
	}
	return r
}

// target is one way into a host. Half of them go through sudo.
type target struct{ name, host, user, runAs string }

func (r *rig) ways() (targets []target) {
	for _, way := range []target{
		{name: "root", user: "root"}, {name: "root-by-deploy", user: "deploy", runAs: "root"},
		{name: "deploy", user: "deploy"}, {name: "deploy-by-root", user: "root", runAs: "deploy"},
	} {
		for _, h := range r.hosts {
			targets = append(targets, target{name: h.name() + "-" + way.name, host: h.name(), user: way.user, runAs: way.runAs})
		}
	}
	return targets
}

func (r *rig) inventory() string {
	text := "plugin_hooks: {puppet_library: {plugin: task, task: demo::install}}\ngroups:\n- name: ways\n  targets:\n"
	for _, each := range r.ways() {
		settings := "user: " + each.user
		if each.runAs != "" {
			settings += ", run-as: " + each.runAs
		}
		text += fmt.Sprintf("  - {name: %s, uri: %s, config: {ssh: {%s}}}\n", each.name, each.host, settings)
	}
	text += "- name: devices\n  targets: [{name: device, config: {transport: remote, remote: {run-on: " + r.hosts[0].name() + "}}}]\n"
	text += "- name: hosts\n  targets:\n"
	for _, h := range r.hosts {
		text += "  - " + h.name() + "\n"
	}
	return text
}

// startPostgres moves a new server onto a disk that can be filled.
func (r *rig) startPostgres() {
	r.postgres = pgtest.Start(r.t)
	r.postgres.Crash()
	move := func(from, to string) {
		output, err := exec.Command("cp", "-a", from+"/.", to).CombinedOutput()
		require.NoError(r.t, err, "%s", output)
	}
	aside := r.t.TempDir()
	move(r.postgres.Dir, aside)
	r.storeDisk = mountDisk(r.t, r.postgres.Dir, storeMegabytes)
	move(aside, r.postgres.Dir)
	r.postgres.Resume()
	r.t.Cleanup(r.postgres.Crash) // It cannot be found once its disk is gone.
	r.project.Env = append(r.project.Env, "RIVET_STORE_URL="+r.postgres.URL, "RIVET_STORE_KEY="+rand.Text())
}

func (r *rig) startTemporal() {
	const firstPort = 7233 // Below the ephemeral ports, so nothing takes it while the server is down.
	port, database := strconv.Itoa(firstPort+r.index), filepath.Join(r.t.TempDir(), "temporal.db")
	address := net.JoinHostPort("127.0.0.1", port)
	r.temporal = &slot{t: r.t, name: "temporal"}
	r.temporal.supervise(func() *exec.Cmd {
		return r.project.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
			"--db-filename", database, "--log-level", "error", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")
	})
	harness.Eventually(r.t, "Temporal serves", func() bool {
		process := r.temporal.current()
		if process == nil {
			return false
		}
		stdout, _ := process.Output()
		return strings.Contains(stdout, port)
	})
	r.project.Env = append(r.project.Env, "TEMPORAL_ADDRESS="+address)
}

func (r *rig) startWorkers() {
	for i := range workersPerRig {
		worker := &slot{t: r.t, name: fmt.Sprint("worker ", i)}
		worker.supervise(func() *exec.Cmd { return r.project.Command("worker") })
		r.workers = append(r.workers, worker)
	}
	r.awaitWorkers()
}

func (r *rig) awaitWorkers() {
	for _, worker := range r.workers {
		harness.Eventually(r.t, worker.name+" serves", func() bool {
			process := worker.current()
			return process != nil && hasServed(process)
		})
	}
}

func hasServed(worker *harness.Process) bool {
	_, stderr := worker.Output()
	return strings.Contains(stderr, `"msg":"serving"`)
}

func (r *rig) command(arguments ...string) *exec.Cmd {
	return r.project.Command(r.program, append([]string{"--format", "json"}, arguments...)...)
}

func (r *rig) show(id string) harness.Outcome {
	return harness.Launch(r.t, r.command("run", "show", id)).Wait()
}
