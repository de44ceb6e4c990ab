package cli

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// drafter turns a command's arguments into an order.
type drafter func(ctx context.Context, arguments []string) (client.Order, error)

// performing makes a command that starts the run which draft describes, and follows it.
func (a *app) performing(flags *runFlags, draft drafter) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		if a.scheduling != nil {
			return a.draftTick(command, arguments, flags, draft)
		}
		ctx := command.Context()
		if err := client.CheckID(flags.id); err != nil {
			return err
		}
		checkout := a.readCheckout(ctx)
		order, err := flags.complete(ctx, draft, arguments)
		if err != nil {
			return err
		}
		order.Arguments = recordedArguments(command, arguments)
		order.Request.Interactive = a.keyboard != nil

		c, err := a.connect(ctx)
		if err != nil {
			return err
		}
		order.Git = <-checkout
		run, err := c.Submit(ctx, flags.id, order)
		if err != nil {
			return err
		}
		return a.followAndShow(ctx, run, flags.viewFlags, nil)
	}
}

// complete drafts an order, and adds what the flags of every run say. Schedules share it.
func (f *runFlags) complete(ctx context.Context, draft drafter, arguments []string) (client.Order, error) {
	order, err := draft(ctx, arguments)
	order.Request.Reason, order.Request.Detached = f.reason, f.detach
	return order, err
}

// readCheckout asks git while the command gets ready.
func (a *app) readCheckout(ctx context.Context) <-chan *record.Checkout {
	found := make(chan *record.Checkout, 1)
	if at, err := a.project(); err == nil {
		go func() { found <- at.Checkout(ctx) }()
	} else {
		close(found) // The command meets the same error.
	}
	return found
}

// followAndShow follows a run, prints it, and ends with its exit status. If act is set, it is done
// before the run is given a worker.
func (a *app) followAndShow(ctx context.Context, run record.Run, view viewFlags, act func(record.Run) error) error {
	// Terraform's own stream is not for reading, and Bolt's setting never meant it.
	view.stream = view.stream || (a.site.Project.Output.Stream && run.Status.IsOpen() && !run.Command.IsTerraform() && run.Command != wire.Provision)
	run, left, err := a.follow(ctx, run, view, act)
	if err != nil {
		return err
	}
	shown, err := report.Load(ctx, a.client.Store, run)
	if err != nil {
		return err
	}
	if !run.Status.IsOpen() {
		if err := a.client.FetchDownloads(ctx, shown); err != nil {
			return err
		}
		a.saveRerun(ctx, shown, view)
		a.logEnd(ctx, shown)
	}
	// A worker that was just sent to the background may not hold its lock yet.
	if err := a.show(ctx, shown, view, left != nil && !left.served); err != nil {
		return err
	}
	if left != nil && left.status != 0 {
		return left.status
	}
	return exitFor(run.Status)
}

func (a *app) saveRerun(ctx context.Context, shown *report.Report, view viewFlags) {
	wanted := a.site.Project.SaveRerun
	if view.saveRerun != nil {
		wanted = *view.saveRerun
	}
	isPlan := shown.Run.Command == wire.RunPlan
	if shown.IsRefusedPlan() {
		return // A mistyped `--rerun failure` can be tried again.
	}
	if wanted && isPlan && (shown.Plan == nil || !shown.Plan.ListsResults) {
		_ = os.Remove(a.site.Project.RerunFile) // It would name an earlier run's targets, if it is there.
	} else if wanted && (isPlan || shown.Source.Resolved) && !shown.Source.Command.IsTerraform() {
		if err := client.SaveRerun(ctx, a.site.Project.RerunFile, shown); err != nil {
			a.warn(fmt.Sprintf("Could not save the targets for --rerun: %v", err))
		}
	}
}

func (a *app) show(ctx context.Context, shown *report.Report, view viewFlags, checkWorker bool) error {
	options := render.RunOptions{ShowSensitive: view.showSensitive, Streamed: view.stream, Verbose: view.verbose, Program: a.program}
	options.Warnings = a.warnings.list()
	if checkWorker {
		options.Resume = a.resumeCommand(shown.Run)
	}
	if a.asBolt && !view.detach {
		return a.showAsBolt(ctx, shown, view, options)
	}
	if a.wantsJSON() && view.boltJSON && !view.detach && !shown.Run.Status.IsOpen() {
		if problem := render.OwnError(shown); problem != nil && len(shown.Items) == 0 {
			a.reportError(problem, false)
			return nil
		}
		return a.showAsBolt(ctx, shown, view, options)
	}
	if a.wantsJSON() {
		return render.RunJSON(ctx, a.out, shown, options)
	}
	// Refused input is no result, and must show even when stdout goes to a file.
	switch {
	case shown.IsRefusedPlan():
		a.reportError(render.WithPlace(shown.Run.Ending.Error), true)
		return nil
	case shown.Run.Command != wire.RunPlan && shown.Run.Status == wire.Failed && len(shown.Items) == 0:
		a.reportError(shown.Run.Ending.Error, true)
		return nil
	}
	return render.RunHuman(ctx, a.out, shown, options)
}

// resumeCommand is empty unless the run has lost its worker.
func (a *app) resumeCommand(run record.Run) string {
	if client.HasLostWorker(a.site, run) {
		return a.hint("starter run attach " + run.ID)
	}
	return ""
}
