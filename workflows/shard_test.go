package workflows

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// watcher sees the steps and children that a run's workflows start. It makes each step last a second
// of the test's clock, which moves only once all are waiting, so what overlaps does not depend on luck.
type watcher struct {
	interceptor.WorkerInterceptorBase

	// holdShards ends each shard at once, to reach sizes that would take minutes.
	holdShards bool

	inFlight, peak int
	began, ended   time.Time
	shards         []wire.Span
}

type watchedWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase

	watcher *watcher
}

type watchedCalls struct {
	interceptor.WorkflowOutboundInterceptorBase

	watcher *watcher
}

func (w *watcher) watch(env *testsuite.TestWorkflowEnvironment) {
	env.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{w}, DeadlockDetectionTimeout: time.Minute})
}

func (w *watcher) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &watchedWorkflow{interceptor.WorkflowInboundInterceptorBase{Next: next}, w}
}

func (w *watchedWorkflow) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return w.Next.Init(&watchedCalls{interceptor.WorkflowOutboundInterceptorBase{Next: next}, w.watcher})
}

func (w *watchedWorkflow) ExecuteWorkflow(ctx workflow.Context, in *interceptor.ExecuteWorkflowInput) (any, error) {
	if part, isShard := in.Args[0].(shard); isShard {
		w.watcher.shards = append(w.watcher.shards, part.Span)
		if size := part.To - part.From; w.watcher.holdShards {
			return shardOutcome{Started: size, Tally: wire.Tally{Succeeded: size}}, nil
		}
	}
	return w.Next.ExecuteWorkflow(ctx, in)
}

func (c *watchedCalls) ExecuteActivity(ctx workflow.Context, name string, arguments ...any) workflow.Future {
	if _, isStep := arguments[0].(wire.Assignment); !isStep {
		return c.Next.ExecuteActivity(ctx, name, arguments...)
	}
	w := c.watcher
	if w.peak == 0 {
		w.began = workflow.Now(ctx)
	}
	w.inFlight++
	w.peak = max(w.peak, w.inFlight)
	future, settle := workflow.NewFuture(ctx)
	workflow.Go(ctx, func(ctx workflow.Context) {
		var report wire.Report
		err := c.Next.ExecuteActivity(ctx, name, arguments...).Get(ctx, &report)
		_ = workflow.Sleep(ctx, time.Second) // Nothing cancels it.
		w.inFlight--
		w.ended = workflow.Now(ctx)
		settle.Set(report, err)
	})
	return future
}

func TestShardsShareOneWindowAndTakeEachTargetOnce(t *testing.T) {
	const size = minShard + 53
	for _, window := range []int{1, 7, 40} {
		t.Run(fmt.Sprint(window), func(t *testing.T) {
			seen := &watcher{}
			fleet := &fakeFleet{size: size, pace: wire.Pace{Window: window}, prepare: seen.watch, fails: func(wire.Step, int) bool { return true }}
			result, _ := fleet.run(t, RunCommand, RunCommandInput{})
			taken := fleet.took(wire.StepCommand)
			assert.Len(t, taken, size)
			assert.Len(t, slices.Compact(taken), size)
			assert.Greater(t, len(seen.shards), 1)
			assert.Equal(t, window, seen.peak, "the window is filled, and no more")
			assert.Less(t, seen.ended.Sub(seen.began), 2*size*time.Second/time.Duration(window), "it stays at least half full")
			assert.Len(t, result.Failures, 10, "the summary stays small")
		})
	}
}

// eventsEach divides a real history's length among its events of one type.
func eventsEach(t *testing.T, saved string, kind enumspb.EventType) float64 {
	events, count := loadHistory(t, "testdata/histories/first/"+saved+".json.gz").GetEvents(), 0
	for _, event := range events {
		if event.GetEventType() == kind {
			count++
		}
	}
	require.Positive(t, count)
	return float64(len(events)) / float64(count)
}

func TestShardsKeepHistoriesSmall(t *testing.T) {
	const temporalWarnsAt = 10_240.0
	perTarget := eventsEach(t, "sharded.command-1-65", enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)
	perShard := eventsEach(t, "sharded", enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED)
	for _, size := range []int{minShard + 1, 10_000, 100_000} {
		for _, pace := range []wire.Pace{{Window: 100}, {Window: 100, Batch: 10}} {
			seen := &watcher{holdShards: true}
			fleet := &fakeFleet{size: size, pace: pace, prepare: seen.watch}
			_, err := fleet.run(t, Apply, ApplyInput{})
			require.NoError(t, err)
			require.Empty(t, fleet.taken, "the parent takes no step itself")

			covered := map[wire.Step]int{}
			for _, span := range seen.shards {
				covered[span.Step] += span.To - span.From
				require.Less(t, float64(span.To-span.From)*perTarget, temporalWarnsAt, "events of a shard, for %d targets", size)
			}
			assert.Equal(t, map[wire.Step]int{wire.StepInstall: size, wire.StepFacts: size, wire.StepCompile: size, wire.StepApply: size}, covered)
			assert.Less(t, float64(len(seen.shards))*perShard, temporalWarnsAt, "events of the parent, for %d targets", size)
		}
	}
}
