package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// reviewer is the state of asking about a plan.
type reviewer struct {
	// offered is the digest of the last plan that was shown or answered.
	offered string
	// typed is set while the question is open.
	typed <-chan typedLine
}

// settle marks the run's plan as needing no answer from here.
func (r *reviewer) settle(run record.Run) {
	if r.typed = nil; run.Review != nil {
		r.offered = run.Review.Plan.Digest
	}
}

func (a *app) showPlan(ctx context.Context, out io.Writer, run record.Run) error {
	records, err := a.store(ctx)
	if err != nil {
		return err
	}
	if run.Review.Preview != nil {
		shown, err := report.Load(ctx, records, run)
		if err != nil {
			return err
		}
		return showPreview(ctx, out, shown, viewFlags{})
	}
	plan, err := report.TerraformPlan(ctx, records, *run.Review)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(out, render.Indent(render.TerraformPlanText(plan), ""))
	return err
}

// showUnapproved prints the Terraform plan that a run waits on, or what an apply has only previewed.
func (a *app) showUnapproved(ctx context.Context, shown *report.Report, view viewFlags) error {
	if review := shown.Run.Review; review != nil && review.Preview == nil {
		return a.showPlan(ctx, a.out, shown.Run)
	}
	return showPreview(ctx, a.out, shown, view)
}

func showPreview(ctx context.Context, out io.Writer, shown *report.Report, view viewFlags) error {
	preview := shown.Preview()
	if preview == nil {
		return nil
	}
	err := render.Results(ctx, out, preview, render.RunOptions{Verbose: view.verbose})
	fmt.Fprintln(out)
	return err
}

// offerReview shows a new plan, and asks about it if there is someone to ask.
func (f *follower) offerReview(ctx context.Context) error {
	if f.run.Review == nil && f.review.typed != nil {
		f.review.typed = nil
		fmt.Fprintln(f.errOut) // It was answered elsewhere.
	}
	if f.run.Review == nil || f.run.Review.Plan.Digest == f.review.offered || f.cancelling {
		return nil
	}
	f.progress.Clear()
	if err := f.showPlan(ctx, f.errOut, f.run); err != nil {
		return err
	}
	f.review.settle(f.run)
	fmt.Fprintf(f.errOut, f.hint("Waiting for approval. From anywhere: `starter run approve %s`, `starter run reject %[1]s`, or the Web UI.\n"),
		render.Line(f.run.ID))
	if f.keyboard != nil {
		f.askAboutPlan()
	}
	return nil
}

func (f *follower) askAboutPlan() {
	question := "Apply this plan?"
	if f.run.Command == wire.TerraformDestroy {
		question = "Destroy these resources? It cannot be undone."
	} else if preview := f.run.Review.Preview; preview != nil {
		question = fmt.Sprintf("Apply %s?", preview)
	}
	fmt.Fprint(f.errOut, question, " [yes/no/later] ")
	f.review.typed = f.nextLine()
}

func (f *follower) takeAnswer(ctx context.Context, line typedLine) (*departure, error) {
	f.lineTaken()
	f.review.typed = nil
	answer := strings.ToLower(strings.TrimSpace(line.text))
	if line.err != nil {
		answer = "later" // Ctrl-D, or the terminal has gone.
	}
	if f.run.Review == nil {
		return nil, nil // It has just been answered elsewhere.
	}
	switch answer {
	case "later", "l":
		return &departure{served: true}, nil
	case "yes", "y":
		return nil, f.client.Answer(ctx, f.run, f.run.Review.Run, wire.SignalApprove, "")
	case "no", "n":
		return nil, f.client.Answer(ctx, f.run, f.run.Review.Run, wire.SignalReject, "")
	}
	f.askAboutPlan()
	return nil, nil
}
