package engine_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/testing/built"
)

const (
	patience = time.Minute
	pause    = 50 * time.Millisecond
)

func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "TEMPORAL_") {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
	built.Main(m)
}

func newStateDir(t testing.TB) string {
	built.NeedServer(t)
	dir := t.TempDir()
	t.Cleanup(func() {
		_, err := localserver.Stop(context.Background(), dir)
		assert.NoError(t, err)
	})
	return dir
}

func connect(t testing.TB, options engine.Options) *engine.Engine {
	e, err := engine.Connect(t.Context(), options)
	require.NoError(t, err)
	t.Cleanup(e.Close)
	return e
}

func threeSteps(ctx workflow.Context, value data.Map) (data.Map, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: 5 * time.Second})
	for range 3 {
		if err := workflow.ExecuteActivity(ctx, "echo", value).Get(ctx, &value); err != nil {
			return nil, err
		}
	}
	return value, nil
}

func awaitAnswer(ctx workflow.Context) (answer string, err error) {
	selector := workflow.NewSelector(ctx)
	selector.AddReceive(workflow.GetSignalChannel(ctx, "answer"), func(c workflow.ReceiveChannel, _ bool) { c.Receive(ctx, &answer) })
	selector.AddReceive(ctx.Done(), func(workflow.ReceiveChannel, bool) { err = ctx.Err() })
	selector.Select(ctx)
	return answer, err
}

func serve(t testing.TB, e *engine.Engine, queue string) worker.Worker {
	w := worker.New(e.Client, queue, worker.Options{})
	w.RegisterWorkflow(threeSteps)
	w.RegisterWorkflow(awaitAnswer)
	w.RegisterActivityWithOptions(func(value data.Map) (data.Map, error) { return value, nil }, activity.RegisterOptions{Name: "echo"})
	require.NoError(t, w.Start())
	return w
}

func runSteps(t testing.TB, e *engine.Engine, queue string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	input := data.Map{"big": json.Number("12345678901234567890"), "whole": json.Number("2.0")}
	run, err := e.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		TaskQueue: queue, EnableEagerStart: true,
		TypedSearchAttributes: temporal.NewSearchAttributes(temporal.NewSearchAttributeKeyKeyword("RivetProject").ValueSet("demo")),
	}, threeSteps, input)
	require.NoError(t, err)
	var output data.Map
	require.NoError(t, run.Get(ctx, &output))
	require.Equal(t, input, output)
}

func running(t testing.TB, stateDir string) bool {
	_, found, err := localserver.Find(stateDir)
	assert.NoError(t, err)
	return found
}

func TestWorkerIsNoticedComingAndGoing(t *testing.T) {
	t.Parallel()
	options := engine.Options{StateDir: newStateDir(t)}
	e, doomed := connect(t, options), connect(t, options)
	hasWorker := func() bool {
		has, err := e.HasWorker(t.Context(), "q")
		assert.NoError(t, err)
		return has
	}
	assert.False(t, hasWorker())
	defer serve(t, doomed, "q").Stop()
	require.Eventually(t, hasWorker, patience, pause)
	assert.Never(t, func() bool { return !hasWorker() }, 3*localserver.PollInterval, time.Second, "an idle worker still counts")
	// Like a killed worker, this one never says that it is leaving.
	doomed.Close()
	assert.Eventually(t, func() bool { return !hasWorker() }, patience, pause)
}

func TestRunOutlivesServerKilledAndMoved(t *testing.T) {
	t.Parallel()
	dir := newStateDir(t)
	e := connect(t, engine.Options{StateDir: dir})
	defer serve(t, e, "q").Stop()
	runSteps(t, e, "q")
	run, err := e.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "q"}, awaitAnswer)
	require.NoError(t, err)

	first, _, err := localserver.Find(dir)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(first.PID, syscall.SIGKILL))
	runSteps(t, e, "q")

	_, err = localserver.Stop(t.Context(), dir)
	require.NoError(t, err)
	assert.Never(t, func() bool { return running(t, dir) }, 2*time.Second, pause, "a stop is respected")
	occupier, err := net.Listen("tcp", first.Address)
	require.NoError(t, err)
	defer occupier.Close()
	moved := connect(t, engine.Options{StateDir: dir})
	assert.NotEqual(t, first.Address, moved.Address)

	require.NoError(t, e.Client.SignalWorkflow(t.Context(), run.GetID(), "", "answer", "yes"))
	var answer string
	require.NoError(t, run.Get(t.Context(), &answer))
	assert.Equal(t, "yes", answer)
}

