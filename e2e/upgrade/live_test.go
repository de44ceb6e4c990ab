package upgrade_test

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/testing/pgtest"
)

func TestAReleasesOpenWorkGoesOn(t *testing.T) {
	t.Parallel()
	for name, hosts := range map[string][2]string{"SQLite": {"h1", "h2"}, "PostgreSQL": {"h3", "h4"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, commit := range releases {
				t.Run(commit[:7], func(t *testing.T) { newUpgrade(t, commit, hosts, name == "PostgreSQL").play() })
			}
		})
	}
}

// upgrade is one project, first in the hands of a release and then of today's programs.
type upgrade struct {
	t          *testing.T
	old, today *harness.Project
	hosts      [2]string
	onCluster  bool
	// marks is a directory on each host, where a change appends to NAME and waits for NAME.go.
	marks string
	// starters are the release's, by the ID of the run that each is watching.
	starters map[string]*harness.Process
}

func newUpgrade(t *testing.T, commit string, hosts [2]string, onCluster bool) *upgrade {
	u := &upgrade{t: t, hosts: hosts, onCluster: onCluster, marks: "/var/tmp/" + rand.Text(), starters: map[string]*harness.Process{}}
	for _, host := range hosts {
		labtest.Run(t, host, "mkdir "+u.marks)
	}
	u.today = harness.NewProject(t, u.files())
	if onCluster {
		u.today.Env = append(u.today.Env, startCluster(t)...)
	}
	u.old = u.today.Using(releaseDir(commit))
	require.Contains(t, u.old.Starter("--version").Stdout, commit[:7])
	return u
}

func startCluster(t *testing.T) (env []string) {
	port := strconv.Itoa(pgtest.FreePort(t))
	harness.Launch(t, exec.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--log-level", "error", "--dynamic-config-value", "frontend.enableServerVersionCheck=false")).AwaitOutput(":" + port)
	return []string{"TEMPORAL_ADDRESS=127.0.0.1:" + port, "RIVET_STORE_URL=" + pgtest.Start(t).URL, "RIVET_STORE_KEY=" + rand.Text()}
}

func startWorker(project *harness.Project) *harness.Process {
	worker := project.Start("worker")
	worker.AwaitOutput("serving")
	return worker
}

func (u *upgrade) play() {
	var worker *harness.Process
	if u.onCluster {
		worker = startWorker(u.old)
	}
	var all []openWork
	for _, begin := range leftOpen {
		all = append(all, begin(u))
	}
	for _, work := range all {
		if work.isReady != nil {
			harness.Eventually(u.t, work.name+" stands still", work.isReady)
		}
	}

	for _, starter := range u.starters {
		starter.Kill()
	}
	if u.onCluster {
		worker.Signal(syscall.SIGTERM)
		worker.Wait()
	} else {
		u.must(u.today, "server", "stop")
	}
	for _, work := range all {
		if work.meanwhile != nil {
			work.meanwhile()
		}
	}

	startWorker(u.today)
	for id := range u.starters { // All at once, so that their heartbeats time out together.
		u.starters[id] = u.today.Start("starter", "run", "attach", id, "--format", "json", "--stream")
	}
	for _, work := range all {
		u.t.Log(work.name)
		work.finish()
	}
}

func (u *upgrade) must(project *harness.Project, arguments ...string) harness.Outcome {
	u.t.Helper()
	outcome := project.Starter(arguments...)
	require.Zero(u.t, outcome.Exit, "%v\n%s%s", arguments, outcome.Stdout, outcome.Stderr)
	return outcome
}

// start has the release begin a run.
func (u *upgrade) start(id string, arguments ...string) {
	u.starters[id] = u.old.Start("starter", append(arguments, "--run-id", id)...)
}

// result is what today's starter prints, having attached.
func (u *upgrade) result(id string) harness.Run { return u.starters[id].Wait().Run() }

// once reports whether something has happened, and fails if the run has ended short of it.
func (u *upgrade) once(id string, happened func() bool) func() bool {
	return func() bool {
		stdout, stderr := u.starters[id].Output()
		require.False(u.t, u.starters[id].HasEnded(), "%s has ended\n%s%s", id, stdout, stderr)
		return happened()
	}
}

// gated is a change that prints, stands still until it is let go, and prints again.
func (u *upgrade) gated(name string) string {
	return fmt.Sprintf("echo before; echo x >>%s/%s; until [ -e %[1]s/%[2]s.go ]; do sleep 0.2; done; echo after; echo aside >&2", u.marks, name)
}

func (u *upgrade) letGo(name string) {
	for _, host := range u.hosts {
		labtest.Run(u.t, host, "touch "+u.marks+"/"+name+".go")
	}
}

// times says how often a gated change has begun on each host.
func (u *upgrade) times(name string) (times [2]int) {
	for i, host := range u.hosts {
		times[i] = strings.Count(labtest.Run(u.t, host, "cat "+u.marks+"/"+name+" 2>/dev/null || true"), "x")
	}
	return times
}

// onFirstHost reports whether a run has begun its gated change on the first host.
func (u *upgrade) onFirstHost(id string) func() bool {
	return u.once(id, func() bool { return u.times(id)[0] > 0 })
}
