package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func lookupCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var forPlans bool
	onTargets := a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
		asked, err := lookupIn(arguments)
		if err != nil {
			return client.Order{}, err
		}
		order, err := flags.draft(ctx, a, wire.Lookup)
		if err != nil {
			return order, err
		}
		order.Request.Vars, order.Subject = asked.Vars, asked.Key+" "+order.Subject
		return withInput(order, workflows.LookupInput{Key: asked.Key, Fleet: flags.fleet, Options: flags.options})
	})
	command := &cobra.Command{
		Use:   "lookup KEY [NAME=VALUE...] (--targets TARGETS | --plan-hierarchy)",
		Short: "Look up a key in Hiera, for targets or for plans",
		Example: "  starter lookup ntp::servers -t web\n" +
			"  starter lookup deploy_token stage=prod --plan-hierarchy",
		Args: takes("KEY", "NAME=VALUE..."),
		RunE: func(command *cobra.Command, arguments []string) error {
			if forPlans {
				return a.lookUpForPlans(command.Context(), &flags.targetFlags, arguments)
			}
			return onTargets(command, arguments)
		},
	}
	command.Flags().BoolVar(&forPlans, "plan-hierarchy", false, "look in plan_hierarchy, as a plan does, and reach no target")
	flags.add(a, command)
	flags.addCompiler(command.Flags())
	flags.boltJSON = true
	delete(command.Annotations, printsRun)
	return command
}

func lookupIn(arguments []string) (puppet.Lookup, error) {
	asked := puppet.Lookup{Key: arguments[0], Vars: data.Map{}}
	given, err := pairs("Variable", arguments[1:])
	for name, value := range given {
		asked.Vars[name] = value
	}
	return asked, err
}

func (a *app) lookUpForPlans(ctx context.Context, flags *targetFlags, arguments []string) error {
	if flags.chooses() {
		return fault.New(fault.Usage, "Give targets or --plan-hierarchy, not both.")
	}
	asked, err := lookupIn(arguments)
	if err != nil {
		return err
	}
	content, err := flags.readContent(ctx, a)
	if err != nil {
		return err
	}
	found, err := plan.LookUp(ctx, a.site, content, asked)
	for _, log := range found.Logs {
		if log.Level == puppet.LevelWarning {
			a.warn(log.Message)
		}
	}
	if err != nil {
		return err
	}
	if text := new(string); json.Unmarshal(found.Value, &text) == nil && text != nil {
		return a.printValue(*text)
	}
	return a.printValue(found.Value) // As JSON, a map keeps its order.
}
