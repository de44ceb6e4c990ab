package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

const (
	// heartbeatTimeout is how soon a dead worker's activities go to another.
	heartbeatTimeout = 10 * time.Second
	// unbounded stands in for no limit: activities enforce their own, where they can stop the work.
	unbounded = 365 * 24 * time.Hour
)

type heartbeatKey struct{}

// withHeartbeat replaces the usual timeout, unless it is given zero.
func withHeartbeat(ctx workflow.Context, timeout time.Duration) workflow.Context {
	return workflow.WithValue(ctx, heartbeatKey{}, timeout)
}

func heartbeatOf(ctx workflow.Context) time.Duration {
	timeout, _ := ctx.Value(heartbeatKey{}).(time.Duration)
	return cmp.Or(timeout, heartbeatTimeout)
}

// untilDone retries without limit. Activities mark every error as final but a lost worker or an
// unreachable store, and the journal makes the repeat safe.
func untilDone() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: time.Second, BackoffCoefficient: 1.5, MaximumInterval: 5 * time.Second,
		NonRetryableErrorTypes: []string{"PanicError"},
	}
}

// call is one activity, labelled for the Web UI. An empty queue means the workflow's own.
type call struct {
	activity wire.Activity
	summary  string
	queue    string
	// patience, if set, bounds the wait for a worker of that queue.
	patience time.Duration
}

func summaryOf(text string) string {
	const maxSummary = 90 // Temporal allows 400 bytes, and escaping grows the text.
	return plain(wire.Shorten(text, maxSummary))
}

func start[In any](ctx workflow.Context, c call, input In) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue:              c.queue,
		Summary:                summaryOf(c.summary),
		ScheduleToStartTimeout: c.patience,
		StartToCloseTimeout:    unbounded,
		HeartbeatTimeout:       heartbeatOf(ctx),
		RetryPolicy:            untilDone(),
	}), string(c.activity), input)
}

func execute[Out, In any](ctx workflow.Context, c call, input In) (Out, error) {
	var output Out
	err := start(ctx, c, input).Get(ctx, &output)
	return output, err
}

// bookkeep runs a short, repeatable store operation as a local activity, which costs no round
// trip through Temporal.
func bookkeep[Out, In any](ctx workflow.Context, activity wire.Activity, input In) (Out, error) {
	var output Out
	err := workflow.ExecuteLocalActivity(workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		StartToCloseTimeout: time.Minute,
		// Left out, it would equal the other, and a longer outage of the store would fail the run.
		ScheduleToCloseTimeout: unbounded,
		RetryPolicy:            untilDone(),
	}), string(activity), input).Get(ctx, &output)
	return output, err
}

// nothing is the output of an activity that has none.
type nothing struct{}
