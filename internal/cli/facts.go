package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func factsCommand(a *app) *cobra.Command {
	return noun("facts", "Gather facts, and ask about the stored ones",
		factsRefreshCommand(a), factsShowCommand(a), factsDiffCommand(a), factsQueryCommand(a), factsForgetCommand(a))
}

// refreshFlags belong to `facts refresh` and to its schedules.
type refreshFlags struct {
	fleetFlags
	input workflows.FactRefreshInput
}

func (f *refreshFlags) addOwn(command *cobra.Command) {
	command.Flags().BoolVar(&f.input.Install, "install", false, "first install the agent where it is missing")
	durationVar(command.Flags(), &f.input.MaxAge, "max-age", "skip the targets whose facts are younger than this")
}

func (f *refreshFlags) order(ctx context.Context, a *app) (client.Order, error) {
	if a.scheduling != nil {
		f.fitBetweenTicks(a.scheduling.timing, a.settings.ScheduleFloor)
	}
	order, err := f.draft(ctx, a, wire.FactRefresh)
	if err != nil {
		return order, err
	}
	f.runAsCallOption()
	f.input.Fleet, f.input.Options = f.fleet, f.options
	return withInput(order, f.input)
}

func factsRefreshCommand(a *app) *cobra.Command {
	var flags refreshFlags
	command := &cobra.Command{
		Use: "refresh --targets TARGETS", Short: "Gather and store facts. A target that fails keeps its last good ones",
		Example: "  starter facts refresh -t all\n  starter facts refresh -t all --max-age 1h", Args: takes(),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, _ []string) (client.Order, error) { return flags.order(ctx, a) }),
	}
	flags.addOwn(command)
	flags.add(a, command)
	return command
}
