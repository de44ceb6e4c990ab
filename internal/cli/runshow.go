package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
)

func runShowCommand(a *app) *cobra.Command {
	var view viewFlags
	var only targetFlags
	command := onRun(a, "show", "Print a run as it stands")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx := command.Context()
		run, err := a.findRun(ctx, arguments[0])
		if err != nil {
			return err
		}
		// With no worker, nothing else would notice a store that has been restored.
		if a.client != nil && a.resumeCommand(run) != "" {
			if _, err := a.client.Reconcile(ctx, run); err != nil {
				a.warn(fmt.Sprintf("Could not check the store against Temporal: %v", err))
			}
		}
		shown, err := report.Load(ctx, a.records, run)
		if err == nil && len(only.targets) > 0 {
			err = a.narrow(ctx, shown, &only)
		}
		if err != nil {
			return err
		}
		if !a.wantsJSON() {
			render.Origin(a.out, shown)
			render.Calls(a.out, shown)
			render.Questions(a.out, shown)
			if err := a.showUnapproved(ctx, shown, view); err != nil {
				return err
			}
		}
		if err := a.show(ctx, shown, view, true); err != nil {
			return err
		}
		return exitFor(run.Status)
	}
	only.addStored(a, command, "show only the part of these")
	view.addShowSensitive(command.Flags())
	view.addVerbose(command.Flags())
	return command
}

func (a *app) narrow(ctx context.Context, shown *report.Report, only *targetFlags) error {
	hosts := shown.Hosts()
	names, err := only.amongStored(ctx, a, hosts, "The run has no target named")
	switch {
	case err != nil:
		return err
	case len(hosts) == 0:
		return fault.New(fault.Usage, "The run %s has no targets. See it without --targets.", shown.Run.ID)
	case len(names) == 0:
		return fault.New(fault.Usage, "None of those is a target of the run %s, which has %s.", shown.Run.ID, render.Names(hosts))
	}
	return shown.Narrow(ctx, a.records, names)
}
