package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

func runCommand(a *app) *cobra.Command {
	answer := func(signal string) func(context.Context, record.Run) error {
		return func(ctx context.Context, run record.Run) error { return a.client.Answer(ctx, run, signal) }
	}
	return noun("run", "List, follow and control runs",
		runListCommand(a), runShowCommand(a), runLogsCommand(a),
		steeringCommand(a, "attach", "Follow a run, and resume it if it has lost its worker", "", nil),
		steeringCommand(a, "cancel", "Stop a run, and wait until its processes have ended", wire.Cancelled,
			func(ctx context.Context, run record.Run) error { return a.client.Cancel(ctx, run) }),
		steeringCommand(a, "approve", "Apply the plan that a run waits on", "", answer(wire.SignalApprove)),
		steeringCommand(a, "reject", "Refuse the plan that a run waits on", wire.Cancelled, answer(wire.SignalReject)),
		runRetryCommand(a), runAbandonCommand(a), runServeCommand(a))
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

// steerable returns the run that can be steered for an ID: for a part of a provision, the whole.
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

// steeringCommand does something to a run, and then follows it. Ending as asked is a success.
func steeringCommand(a *app, verb, summary string, asked wire.RunStatus, act func(context.Context, record.Run) error) *cobra.Command {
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
			action = func(run record.Run) error { return act(ctx, run) }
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

func runRetryCommand(a *app) *cobra.Command {
	var flags runFlags
	var withUnknown bool
	command := onRun(a, "retry", "Take up a run's failed and skipped targets, each from its first unfinished step")
	command.Annotations = map[string]string{printsRun: "yes"}
	command.RunE = a.performing(&flags, func(ctx context.Context, arguments []string) (client.Order, error) {
		run, err := a.steerable(ctx, arguments[0])
		if err != nil {
			return client.Order{}, err
		}
		if problem := run.Ending.Error; problem != nil && problem.Kind == fault.OutcomeUnknown && !withUnknown {
			return client.Order{}, fault.New(fault.Usage, "%s Add --include-unknown to run it again.", problem.Msg)
		}
		retry, err := a.client.PlanRetry(ctx, run, withUnknown)
		if err != nil {
			return client.Order{}, err
		}
		if err := a.leaveOutUnknown(retry.Unknown, retry.Targets); err != nil {
			return client.Order{}, err
		}
		if retry.Targets == 0 && retry.Request.RetryOf == "" {
			return client.Order{}, fault.New(fault.Usage, "The run %s completed, so there is nothing to retry.", run.ID)
		}
		return retry.Order, rereadSource(&retry.Order)
	})
	command.Flags().BoolVar(&withUnknown, "include-unknown", false, "also take the targets whose outcome is unknown")
	flags.addID(command.Flags())
	flags.addStream(command.Flags())
	flags.addShowSensitive(command.Flags())
	return command
}

// rereadSource picks up a manifest or script that was mended before the retry.
func rereadSource(order *client.Order) error {
	if _, err := os.Stat(order.Request.ReadFrom); err != nil {
		return nil //nolint:nilerr // The copy in the store serves.
	}
	attach, fresh := attachManifest, *order
	if order.Command == wire.RunScript {
		attach = attachScript
	}
	err := attach(&fresh, order.Request.ReadFrom)
	order.Request.Code, order.Request.Script = fresh.Request.Code, fresh.Request.Script
	return err
}