func TestScheduleTicksAndKeepsServerUp(t *testing.T) {
	dir := newStateDir(t)
	options := engine.Options{StateDir: dir, ServerIdle: 500 * time.Millisecond}
	e := connect(t, options)
	w := serve(t, e, "q")
	schedule, err := e.Client.ScheduleClient().Create(t.Context(), client.ScheduleOptions{
		ID: "nightly", TriggerImmediately: true,
		Spec:   client.ScheduleSpec{CronExpressions: []string{"0 3 * * *"}, TimeZoneName: "Europe/Oslo"},
		Action: &client.ScheduleWorkflowAction{Workflow: threeSteps, Args: []any{data.Map{}}, TaskQueue: "q"},
	})
	require.NoError(t, err)
	var tick string
	require.Eventually(t, func() bool {
		described, err := schedule.Describe(t.Context())
		if err == nil && len(described.Info.RecentActions) > 0 {
			tick = described.Info.RecentActions[0].StartWorkflowResult.WorkflowID
		}
		return tick != ""
	}, patience, pause)
	require.NoError(t, e.Client.GetWorkflow(t.Context(), tick, "").Get(t.Context(), nil))
	w.Stop()
	e.Close()
	assert.Never(t, func() bool { return !running(t, dir) }, 2*time.Second, pause, "a schedule exists")

	e = connect(t, options)
	require.NoError(t, e.Client.ScheduleClient().GetHandle(t.Context(), "nightly").Delete(t.Context()))
	run, err := e.Client.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "q"}, awaitAnswer)
	require.NoError(t, err)
	e.Close()
	assert.Never(t, func() bool { return !running(t, dir) }, 2*time.Second, pause, "a workflow is open")

	e = connect(t, options)
	require.NoError(t, e.Client.TerminateWorkflow(t.Context(), run.GetID(), "", "done"))
	e.Close()
	assert.Eventually(t, func() bool { return !running(t, dir) }, patience, pause)
}

func TestUIStartsSignalsAndCancels(t *testing.T) {
	t.Parallel()
	e := connect(t, engine.Options{StateDir: newStateDir(t)})
	defer serve(t, e, "q").Stop()
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: jar}
	page, err := browser.Get(e.UILink("a/b c"))
	require.NoError(t, err)
	require.NoError(t, page.Body.Close())
	require.Equal(t, http.StatusOK, page.StatusCode)
	assert.Equal(t, "/namespaces/default/workflows/a%2Fb%20c", page.Request.URL.RequestURI())

	origin := (&url.URL{Scheme: "http", Host: page.Request.URL.Host}).String()
	post := func(path, body string) {
		request, err := http.NewRequest(http.MethodPost, origin+"/api/v1/namespaces/default/workflows/"+path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("Origin", origin)
		response, err := browser.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		require.Equal(t, http.StatusOK, response.StatusCode, string(text))
	}
	const start = `{"workflowType":{"name":"awaitAnswer"},"taskQueue":{"name":"q"}}`
	post("one", start)
	post("one/signal/answer", `{"input":{"payloads":[{"metadata":{"encoding":"anNvbi9wbGFpbg=="},"data":"InllcyI="}]}}`)
	var answer string
	require.NoError(t, e.Client.GetWorkflow(t.Context(), "one", "").Get(t.Context(), &answer))
	assert.Equal(t, "yes", answer)

	post("two", start)
	post("two/cancel", `{}`)
	assert.True(t, temporal.IsCanceledError(e.Client.GetWorkflow(t.Context(), "two", "").Get(t.Context(), nil)))
}
