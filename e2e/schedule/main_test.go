package schedule_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Only one test uses h2, since it takes that host down.
func TestMain(m *testing.M) { harness.Main(m, 2, 0) }

// fileFact is a custom fact that holds what /etc/NAME does.
func fileFact(name string) string {
	return "Facter.add(:" + name + ") { setcode { File.read('/etc/" + name + "').strip } }\n"
}

type project struct {
	*harness.Project

	t *testing.T
}

func newProject(t *testing.T, files harness.Files) project {
	return project{Project: harness.NewProject(t, files), t: t}
}

func (p project) must(arguments ...string) harness.Outcome {
	p.t.Helper()
	outcome := p.Starter(arguments...)
	require.Zero(p.t, outcome.Exit, "%v\n%s%s", arguments, outcome.Stdout, outcome.Stderr)
	return outcome
}

func ask[T any](p project, arguments ...string) (answer T) {
	p.t.Helper()
	p.must(append(arguments, "--format", "json")...).Decode(&answer)
	return answer
}

type items[T any] struct{ Items []T }

type shown struct {
	Status     string
	Value      map[string]any
	GatheredAt time.Time `json:"gathered_at"`
	Stale      bool
	LastError  *fault.Error `json:"last_error"`
}

func (p project) facts(target string) shown {
	return ask[items[shown]](p, "facts", "show", "-t", target).Items[0]
}

func (p project) changes(target string, flags ...string) []facts.Change {
	return ask[items[facts.Comparison]](p, append([]string{"facts", "diff", "-t", target}, flags...)...).Items[0].Changes
}

func (p project) schedule(name string) schedule.Description {
	return ask[schedule.Description](p, "schedule", "show", name)
}

// eventually asks seldom, as each question starts a program.
func (p project) eventually(what string, happened func() bool) {
	p.t.Helper()
	harness.Eventually(p.t, what, func() bool {
		if happened() {
			return true
		}
		time.Sleep(time.Second)
		return false
	})
}

// awaitRuns returns a schedule once that many of its runs have ended.
func (p project) awaitRuns(name string, count int) (described schedule.Description) {
	p.t.Helper()
	p.eventually("the schedule's runs end", func() bool {
		described = p.schedule(name)
		described.Runs = slices.DeleteFunc(described.Runs, func(run schedule.Run) bool { return run.Status == wire.Running })
		return len(described.Runs) >= count
	})
	return described
}

func (p project) startWorker() *harness.Process {
	worker := p.Start("worker")
	worker.AwaitOutput("serving")
	return worker
}

func (p project) stop(worker *harness.Process) {
	worker.Signal(syscall.SIGTERM)
	require.Zero(p.t, worker.Wait().Exit)
}
