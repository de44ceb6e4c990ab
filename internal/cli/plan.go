package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func planCommand(a *app) *cobra.Command {
	return noun("plan", "Run, list and start Bolt plans", planRunCommand(a), planShowCommand(a), planNewCommand(a))
}

func planRunCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var params paramFlags
	command := &cobra.Command{
		Use:   "run PLAN [NAME=VALUE...]",
		Short: "Run a plan",
		Example: "  starter plan run site::deploy version=1.4 -t web\n" +
			"  starter plan run site::deploy --params @release.json",
		Args:              takes("PLAN", "NAME=VALUE..."),
		ValidArgsFunction: completePlans(a, &flags.targetFlags),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			if flags.options.CatchErrors {
				return client.Order{}, fault.New(fault.Usage, "A plan decides for itself which errors to catch. Leave out --catch-errors.")
			}
			order, err := flags.draftPlan(ctx, a)
			if err != nil {
				return order, err
			}
			given, err := params.read(a, arguments[1:])
			if err != nil {
				return order, err
			}
			order.Request.Pairs, order.Request.PlanParams = given.pairs, given.text
			order.Subject = strings.TrimSpace(arguments[0] + " " + order.Subject)
			return withInput(order, workflows.RunPlanInput{Plan: arguments[0], Fleet: flags.fleet, Options: flags.options})
		}),
	}
	params.add(command.Flags())
	flags.add(a, command)
	flags.addCompiler(command.Flags())
	command.Flags().Lookup("catch-errors").Hidden = true
	return command
}

// draftPlan allows for a plan that is given no targets.
func (f *fleetFlags) draftPlan(ctx context.Context, a *app) (client.Order, error) {
	if !f.chooses() && len(f.exclude) == 0 {
		order, err := f.draftFor(ctx, a, wire.RunPlan, nil)
		order.Subject = ""
		return order, err
	}
	order, err := f.draft(ctx, a, wire.RunPlan)
	if len(f.fleet.Targets)+len(order.Request.Targets) == 0 && f.query == "" {
		f.fleet.Targets = workflows.List{""} // An empty list must not leave the plan to its default targets.
	}
	return order, err
}
