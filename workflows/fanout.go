package workflows

import (
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

const (
	// A target costs a history about 6 events a stage, and a shard costs its parent about 9.
	// These sizes keep both under 10,000 for 100,000 targets and 4 stages.
	minShard, maxShard = 250, 1000
	shardsPerStage     = 100
	// Shards run side by side in lanes, so that a slow target holds up only part of the window.
	maxLanes = 4
)

// fleetRun is a run on inventory targets.
type fleetRun struct {
	*run
	fleet wire.Fleet
}

func openFleet(ctx workflow.Context, spec wire.Spec, options Options) *fleetRun {
	r := &fleetRun{run: openRun(ctx, spec, options)}
	if r.stopped() {
		return r
	}
	if r.Fleet != nil {
		r.fleet = *r.Fleet
		return r
	}
	r.describe("Resolving the targets")
	var err error
	r.fleet, err = execute[wire.Fleet](r.ctx, call{activity: wire.ResolveTargets, summary: "resolve targets"}, r.Run)
	r.accept(err, r.fleet.Refusal)
	r.tally.Failed = r.fleet.Failed
	return r
}

// idle reports whether there is no more to do on any target.
func (r *fleetRun) idle() bool { return r.stopped() || r.tally.Failed >= r.fleet.Targets }

// read takes a step that changes nothing, and so has no canary or batches.
func (r *fleetRun) read(stage wire.Stage) {
	pace := r.fleet.Pace
	pace.Canary, pace.Batch = 0, 0
	r.fanOut(stage, pace)
}

// change takes a step that changes targets.
func (r *fleetRun) change(stage wire.Stage) { r.fanOut(stage, r.fleet.Pace) }

// fanOut takes one step on every target that is due for it.
func (r *fleetRun) fanOut(stage wire.Stage, pace wire.Pace) {
	if r.idle() {
		return
	}
	stage.Run = r.Run
	whole := shard{
		Span: wire.Span{Stage: stage, To: r.fleet.Positions}, Pace: pace,
		HomeQueue: r.fleet.HomeQueue, FailedBefore: r.tally.Failed, Heartbeat: r.Heartbeat,
	}
	report := func(progress wire.Tally) {
		all := r.tally
		all.Add(progress)
		r.describeWith(fmt.Sprintf("Step **%s** of %s: %s so far", stage.Step, wire.Plural(r.fleet.Targets, "target"),
			countsText(progress.Succeeded, progress.Failed, progress.Skipped)), all)
	}
	report(wire.Tally{})

	take := r.inShards
	if whole.To <= minShard {
		take = r.inline
	}
	outcome, err := take(whole, report)
	r.tally.Add(outcome.Tally)
	if r.accept(err, nil) && outcome.Halt != "" {
		r.halt(outcome.Halt, pace.Budget)
	}
}

func (r *fleetRun) inline(whole shard, report func(wire.Tally)) (shardOutcome, error) {
	return whole.take(r.ctx, r.cancelled, report)
}

// inShards splits a big stage among child workflows. They share the window between them.
func (r *fleetRun) inShards(whole shard, report func(wire.Tally)) (total shardOutcome, err error) {
	lanes := min(maxLanes, whole.Pace.Window)
	if pace := whole.Pace; pace.Canary > 0 || pace.Batch > 0 || pace.Budget != nil {
		lanes = 1 // Each shard must know how all the earlier ones went.
	}
	size := shardSize(whole.To, lanes)
	next := 0
	done := workflow.NewWaitGroup(r.ctx)
	for lane := range lanes {
		done.Go(r.ctx, func(ctx workflow.Context) {
			for next < whole.To && !r.cancelled() && total.Halt == "" && err == nil {
				part := whole
				part.From, part.To = next, min(next+size, whole.To)
				part.Pace.Window = (whole.Pace.Window + lane) / lanes
				part.StartedBefore, part.FailedBefore = total.Started, whole.FailedBefore+total.Tally.Failed
				next = part.To

				var outcome shardOutcome
				if failed := r.startShard(part).Get(ctx, &outcome); failed != nil && !r.cancelled() {
					err = failed
				}
				total.add(outcome)
				report(total.Tally)
			}
		})
	}
	done.Wait(r.ctx)
	return total, err
}

// shardSize makes the number of shards a multiple of the lanes, so that none runs alone at the end.
func shardSize(positions, lanes int) int {
	divideUp := func(a, b int) int { return (a + b - 1) / b }
	size := min(max(divideUp(positions, shardsPerStage), minShard), maxShard)
	return divideUp(positions, divideUp(positions, size*lanes)*lanes)
}

func (r *fleetRun) startShard(part shard) workflow.Future {
	return workflow.ExecuteChildWorkflow(r.childContext(
		fmt.Sprintf("%s-%d-%d", part.Step, part.From+1, part.To),
		fmt.Sprintf("%s on targets %d to %d", part.Step, part.From+1, part.To),
	), shardWorkflow, part)
}

// childContext passes a cancel on to the child, and then waits for it to wind down.
func (r *run) childContext(name, summary string) workflow.Context {
	return workflow.WithChildOptions(r.cancellable, workflow.ChildWorkflowOptions{
		WorkflowID:            r.Run + "." + name,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		StaticSummary:         summary,
		WaitForCancellation:   true,
		WorkflowTaskTimeout:   heartbeatTimeout,
	})
}

// tarball builds the modules' content for a step, once for the whole run.
func (r *fleetRun) tarball(step wire.Step) string {
	if r.idle() {
		return ""
	}
	built, err := execute[wire.Tarball](r.ctx, call{activity: wire.BuildTarball, summary: "build tarball for " + string(step)},
		wire.TarballRequest{Run: r.Run, Step: step})
	r.accept(err, built.Refusal)
	return built.Digest
}

// deadlineIn returns the zero time for no limit.
func (r *run) deadlineIn(limit time.Duration) time.Time {
	if limit == 0 {
		return time.Time{}
	}
	return workflow.Now(r.ctx).Add(limit)
}

// refuse stops the run for an input that makes no sense.
func (r *run) refuse(reason string) {
	r.stop(wire.Failed, &wire.Brief{Kind: fault.Usage, Reason: reason})
}
