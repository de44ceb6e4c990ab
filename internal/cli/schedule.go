package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func scheduleCommand(a *app) *cobra.Command {
	return noun("schedule", "Refresh facts, or check for drift, on a timetable",
		scheduleCreateCommand(a), scheduleListCommand(a), scheduleShowCommand(a),
		scheduleVerb(a, "pause", "paused", "Stop a schedule's ticks", schedule.Schedules.Pause),
		scheduleVerb(a, "resume", "resumed", "Let a paused schedule tick again", schedule.Schedules.Resume),
		scheduleVerb(a, "trigger", "triggered", "Tick now, unless the last run is still going", schedule.Schedules.Trigger),
		scheduleVerb(a, "delete", "deleted", "Remove a schedule", schedule.Schedules.Delete))
}

func (a *app) schedules(ctx context.Context) (schedule.Schedules, error) {
	c, err := a.connect(ctx)
	return schedule.Schedules{Client: c}, err
}

func (a *app) workerCommand() string {
	command := shellquote.Join("worker", "--project", a.site.Project.Dir)
	if a.engine.Address != "" {
		command += " " + shellquote.Join("--address", a.engine.Address)
	}
	return command
}

func (a *app) warnIfNoWorker(ctx context.Context) {
	if !a.client.HasWorker(ctx) {
		a.warn(fmt.Sprintf("No worker is serving the queue %s, so no schedule will run. Start one with: %s",
			workflows.TaskQueue(a.site.Name), a.workerCommand()))
	}
}

func (a *app) sayOfSchedule(name, result string) error {
	if a.wantsJSON() {
		return render.JSON(a.out, map[string]string{"name": name, "result": result})
	}
	fmt.Fprintf(a.out, "Schedule %s: %s.\n", render.Line(name), result)
	return nil
}

func onSchedule(a *app, verb, summary string, do func(ctx context.Context, all schedule.Schedules, name string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: summary, Example: "  starter schedule " + verb + " hourly", Args: takes("NAME"),
		RunE: func(command *cobra.Command, arguments []string) error {
			all, err := a.schedules(command.Context())
			if err != nil {
				return err
			}
			return do(command.Context(), all, arguments[0])
		},
	}
}

func scheduleVerb(a *app, verb, result, summary string, do func(schedule.Schedules, context.Context, string) error) *cobra.Command {
	return onSchedule(a, verb, summary, func(ctx context.Context, all schedule.Schedules, name string) error {
		if err := do(all, ctx, name); err != nil {
			return err
		}
		if verb == "trigger" || verb == "resume" {
			a.warnIfNoWorker(ctx)
		}
		return a.sayOfSchedule(name, result)
	})
}

type scheduleFlags struct {
	refreshFlags
	terraform terraformFlags
	timing    schedule.Timing
	plan      bool
	replace   bool
}

func scheduleCreateCommand(a *app) *cobra.Command {
	var flags scheduleFlags
	command := &cobra.Command{
		Use:   "create NAME (--targets TARGETS | --terraform-plan --dir DIRECTORY) (--every TIME | --cron SPEC)",
		Short: "Make a schedule. A `worker` must be running to serve it",
		Example: "  starter schedule create hourly -t all --every 1h --jitter 5m\n" +
			"  starter schedule create drift --terraform-plan --dir tf --cron '0 6 * * 1-5' --time-zone Europe/Paris",
		Args: takes("NAME"),
		RunE: func(command *cobra.Command, arguments []string) error {
			ctx, name := command.Context(), arguments[0]
			if err := cmp.Or(schedule.CheckName(name), flags.timing.Check()); err != nil {
				return err
			}
			order, err := flags.scheduledOrder(ctx, a)
			if err != nil {
				return err
			}
			all, err := a.schedules(ctx)
			if err != nil {
				return err
			}
			outcome, err := all.Create(ctx, name, flags.timing, order, flags.replace)
			if err != nil {
				return err
			}
			if flags.timing.Cron == "" && cmp.Or(flags.timing.TimeZone, "UTC") != "UTC" {
				a.warn("--time-zone does not move the ticks of --every, which follow UTC. For a local time of day, use --cron.")
			}
			a.warnIfNoWorker(ctx)
			if err := a.sayOfSchedule(name, string(outcome)); err != nil || a.wantsJSON() {
				return err
			}
			return a.sayNextTick(ctx, all, name)
		},
	}
	own := command.Flags()
	own.SortFlags = false
	durationVar(own, &flags.timing.Every, "every", "the time between ticks")
	own.StringVar(&flags.timing.Cron, "cron", "", "when to tick: minute, hour, day, month and weekday")
	own.StringVar(&flags.timing.TimeZone, "time-zone", "", "the `zone` for --cron, such as Europe/Paris (default UTC)")
	own.StringVar(&flags.timing.TimeZone, "timezone", "", "")
	own.Lookup("timezone").Hidden = true
	durationVar(own, &flags.timing.Jitter, "jitter", "delay each tick by up to this long, at random")
	own.BoolVar(&flags.replace, "replace", false, "change the schedule if it exists with other settings")
	flags.addSelection(a, command)
	flags.addOwn(command)
	flags.addLimits(own)
	own.BoolVar(&flags.plan, "terraform-plan", false, "check --dir for drift, instead of refreshing facts")
	flags.terraform.addPlace(own)
	flags.terraform.addInputs(own)
	flags.addAccess(own)
	return command
}

func (a *app) sayNextTick(ctx context.Context, all schedule.Schedules, name string) error {
	described, err := all.Describe(ctx, name)
	if described.Paused {
		fmt.Fprintln(a.out, "It is paused. To let it tick: starter schedule resume", name)
	} else if len(described.NextTimes) > 0 {
		fmt.Fprintf(a.out, "Its next tick is at %s. For one now: starter schedule trigger %s\n", render.Time(described.NextTimes[0]), name)
	}
	return err
}

func (f *scheduleFlags) refreshOrder(ctx context.Context, a *app) (client.Order, error) {
	var perTarget workflows.Duration
	if perTarget, f.input.TimeLimit = f.timing.Limits(a.settings.ScheduleFloor); f.options.Timeout > 0 {
		f.input.TimeLimit = max(f.input.TimeLimit, f.options.Timeout)
	} else if f.input.FactsTimeout = perTarget; f.input.Install {
		f.options.Timeout = f.timing.LongStepLimit()
	}
	order, err := f.order(ctx, a)
	if f.where != "" {
		order.Subject += " where " + f.where
	}
	if f.input.Install {
		order.Subject += ", installing agents"
	}
	return order, err
}

func (f *scheduleFlags) scheduledOrder(ctx context.Context, a *app) (client.Order, error) {
	if !f.plan && f.terraform.settings.Dir == "" {
		return f.refreshOrder(ctx, a)
	}
	f.options.Timeout = cmp.Or(f.options.Timeout, f.timing.LongStepLimit())
	order := client.Order{Command: wire.TerraformPlan}
	if len(f.targets) > 0 || len(f.exclude) > 0 || f.where != "" {
		return order, fault.New(fault.Usage, "A schedule either refreshes --targets or checks --dir for drift. Make one for each.")
	}
	if err := f.terraform.fill(a, &order); err != nil {
		return order, err
	}
	return withInput(order, workflows.TerraformInput{Terraform: f.terraform.settings, Options: f.options, FailOnChanges: true})
}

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
				table.Row(described.Name, described.Action, described.String(), next, last)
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
