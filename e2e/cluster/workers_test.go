package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/testing/pgtest"
)

// heldTargets are too few for shards, so their activities belong to the run's own workflow.
const heldTargets = 16

func manyTargets(count int, settings string) harness.Files {
	inventory := "targets:\n"
	for i := range count {
		inventory += fmt.Sprintf("  - {name: t%d, %s}\n", i, settings)
	}
	return harness.Files{"inventory.yaml": inventory}
}

// heldRun is a change that has started on every target, and ends when it is released.
type heldRun struct {
	*cluster
	starter *harness.Process
}

func (c *cluster) hold() heldRun {
	command := fmt.Sprintf("echo >> /root/%s.log; until [ -e /root/%[1]s.go ]; do sleep 1; done; echo released", c.name)
	run := heldRun{c, c.machine(nil).Start("starter", "command", "run", command, "-t", "all", "--retries", "0", "--run-id", c.name, "--format", "json")}
	harness.Eventually(c.t, "every change has started", func() bool {
		require.False(c.t, run.starter.HasEnded(), fmt.Sprintln(run.starter.Output()))
		return run.starts() >= heldTargets
	})
	return run
}

func (r heldRun) starts() int {
	count, err := strconv.Atoi(labtest.Run(r.t, "h1", "cat /root/"+r.name+".log | wc -l"))
	require.NoError(r.t, err)
	return count
}

// heldBy counts the run's activities that Temporal last gave to a worker.
func (r heldRun) heldBy(w *worker) (count int) {
	described, err := r.temporal.DescribeWorkflowExecution(r.t.Context(), r.name, "")
	require.NoError(r.t, err)
	for _, activity := range described.GetPendingActivities() {
		if activity.GetState() == enums.PENDING_ACTIVITY_STATE_STARTED && w.is(activity.GetLastWorkerIdentity()) {
			count++
		}
	}
	return count
}

func (r heldRun) passes(gone, survivor *worker) {
	harness.Eventually(r.t, "the work has moved", func() bool { return r.heldBy(gone) == 0 && r.heldBy(survivor) > 0 })
	labtest.Run(r.t, "h1", "touch /root/"+r.name+".go")
	result := r.starter.Wait().Run().Expect("completed")
	require.Len(r.t, result.Items, heldTargets)
	for _, item := range result.Items {
		assert.Equal(r.t, "released\n", item.Value["stdout"], item.Target)
	}
	assert.Equal(r.t, heldTargets, r.starts(), "each change runs once")
}

func testSharedRunOutlivesKilledWorker(t *testing.T, c *cluster) {
	files := manyTargets(heldTargets, "uri: h1")
	doomed, survivor := c.startWorker(files), c.startWorker(files)
	run := c.hold()
	harness.Eventually(t, "both have a share", func() bool { return run.heldBy(doomed) > 0 && run.heldBy(survivor) > 0 })
	doomed.Kill()
	run.passes(doomed, survivor)
}

func testHandOver(t *testing.T, c *cluster) {
	files := manyTargets(heldTargets, "uri: h1")
	leaving := c.startWorker(files)
	run := c.hold()
	leaving.Signal(syscall.SIGTERM)
	assert.Contains(t, succeed(t, leaving.Wait()).Stderr, "handing over")
	run.passes(leaving, c.startWorker(files))
}

func testNoWorker(t *testing.T, c *cluster) {
	starter := c.machine(nil, "RIVET_UI_URL=http://127.0.0.1:8080/").
		Start("starter", "command", "run", "hostname", "-t", "h2", "--run-id", "early", "--format", "json")
	starter.AwaitOutput("No worker is serving the queue " + c.queue())
	c.startWorker(labInventory())
	run := starter.Wait().Run().Expect("completed")
	assert.Equal(t, "h2\n", run.Item("h2").Value["stdout"])
	assert.Contains(t, run.Stderr, "http://127.0.0.1:8080/namespaces/fleet/workflows/early")
}

func testDifferentStoreOrKey(t *testing.T, c *cluster) {
	c.startWorker(labInventory())
	change := []string{"command", "run", "touch /root/mismatch", "-t", "h1"}

	ownStore := c.machine(nil, "RIVET_STORE_URL=").Run(change...).Expect("failed")
	assert.Contains(t, ownStore.Error.Error(), "RIVET_STORE_URL")

	otherKey := c.machine(nil, "RIVET_STORE_KEY="+rand.Text())
	assert.Contains(t, otherKey.Run(change...).Expect("failed").Error.Error(), "same RIVET_STORE_KEY")
	refused := otherKey.Start("worker").Wait()
	assert.Equal(t, 1, refused.Exit)
	assert.Contains(t, refused.Stderr, "same RIVET_STORE_KEY")
	logRecords(t, refused.Stderr)

	labtest.Run(t, "h1", "test ! -e /root/mismatch")
}

