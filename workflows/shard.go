package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

const shardWorkflow = "RivetShard"

// shard is one step on a span of a run's targets.
type shard struct {
	wire.Span
	Pace      wire.Pace `json:"pace"`
	HomeQueue string    `json:"home_queue"`
	// StartedBefore places the shard among the canaries and batches of its stage.
	StartedBefore int           `json:"started_before,omitempty"`
	FailedBefore  int           `json:"failed_before,omitempty"`
	Heartbeat     time.Duration `json:"heartbeat,omitempty"`
}

type shardOutcome struct {
	Tally   wire.Tally `json:"tally"`
	Started int        `json:"started"`
	// Halt says why the run must not go on, if it must not.
	Halt fault.Kind `json:"halt,omitempty"`
}

func (o *shardOutcome) add(other shardOutcome) {
	o.Tally.Add(other.Tally)
	o.Started += other.Started
	if other.Halt != "" {
		o.Halt = other.Halt
	}
}

// runShard completes even when it is cancelled, so that its parent learns how far it got.
func runShard(ctx workflow.Context, s shard) (shardOutcome, error) {
	steady, _ := workflow.NewDisconnectedContext(ctx)
	return s.take(withHeartbeat(steady, s.Heartbeat), func() bool { return ctx.Err() != nil }, func(progress wire.Tally) {
		describe(ctx, fmt.Sprintf("Step **%s**: %s", s.Step, countsText(progress.Succeeded, progress.Failed, progress.Skipped)), progress)
	})
}

// take slides a window of activities over the shard's targets.
func (s shard) take(ctx workflow.Context, cancelled func() bool, report func(wire.Tally)) (shardOutcome, error) {
	members, err := bookkeep[[]wire.Member](ctx, wire.ListTargets, s.Span)
	if err != nil {
		return shardOutcome{}, err
	}
	w := &window{shard: s, ctx: ctx, ends: workflow.NewSelector(ctx), report: report}
	w.checkBudget()
	for _, member := range members {
		room := s.Pace.Window
		if s.startsWave(s.StartedBefore + w.outcome.Started) {
			room = 1
		}
		w.waitUntilFewerThan(room)
		if cancelled() || w.outcome.Halt != "" {
			break
		}
		w.start(member)
	}
	w.waitUntilFewerThan(1)
	return w.outcome, nil
}

// startsWave reports whether the nth target of the stage must wait for all those before it.
func (s shard) startsWave(nth int) bool {
	afterCanaries := nth - s.Pace.Canary
	return afterCanaries == 0 || (afterCanaries > 0 && s.Pace.Batch > 0 && afterCanaries%s.Pace.Batch == 0)
}

type window struct {
	shard
	ctx      workflow.Context
	ends     workflow.Selector
	report   func(wire.Tally)
	inFlight int
	outcome  shardOutcome
}

func (w *window) waitUntilFewerThan(count int) {
	// Taking every result that is ready lets a failure halt the run before the next start.
	for w.inFlight >= count || w.ends.HasPending() {
		w.ends.Select(w.ctx)
	}
}

func (w *window) start(member wire.Member) {
	assignment := wire.Assignment{Stage: w.Stage, Member: member}
	step := call{activity: w.Step.TargetActivity(), summary: string(w.Step) + " " + member.Name}
	if member.AtHome {
		step.queue = w.HomeQueue
	}
	isCanary := w.StartedBefore+w.outcome.Started < w.Pace.Canary
	w.inFlight++
	w.outcome.Started++

	w.ends.AddFuture(start(w.ctx, step, assignment), func(ended workflow.Future) {
		report := w.reportOf(ended, assignment)
		w.inFlight--
		w.outcome.Tally.Count(member.Name, report)
		if isCanary && report.Status == wire.Failure {
			w.outcome.Halt = kindCanary
		}
		w.checkBudget()
		w.report(w.outcome.Tally)
	})
}

// reportOf makes a broken activity the failure of its target alone.
func (w *window) reportOf(ended workflow.Future, assignment wire.Assignment) wire.Report {
	var report wire.Report
	err := ended.Get(w.ctx, &report)
	if err == nil {
		return report
	}
	brief := brokenActivity(err)
	if report, err = bookkeep[wire.Report](w.ctx, wire.RecordFailure, wire.Mishap{Assignment: assignment, Message: brief.Reason}); err != nil {
		return wire.Report{Status: wire.Failure, Error: brief}
	}
	return report
}

func (w *window) checkBudget() {
	if budget := w.Pace.Budget; budget != nil && w.outcome.Halt == "" && w.FailedBefore+w.outcome.Tally.Failed > *budget {
		w.outcome.Halt = kindBudget
	}
}
