package workflows_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

const serveFlag = "-serve-tree"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == serveFlag {
		log.Fatal(serveTree(context.Background()))
	}
	if flag.Parse(); strings.HasSuffix(flag.Lookup("test.run").Value.String(), "Frozen") {
		os.Exit(m.Run()) // Freezing needs no lab.
	}
	harness.Main(m, 0, 0)
}

const (
	treeProject   = "name: demo\nconcurrency: 2\n"
	treeInventory = "config: {transport: local}\ntargets: [a, b, c]\ngroups: [{name: left}, {name: middle}, {name: right}]\n"
)

// checkLog finds each job once, and a window that was filled and never passed.
func checkLog(t *testing.T, log string, partsEach int, skipped ...string) {
	t.Helper()
	want, got, peak := map[string]int{}, map[string]int{}, 0
	for branch, name := range branchNames {
		for number := range partsEach {
			want[fmt.Sprint(name, "-", number)] = len(membersAt(branch, number))
		}
	}
	for _, name := range skipped {
		delete(want, name)
	}
	for line := range strings.Lines(log) {
		fields := strings.Fields(line)
		inFlight, err := strconv.Atoi(fields[1])
		require.NoError(t, err)
		got[fields[0]]++
		peak = max(peak, inFlight)
	}
	assert.Equal(t, want, got)
	assert.LessOrEqual(t, peak, 2, "jobs in flight")
}

func startBranches(t *testing.T, r *rig.Rig, partsEach int) *rig.Execution {
	scopes := &scope.Scopes{Site: r.Site, Store: r.Store}
	t.Cleanup(scopes.Close)
	run := r.Prepare("tree")
	run.Env.RegisterWorkflow(workflows.Tree)
	branches{scopes: scopes, partsEach: partsEach}.register(run.Env)
	return run.Start(workflows.Tree, workflows.TreeInput{})
}

func TestBranchesShareAWindowAndGoOnWithTargetsThatFailed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"bolt-project.yaml": treeProject, "inventory.yaml": treeInventory})
	startBranches(t, r, 10).Wait().Expect(workflows.Completed)

	checkLog(t, r.Read("log"), 10)
	assert.Equal(t, map[string]wire.Status{"b": wire.Failure}, r.Statuses("tree.left-4"))
	assert.Equal(t, map[string]wire.Status{"b": wire.Success}, r.Statuses("tree.left-7"))
}

func TestACancelledTreeLeavesNothingOpen(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Files{"bolt-project.yaml": treeProject, "inventory.yaml": treeInventory})
	run := startBranches(t, r, 1000)
	r.Eventually("some parts have run", func() bool { return strings.Count(r.Read("log"), "\n") > 3 })
	run.Env.CancelWorkflow()
	run.Wait().Expect(workflows.Cancelled)

	open, err := r.Store.OpenParts(t.Context(), "tree")
	require.NoError(t, err)
	assert.Empty(t, open)
}

func TestATreeOf300PartsOutlivesItsWorker(t *testing.T) {
	p := harness.NewProject(t, harness.Files{
		"bolt-project.yaml": treeProject,
		"inventory.yaml":    treeInventory + "vars: {word: {_plugin: prompt, message: The word}}\n",
		"ruby":              "#!/bin/sh\necho started >>\"$(dirname \"$0\")/puppet-starts\"\nexec ruby \"$@\"\n",
	})
	p.Env = append(p.Env, "RIVET_RUBY="+filepath.Join(p.Dir, "ruby"), "RIVET_HEARTBEAT_TIMEOUT=5s")
	require.Zero(t, p.Starter("ui").Exit)
	ctx, stateDir := t.Context(), filepath.Join(p.Dir, ".rivet")
	temporal, err := engine.Connect(ctx, engine.Options{StateDir: stateDir})
	require.NoError(t, err)
	defer temporal.Close()
	records, err := store.Open(ctx, store.Config{Project: "demo", Dir: stateDir})
	require.NoError(t, err)
	defer records.Close()
	require.NoError(t, records.PutRequest(ctx, "request", "", record.Request{Interactive: true}))
	self, err := os.Executable()
	require.NoError(t, err)

	worker := p.Start(self, serveFlag)
	first, err := temporal.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: "tree", TaskQueue: workflows.TaskQueue("demo")},
		"Tree", workflows.TreeInput{Request: "request"})
	require.NoError(t, err)
	firstExecution := first.GetRunID()
	harness.Eventually(t, "it asks", func() bool {
		run, _ := records.Run(ctx, "tree")
		return run.Status == wire.Waiting
	})
	follower := p.Start("starter", "run", "answer", "tree", "sesame")
	harness.Eventually(t, "both applies and half the parts have run", func() bool {
		return strings.Count(p.Read("log"), "\n") > 150 && strings.Contains(p.Read("log"), "left-2 ") && strings.Contains(p.Read("log"), "middle-2 ")
	})
	worker.Kill()
	p.Write("inventory.yaml", "targets: [edited]")
	p.Start(self, serveFlag)
	followed := follower.Wait()
	require.Zero(t, followed.Exit, followed.Stderr)

	checkLog(t, p.Read("log"), 100, "left-1", "middle-1")
	assert.Equal(t, []string{"sesame", "sesame", "started\n"}, []string{p.Read("left-1"), p.Read("middle-1"), p.Read("puppet-starts")})
	last, err := temporal.Client.DescribeWorkflowExecution(ctx, "tree", "")
	require.NoError(t, err)
	assert.NotEqual(t, firstExecution, last.GetWorkflowExecutionInfo().GetExecution().GetRunId(), "it continued as new")

	assert.Contains(t, followed.Stdout, "Starting: command 'work' on a, b\n")
	assert.Regexp(t, `Finished: command 'work' with 1 failure in `, followed.Stdout)
	shown := p.Starter("run", "show", "tree").Stdout
	assert.Regexp(t, `(?s)├─ branch left: completed.*│  ├─ apply catalog on b: completed.*failed on 1 of 1 · .* · tree.go:7 · tree.left-4\n`+
		`│  └─ command 'work', 95 times on c, a, b: completed.*└─ branch right`, shown)
	assert.Equal(t, 1, strings.Count(shown, "Question "), shown)
	assert.Regexp(t, `The word — Sensitive \[value redacted\], by \w+@`, shown)
}
