package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// wantedSchedule is all of a schedule but what it starts.
type wantedSchedule struct {
	name    string
	timing  schedule.Timing
	replace bool
}

// scheduleFlags are the short forms, for a refresh of facts and a Terraform drift check.
type scheduleFlags struct {
	refreshFlags
	wantedSchedule
	terraform terraformFlags
	plan      bool
}

func scheduleCreateCommand(a *app) *cobra.Command {
	var flags scheduleFlags
	own := flags.flags()
	command := &cobra.Command{
		Use:   "create NAME (--every TIME | --cron SPEC) -- COMMAND...",
		Short: "Make a schedule. A `worker` must be running to serve it",
		Long: "Make a schedule that starts COMMAND, which is any of starter's that starts a run, with its flags.\n" +
			"Each tick reads the project anew. A `worker` must be running to serve it.\n\n" +
			"With no COMMAND, it refreshes the facts of --targets, or with --terraform-plan checks --dir for drift.",
		Example: "  starter schedule create drift --every 1h -- apply site.pp -t all --noop --fail-on-changes\n" +
			"  starter schedule create patch --cron '0 3 * * 0' --time-zone Europe/Paris -- plan run site::patch -t web --batch-size 2\n" +
			"  starter schedule create hourly -t all --every 1h --jitter 5m",
		Args: nameAndCommand,
		RunE: func(command *cobra.Command, arguments []string) error {
			ctx := command.Context()
			flags.name = arguments[0]
			if err := cmp.Or(schedule.CheckName(flags.name), flags.timing.Check()); err != nil {
				return err
			}
			a.scheduling = &scheduling{timing: flags.timing}
			if command.ArgsLenAtDash() == 1 {
				misplaced := func(name string) bool { return own.Lookup(name) == nil && command.InheritedFlags().Lookup(name) == nil }
				if name := firstGiven(command, misplaced); name != "" {
					return fault.New(fault.Usage, "--%s is not a flag of the schedule's. Give the command's flags after the --.", name)
				}
				return a.scheduleCommandLine(ctx, command.Root(), flags.wantedSchedule, arguments[1:])
			}
			order, err := flags.scheduledOrder(ctx, a)
			if err != nil {
				return err
			}
			return a.createSchedule(ctx, flags.wantedSchedule, order)
		},
	}
	all := command.Flags()
	all.SortFlags = false
	all.AddFlagSet(own)
	flags.addSelection(a, command)
	flags.addOwn(command)
	flags.addLimits(all)
	flags.addNoTargets(all, "allow-no-targets", false, "let a tick complete when no target matches")
	all.BoolVar(&flags.plan, "terraform-plan", false, "check --dir for drift, instead of refreshing facts")
	flags.terraform.addPlace(all)
	flags.terraform.addInputs(all)
	flags.addAccess(all)
	return command
}

func (w *wantedSchedule) flags() *pflag.FlagSet {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.SortFlags = false
	durationVar(own, &w.timing.Every, "every", "the time between ticks")
	own.StringVar(&w.timing.Cron, "cron", "", "when to tick: minute, hour, day, month and weekday")
	own.StringVar(&w.timing.TimeZone, "time-zone", "", "the `zone` for --cron, such as Europe/Paris (default UTC)")
	own.StringVar(&w.timing.TimeZone, "timezone", "", "")
	own.Lookup("timezone").Hidden = true
	durationVar(own, &w.timing.Jitter, "jitter", "delay each tick by up to this long, at random")
	own.BoolVar(&w.replace, "replace", false, "change the schedule if it exists with other settings")
	return own
}

func nameAndCommand(command *cobra.Command, given []string) error {
	if dash := command.ArgsLenAtDash(); dash > 0 {
		given = given[:dash]
	} else if dash == 0 && len(given) > 1 {
		given = nil
	}
	if len(given) > 1 {
		return errors.New("there are too many arguments. Put -- before the command to schedule")
	}
	return takes("NAME")(command, given)
}

func (a *app) scheduleCommandLine(ctx context.Context, root *cobra.Command, wanted wantedSchedule, words []string) error {
	order, err := a.orderOf(ctx, root, words)
	if err != nil || order == nil {
		return err
	}
	cluster, err := a.onCluster()
	if err != nil {
		return err
	}
	if err := (schedule.Checker{Site: a.site, Cluster: cluster, Warn: a.warn}).Check(ctx, *order); err != nil {
		return err
	}
	return a.createSchedule(ctx, wanted, *order)
}

func (a *app) createSchedule(ctx context.Context, wanted wantedSchedule, order client.Order) error {
	all, err := a.schedules(ctx)
	if err != nil {
		return err
	}
	if _, err := a.site.Config(); err != nil {
		return err // Nobody would be told how its runs end.
	}
	outcome, err := all.Create(ctx, wanted.name, wanted.timing, order, wanted.replace)
	if err != nil {
		return err
	}
	if wanted.timing.Cron == "" && cmp.Or(wanted.timing.TimeZone, "UTC") != "UTC" {
		a.warn("--time-zone does not move the ticks of --every, which follow UTC. For a local time of day, use --cron.")
	}
	a.warnIfNoWorker(ctx)
	if err := a.sayOfSchedule(wanted.name, string(outcome)); err != nil || a.wantsJSON() {
		return err
	}
	return a.sayNextTick(ctx, all, wanted.name)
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

// fitBetweenTicks keeps hung hosts from holding up the next refresh.
func (f *refreshFlags) fitBetweenTicks(timing schedule.Timing, floor time.Duration) {
	var perTarget workflows.Duration
	if perTarget, f.input.TimeLimit = timing.Limits(floor); f.options.Timeout > 0 {
		f.input.TimeLimit = max(f.input.TimeLimit, f.options.Timeout)
	} else if f.input.FactsTimeout = perTarget; f.input.Install {
		f.options.Timeout = timing.LongStepLimit()
	}
}

func (f *scheduleFlags) refreshOrder(ctx context.Context, a *app) (client.Order, error) {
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
