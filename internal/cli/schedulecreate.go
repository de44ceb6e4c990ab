package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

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
	if f.chooses() || len(f.exclude) > 0 {
		return order, fault.New(fault.Usage, "A schedule either refreshes --targets or checks --dir for drift. Make one for each.")
	}
	if err := f.terraform.fill(a, &order); err != nil {
		return order, err
	}
	return withInput(order, workflows.TerraformInput{Terraform: f.terraform.settings, Options: f.options, FailOnChanges: true})
}
