// Package rig runs Rivet's real workflows, activities and SQLite store under the SDK's test
// environment. It needs no server and no root: its targets use the local transport.
package rig

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/activities"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// Patience bounds every wait. It is long because tests share the machine, and must not be timed.
const Patience = 3 * time.Minute

// Files maps paths in a project to their content. One that starts with #! is made executable.
type Files map[string]string

// Rig is a project named "demo" with its store. Unless its files say otherwise, its inventory has
// the targets a, b and c, all on this machine.
type Rig struct {
	Dir   string
	Site  *site.Site
	Store *store.Store

	t testing.TB
}

const inventory = "config: {transport: local}\ntargets: [a, b, c]\n"

// New makes a project in a temporary directory.
func New(t testing.TB, files Files) *Rig {
	t.Helper()
	r := &Rig{Dir: t.TempDir(), t: t}
	r.Write("bolt-project.yaml", "name: demo\n")
	r.Write("inventory.yaml", inventory)
	for path, content := range files {
		r.Write(path, content)
	}
	opened, err := project.Open(r.Dir, nil)
	require.NoError(t, err)
	r.Site = &site.Site{Project: opened, Name: opened.Name, StateDir: filepath.Join(r.Dir, ".rivet"), Settings: settings.Defaults()}
	r.Store, err = r.Site.OpenStore(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Store.Close() })
	return r
}

// Path makes a path in the project absolute.
func (r *Rig) Path(path string) string { return filepath.Join(r.Dir, path) }

// Write adds or replaces a file.
func (r *Rig) Write(path, content string) {
	r.t.Helper()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	require.NoError(r.t, os.MkdirAll(filepath.Dir(r.Path(path)), 0o755))
	require.NoError(r.t, executable.Write(func() error { return os.WriteFile(r.Path(path), []byte(content), mode) }))
}

// Read returns a file's content, or "" if there is no such file.
func (r *Rig) Read(path string) string {
	content, _ := os.ReadFile(r.Path(path))
	return string(content)
}

// Request seals a request, as `starter` would, and returns its ID for a workflow's input.
func (r *Rig) Request(request record.Request) string {
	r.t.Helper()
	id := store.NewRequestID()
	require.NoError(r.t, r.Store.PutRequest(r.t.Context(), id, "", request))
	return id
}

// Run runs a workflow to its end.
func (r *Rig) Run(definition, input any) *Execution {
	r.t.Helper()
	return r.Prepare("run-"+store.NewRequestID()[:8]).Start(definition, input).Wait()
}

// Execution is one workflow, on a worker of its own.
type Execution struct {
	// Env takes mocks and listeners before Start, and signals and a cancel after it.
	Env *testsuite.TestWorkflowEnvironment
	ID  string
	// Result and Err are set by Wait.
	Result workflows.Result
	Err    error

	rig   *Rig
	ended chan struct{}
}

// Prepare sets up a worker for the workflow with this ID. Timers fire at once whenever no
// activity is running.
func (r *Rig) Prepare(id string) *Execution {
	steps := activities.New(activities.Config{Site: r.Site, Store: r.Store, Client: allRunning{}, Logger: slog.New(slog.DiscardHandler)})
	r.t.Cleanup(steps.Close)
	return &Execution{Env: environment(id, steps), ID: id, rig: r, ended: make(chan struct{})}
}

func environment(id string, steps *activities.Activities) *testsuite.TestWorkflowEnvironment {
	suite := &testsuite.WorkflowTestSuite{}
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(Patience).SetDataConverter(engine.DataConverter()).
		SetStartWorkflowOptions(client.StartWorkflowOptions{ID: id})
	env.SetStartTime(time.Now())
	env.SetWorkflowRunTimeout(0) // It too would fire at once, on a run that waits for an answer.
	env.SetWorkerOptions(workerOptions())
	workflows.Register(env)
	steps.Register(env)
	return env
}

// Start begins the workflow, and returns at once.
func (e *Execution) Start(definition, input any) *Execution {
	go func() {
		defer close(e.ended)
		e.Env.ExecuteWorkflow(definition, input)
	}()
	return e
}

// Wait waits for the workflow's end.
func (e *Execution) Wait() *Execution {
	<-e.ended
	if e.Err = e.Env.GetWorkflowResult(&e.Result); e.Err != nil {
		e.Result, _ = workflows.ResultOf(e.Err)
	}
	return e
}

// Expect fails the test unless the run ended with the status.
func (e *Execution) Expect(status workflows.Status) *Execution {
	e.rig.t.Helper()
	require.Equal(e.rig.t, status, e.Result.Status, "result: %+v\nerror: %v", e.Result, e.Err)
	return e
}

// Results maps the targets of a run to the results that speak for them.
func (r *Rig) Results(id string) map[string]record.Result {
	r.t.Helper()
	run, err := r.Store.Run(r.t.Context(), id)
	require.NoError(r.t, err)
	items, err := r.Store.Items(r.t.Context(), run)
	require.NoError(r.t, err)
	results := map[string]record.Result{}
	for _, item := range items {
		results[item.Target] = record.Result{Status: item.Status}
		if item.Step != "" {
			results[item.Target], err = r.Store.StepResult(r.t.Context(), id, item.Position, item.Step, 0)
			require.NoError(r.t, err)
		}
	}
	return results
}

// Statuses maps the targets of a run to their statuses.
func (r *Rig) Statuses(id string) map[string]wire.Status {
	r.t.Helper()
	statuses := map[string]wire.Status{}
	for name, result := range r.Results(id) {
		statuses[name] = result.Status
	}
	return statuses
}

// Eventually waits until something has happened.
func (r *Rig) Eventually(what string, happened func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(10 * time.Millisecond) {
		require.True(r.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

func workerOptions() worker.Options {
	return worker.Options{
		DeadlockDetectionTimeout: Patience, // A busy machine is not a deadlocked workflow.
		Interceptors:             []interceptor.WorkerInterceptor{&ownExecutions{}},
	}
}

// ownExecutions gives each execution an ID of its own, as a server would. Otherwise runs of one
// name would find each other's jobs in this machine's journal.
type ownExecutions struct {
	interceptor.WorkerInterceptorBase
}

func (*ownExecutions) InterceptWorkflow(ctx workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	workflow.GetInfo(ctx).FirstRunID = store.NewRequestID()
	return next
}

// allRunning answers the one question that activities put to Temporal.
type allRunning struct{ client.Client }

func (allRunning) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{
		WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING},
	}, nil
}
