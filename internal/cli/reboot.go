package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func rebootCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var input workflows.RebootInput
	command := &cobra.Command{
		Use:     "reboot --targets TARGETS",
		Short:   "Restart hosts, and wait until each is back",
		Example: "  starter reboot -t web --batch-size 1 --run-as root\n  starter reboot -t db1 --message 'New kernel' --timeout 30m",
		Args:    cobra.NoArgs,
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, _ []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.Reboot)
			if err != nil {
				return order, err
			}
			input.Fleet, input.Options = flags.fleet, flags.options
			return withInput(order, input)
		}),
	}
	command.Flags().StringVar(&input.Message, "message", "", "show this `text` to those who are logged in")
	durationVar(command.Flags(), &input.Delay, "delay", "wait this long on each host before it goes down")
	flags.add(a, command)
	command.Flags().Lookup("timeout").Usage = "how long a host has to come back (default 10m)"
	return command
}