// activityQueues maps the activities of a workflow and its children to the queues they went to.
func (c *cluster) activityQueues(workflowID string, into map[string][]string) map[string][]string {
	events := c.temporal.GetWorkflowHistory(c.t.Context(), workflowID, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		require.NoError(c.t, err)
		switch attributes := event.GetAttributes().(type) {
		case *history.HistoryEvent_ActivityTaskScheduledEventAttributes:
			queue := attributes.ActivityTaskScheduledEventAttributes.GetTaskQueue().GetName()
			into[queue] = append(into[queue], attributes.ActivityTaskScheduledEventAttributes.GetActivityType().GetName())
		case *history.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes:
			c.activityQueues(attributes.ChildWorkflowExecutionStartedEventAttributes.GetWorkflowExecution().GetWorkflowId(), into)
		}
	}
	return into
}

// stepsAtHome returns the activities of a run that went to a machine's queue, of which there must be one.
func (c *cluster) stepsAtHome(run harness.Run) []string {
	queues := c.activityQueues(run.ID, map[string][]string{})
	delete(queues, c.queue())
	require.Len(c.t, queues, 1)
	var steps []string
	for queue, activities := range queues {
		assert.True(c.t, strings.HasPrefix(queue, c.queue()+"@"), queue)
		steps = activities
	}
	return steps
}

func testLocalWorkStaysOnOneMachine(t *testing.T, c *cluster) {
	const targets = 8
	files := manyTargets(targets, "config: {transport: local}")
	files["infra/main.tf"] = `
		variable "machine" {}
		resource "terraform_data" "mark" { input = var.machine }
		output "machine" { value = terraform_data.mark.output }`
	workers := map[string]*worker{}
	for _, name := range []string{"a", "b"} {
		workers[name] = c.startWorker(files, "TF_VAR_machine="+name)
	}
	caller := c.machine(nil)

	local := caller.Run("command", "run", "echo $TF_VAR_machine", "-t", "all").Expect("completed")
	for _, item := range local.Items {
		assert.Contains(t, []any{"a\n", "b\n"}, item.Value["stdout"])
		assert.Equal(t, local.Items[0].Value["stdout"], item.Value["stdout"])
	}
	assert.Len(t, c.stepsAtHome(local), targets)

	applied := caller.Run("terraform", "apply", "--dir", "infra", "--refresh-state", "--return-output").Expect("completed")
	assert.GreaterOrEqual(t, len(c.stepsAtHome(applied)), len([]string{"apply", "refresh", "output"}))
	output, _ := applied.Value["machine"].(map[string]any)
	require.Contains(t, workers, output["value"])
	for name, w := range workers {
		assert.Equal(t, name == output["value"], w.project.Read("infra/terraform.tfstate") != "", "the state on %s", name)
	}
}

type logRecord struct {
	Time, Level, Msg, Project, Run, Status string
}

func logRecords(t *testing.T, log string) (records []logRecord) {
	for line := range strings.Lines(log) {
		var record logRecord
		require.NoError(t, json.Unmarshal([]byte(line), &record), line)
		require.NotContains(t, []string{record.Time, record.Level, record.Msg}, "", line)
		records = append(records, record)
	}
	return records
}

func testMonitoring(t *testing.T, c *cluster) {
	postgres := pgtest.Start(t) // One of its own, to crash.
	store := "RIVET_STORE_URL=" + postgres.URL
	w := c.startWorker(labInventory(), store)
	run := c.machine(nil, store).Run("command", "run", `test "$(hostname)" = h1`, "-t", "all", "--catch-errors").Expect("partial")

	harness.Eventually(t, "the steps are counted", func() bool {
		_, page := w.get(t, "/metrics")
		counted := func(status string) bool {
			return slices.ContainsFunc(strings.Split(page, "\n"), func(line string) bool {
				return strings.HasPrefix(line, "rivet_steps_total{") && strings.HasSuffix(line, "} 1") &&
					strings.Contains(line, `step="command"`) && strings.Contains(line, `status="`+status+`"`)
			})
		}
		return counted("success") && counted("failure") && strings.Contains(page, "\ntemporal_request_total{")
	})

	health := func(status int, text string) func() bool {
		return func() bool {
			got, body := w.get(t, "/healthz")
			return got == status && strings.Contains(body, text)
		}
	}
	harness.Eventually(t, "it is healthy", health(http.StatusOK, "ok"))
	postgres.Crash()
	harness.Eventually(t, "it misses the store", health(http.StatusServiceUnavailable, "the store"))
	postgres.Resume()
	harness.Eventually(t, "it is healthy again", health(http.StatusOK, "ok"))

	w.Signal(syscall.SIGTERM)
	assert.True(t, slices.ContainsFunc(logRecords(t, succeed(t, w.Wait()).Stderr), func(record logRecord) bool {
		return record.Msg == "run finished" && record.Run == run.ID && record.Status == "partial" && record.Project == c.name
	}))
}
