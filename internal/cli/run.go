package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

func runCommand(a *app) *cobra.Command {
	return noun("run", "List, follow and control runs",
		runListCommand(a), runShowCommand(a), runLogsCommand(a),
		steeringCommand(a, "attach", "Follow a run, and resume it if it has lost its worker", "", nil),
		steeringCommand(a, "cancel", "Stop a run, and wait until its processes have ended", wire.Cancelled,
			func(ctx context.Context, run record.Run, _ []string) error { return a.client.Cancel(ctx, run) }),
		reviewCommand(a, wire.SignalApprove, "Apply the changes that a run waits on", ""),
		reviewCommand(a, wire.SignalReject, "Refuse the changes that a run waits on", wire.Cancelled),
		runAnswerCommand(a), runRetryCommand(a), runAbandonCommand(a), runServeCommand(a))
}

// reviewCommand is named after the signal that it sends.
func reviewCommand(a *app, signal, summary string, asked wire.RunStatus) *cobra.Command {
	var comment string
	command := steeringCommand(a, signal, summary, asked, func(ctx context.Context, run record.Run, arguments []string) error {
		return a.client.Answer(ctx, run, arguments[0], signal, comment)
	})
	remarkVar(command.Flags(), &comment, "comment", "`text` to record with your answer")
	return command
}

// onRun makes a command that takes one run's ID.
func onRun(a *app, verb, summary string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " RUN_ID", Short: summary, Example: "  starter run " + verb + " apply-20270105-093000-k3f7q",
		Args: takes("RUN_ID"), ValidArgsFunction: completeRuns(a),
	}
}

// findRun returns a run. It needs Temporal only if the run is open, to see whether it still is.
func (a *app) findRun(ctx context.Context, id string) (record.Run, error) {
	records, err := a.store(ctx)
	if err != nil {
		return record.Run{}, err
	}
	run, err := client.Find(ctx, a.site, records, id)
	if err != nil {
		return run, err
	}
	return a.refreshed(ctx, run), nil
}

func (a *app) refreshed(ctx context.Context, run record.Run) record.Run {
	if !run.Status.IsOpen() {
		return run
	}
	current := run
	c, err := a.connect(ctx)
	if err == nil {
		current, err = c.Refresh(ctx, run)
	}
	if err != nil {
		a.warn(fmt.Sprintf("Open runs are shown as the store last saw them. %v", err))
		return run
	}
	return current
}

// steerable returns the run that can be steered for an ID: for a part, its root.
func (a *app) steerable(ctx context.Context, id string) (record.Run, error) {
	run, err := a.rootOf(ctx, id)
	if err != nil {
		return run, err
	}
	return a.client.Refresh(ctx, run)
}

func (a *app) rootOf(ctx context.Context, id string) (record.Run, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return record.Run{}, err
	}
	run, err := client.Find(ctx, a.site, c.Store, id)
	if fault.Is(err, client.KindUnknownRun) {
		if _, absent := c.Engine.Describe(ctx, engine.Ref{WorkflowID: id}); absent == nil {
			return run, fault.New(client.KindUnknownRun, "Temporal has a workflow %q, but the store at %s has no such run of %s. "+
				"It was pruned, belongs to another project or store, or came after a backup that has been restored.", id, c.Store.Location, a.site.Name)
		}
	}
	if err == nil && run.Root != run.ID {
		return client.Find(ctx, a.site, c.Store, run.Root)
	}
	return run, err
}

func runAbandonCommand(a *app) *cobra.Command {
	command := onRun(a, "abandon", "Close the record of a run whose Temporal is gone for good. It stops nothing")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx := command.Context()
		run, err := a.rootOf(ctx, arguments[0])
		if err == nil {
			run, err = a.client.Abandon(ctx, run)
		}
		if err != nil {
			return err
		}
		shown, err := report.Load(ctx, a.client.Store, run)
		if err != nil {
			return err
		}
		return a.show(ctx, shown, viewFlags{}, false)
	}
	return command
}

// steering is done to the root of the run that its first argument names.
type steering func(ctx context.Context, root record.Run, arguments []string) error

// steeringCommand does something to a run, and then follows it. Ending as asked is a success.
func steeringCommand(a *app, verb, summary string, asked wire.RunStatus, act steering) *cobra.Command {
	var view viewFlags
	command := onRun(a, verb, summary)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx := command.Context()
		run, err := a.steerable(ctx, arguments[0])
		if err != nil {
			return err
		}
		var action func(record.Run) error
		if act != nil {
			if !run.Status.IsOpen() && run.Status != asked {
				return fault.New(fault.Usage, "The run %s has already ended as %s, so there is nothing to %s.", run.ID, run.Status, verb)
			}
			action = func(run record.Run) error { return act(ctx, run, arguments) }
		}
		err = a.followAndShow(ctx, run, view, action)
		if asked != "" && errors.Is(err, exitFor(asked)) {
			return nil
		}
		return err
	}
	view.addDetach(command.Flags())
	view.addStream(command.Flags())
	view.addShowSensitive(command.Flags())
	return command
}
