package cli

import (
	"context"
	"io"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// narrate sends a plan's story to stdout, as Bolt does, unless that is for JSON or for a run's ID.
func (f *follower) narrate(ctx context.Context) {
	if f.run.Command != wire.RunPlan {
		return
	}
	if !f.wantsJSON() && !f.view.detach {
		f.progress.Story = pipeWatcher{f.out, &f.unread}
	}
	if f.view.verbose {
		f.progress.Results = func(out io.Writer, call string) {
			if err := f.writeResults(ctx, out, call); err != nil && !f.unread.Load() {
				f.warn("Could not show the results of " + call + ": " + err.Error())
			}
		}
	}
}

func (f *follower) writeResults(ctx context.Context, out io.Writer, call string) error {
	shown, err := f.reportOf(ctx, call)
	if err != nil {
		return err
	}
	if f.asBolt {
		return f.boltText().Results(ctx, shown)
	}
	return render.Results(ctx, out, shown, render.RunOptions{Streamed: f.view.stream, Verbose: shown.Run.Command == wire.Apply})
}

func (f *follower) reportOf(ctx context.Context, id string) (*report.Report, error) {
	run, err := f.client.Store.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return report.Load(ctx, f.client.Store, run)
}

// planIsUnderWay reports whether the plan was loaded, took its parameters, and has not ended.
func (f *follower) planIsUnderWay(ctx context.Context) bool {
	if f.run.Command != wire.RunPlan {
		return false
	}
	// A refusal is committed with the first row, so it is read second. The next poll asks again.
	if rows, _ := f.client.Store.PlanLogRows(ctx, f.run.ID); rows == 0 {
		return false
	}
	outcome, err := f.client.Store.PlanOutcome(ctx, f.run.ID)
	return err == nil && outcome == nil
}

// announcePlan says once that the outermost plan starts. It is the run itself, and so has no events.
func (f *follower) announcePlan(ctx context.Context) {
	if f.run.Command != wire.RunPlan || f.planTitle != "" {
		return
	}
	if spec, err := f.client.Store.Spec(ctx, f.run.ID); err == nil {
		f.planTitle = "plan " + spec.Object
		f.tell(record.Event{Kind: record.EventBegan, At: f.run.CreatedAt, Group: true, Text: f.planTitle})
	}
}

// concludePlan says nothing of a plan that was refused or cancelled.
func (f *follower) concludePlan(ctx context.Context) {
	if f.run.Command != wire.RunPlan || f.run.Status == wire.Cancelled {
		return
	}
	if outcome, _ := f.client.Store.PlanOutcome(ctx, f.run.ID); !outcome.MayBeRefusal() {
		f.announcePlan(ctx)
	}
	if f.planTitle != "" {
		f.tell(record.Event{Kind: record.EventEnded, Group: true, Text: f.planTitle, Took: f.run.FinishedAt.Sub(f.run.CreatedAt)})
	}
}
