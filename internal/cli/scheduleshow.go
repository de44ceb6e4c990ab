package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
)

func scheduleListCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the schedules", Example: "  starter schedule list", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			all, err := a.schedules(ctx)
			if err != nil {
				return err
			}
			listed, err := all.List(ctx)
			if err != nil {
				return err
			}
			a.warnIfNoWorker(ctx)
			if a.wantsJSON() {
				return render.JSON(a.out, map[string][]schedule.Description{"schedules": listed})
			}
			if len(listed) == 0 {
				fmt.Fprintln(a.out, "There are no schedules. Make one with `starter schedule create`.")
				return nil
			}
			table := render.NewTable(a.out, "NAME", "ACTION", "WHEN", "NEXT", "LAST RUN")
			for _, described := range listed {
				next, last := "paused", "none"
				if len(described.NextTimes) > 0 {
					next = render.Time(described.NextTimes[0])
				}
				if len(described.Runs) > 0 {
					last = fmt.Sprintf("%s, %s ago", described.Runs[0].Status, render.Duration(time.Since(described.Runs[0].StartedAt)))
				}
				const maxAction = 80
				table.Row(described.Name, wire.Shorten(described.Action, maxAction), described.String(), next, last)
			}
			return table.Flush()
		},
	}
}

func scheduleShowCommand(a *app) *cobra.Command {
	return onSchedule(a, "show", "Show a schedule's next times, last outcomes and skips", func(ctx context.Context, all schedule.Schedules, name string) error {
		described, err := all.Describe(ctx, name)
		if err != nil {
			return err
		}
		a.warnIfNoWorker(ctx)
		if a.wantsJSON() {
			return render.JSON(a.out, described)
		}
		return a.printSchedule(described)
	})
}

func (a *app) printSchedule(described schedule.Description) error {
	fmt.Fprintf(a.out, "%s: %s, %s\n", render.Line(described.Name), render.Line(described.Action), render.Line(described.String()))
	if described.Paused {
		fmt.Fprintln(a.out, "Paused.")
	}
	for _, next := range described.NextTimes {
		fmt.Fprintln(a.out, "Next:", render.Time(next))
	}
	for _, running := range described.Running {
		fmt.Fprintln(a.out, "In progress:", render.Line(running))
	}
	fmt.Fprintf(a.out, "Ticks skipped because a run was still going: %d. Missed in outages: %d.\n\n", described.Skipped, described.Missed)
	if len(described.Runs) == 0 {
		fmt.Fprintln(a.out, "It has not run yet.")
		return nil
	}
	table := render.NewTable(a.out, "RUN", "STATUS", "STARTED", "RESULT")
	for _, run := range described.Runs {
		result := fmt.Sprintf("%d succeeded, %d failed, %d skipped", run.Succeeded, run.Failed, run.Skipped)
		if run.Error != nil && run.Error.Kind != fault.RunFailure {
			const maxMessage = 100
			result = wire.Shorten(run.Error.Msg, maxMessage)
		}
		table.Row(run.ID, string(run.Status), render.Time(run.StartedAt), result)
	}
	return table.Flush()
}
