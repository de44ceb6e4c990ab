package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// listFlags narrow `run list`.
type listFlags struct {
	targetFlags
	statuses, commands, users []string
	schedule                  string
	since                     workflows.Duration
	changed                   bool
	limit                     uint
}

func runListCommand(a *app) *cobra.Command {
	var flags listFlags
	command := &cobra.Command{
		Use: "list", Short: "List the latest runs, and all that are open", Args: takes(),
		Example: "  starter run list --limit 100\n  starter run list -t web1 --since 7d --changed\n" +
			"  starter run list --status failed,partial --command apply --user alice",
		RunE: func(command *cobra.Command, _ []string) error {
			filter, err := flags.filter(command)
			if err != nil {
				return err
			}
			listed, err := a.listRuns(command.Context(), &flags, filter)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return render.RunsJSON(a.out, listed)
			}
			if len(listed) == 0 {
				a.sayNoRuns(command)
				return nil
			}
			return render.RunsHuman(a.out, listed)
		},
	}
	const usualLimit = 20
	own := command.Flags()
	own.SortFlags = false
	flags.addStored(a, command, "keep the runs on any of these")
	durationVar(own, &flags.since, "since", "keep the runs that began in this time before now, such as 7d")
	own.BoolVar(&flags.changed, "changed", false, "keep the runs that changed something, or may have; with --targets, on one of those")
	own.StringSliceVar(&flags.statuses, "status", nil, "keep the runs with one of these `statuses`: "+strings.Join(statusNames(), ", "))
	own.StringSliceVar(&flags.commands, "command", nil, "keep the runs of these `commands`, such as apply, task or 'terraform destroy'")
	own.StringSliceVar(&flags.users, "user", nil, "keep the runs that these `users` started, as NAME or NAME@MACHINE")
	own.StringVar(&flags.schedule, "schedule", "", "keep the runs of the schedule with this `name`")
	own.UintVar(&flags.limit, "limit", usualLimit, "how many finished runs to list")
	completeWith(command, "status", statusNames()...)
	return command
}

func statusNames() []string {
	return []string{
		string(wire.Running), string(wire.Waiting), string(wire.Completed), string(wire.Partial), string(wire.Failed), string(wire.Cancelled),
	}
}

// filter has all that needs no project.
func (f *listFlags) filter(command *cobra.Command) (store.RunFilter, error) {
	filter := store.RunFilter{Users: f.users, Changed: f.changed, Limit: int(min(f.limit, math.MaxInt32))}
	// An unset variable in a script must not come to mean every run.
	for name, values := range map[string][]string{
		"targets": f.targets, "status": f.statuses, "command": f.commands, "user": f.users, "schedule": {f.schedule},
	} {
		if command.Flags().Changed(name) && strings.Trim(strings.Join(values, ""), " ,") == "" {
			return filter, fault.New(fault.Usage, "--%s is empty. Give it a value, or leave it out.", name)
		}
	}
	if command.Flags().Changed("since") {
		filter.Since = time.Now().Add(-time.Duration(f.since))
	}
	for _, status := range f.statuses {
		if status = strings.TrimSpace(status); !slices.Contains(statusNames(), status) {
			return filter, fault.New(fault.Usage, "%q is not a status. Give some of these: %s.", status, strings.Join(statusNames(), ", "))
		}
		filter.Statuses = append(filter.Statuses, wire.RunStatus(status))
	}
	for _, typed := range f.commands {
		named, err := commandsNamed(typed)
		if err != nil {
			return filter, err
		}
		filter.Commands = append(filter.Commands, named...)
	}
	return filter, nil
}

// commandsNamed takes a command as it is typed or as it begins a run's ID, or its first word.
func commandsNamed(typed string) (named []wire.Command, err error) {
	var all []string
	for _, command := range wire.Commands() {
		noun, _, _ := strings.Cut(string(command), " ")
		if slices.Contains([]string{string(command), strings.ReplaceAll(string(command), " ", "-"), noun}, strings.TrimSpace(typed)) {
			named = append(named, command)
		}
		all = append(all, string(command))
	}
	if named == nil {
		return nil, fault.New(fault.Usage, "%q is not a command that starts a run. Give one of these, or its first word: %s.", typed, strings.Join(all, ", "))
	}
	return named, nil
}

func (a *app) listRuns(ctx context.Context, flags *listFlags, filter store.RunFilter) ([]report.Listed, error) {
	records, err := a.store(ctx)
	if err != nil {
		return nil, err
	}
	if flags.schedule != "" {
		filter.Schedule = a.site.Name + "-" + flags.schedule
	}
	if len(filter.Statuses) > 0 {
		// A workflow may have ended without a word to the store.
		open, err := records.Runs(ctx, store.RunFilter{})
		if err != nil {
			return nil, err
		}
		for _, run := range open {
			a.refreshed(ctx, run)
		}
	}
	if len(flags.targets) > 0 || len(filter.Users) > 0 || filter.Changed {
		if err := a.index(ctx, records, filter.Since); err != nil {
			return nil, err
		}
	}
	if len(flags.targets) > 0 {
		stored, err := records.Hosts(ctx)
		if err == nil {
			filter.Hosts, err = flags.amongStored(ctx, a, stored, "No run in the store has a target named")
		}
		if err != nil || len(filter.Hosts) == 0 {
			return nil, err
		}
	}
	found, err := records.Runs(ctx, filter)
	if err != nil {
		return nil, err
	}
	listed := make([]report.Listed, len(found))
	for i, run := range found {
		run = a.refreshed(ctx, run)
		if listed[i], err = report.List(ctx, records, run, filter.Hosts); err != nil {
			return nil, err
		}
		listed[i].Resume = a.resumeCommand(run)
	}
	return listed, nil
}

// index lets a search find the runs that an earlier release recorded.
func (a *app) index(ctx context.Context, records *store.Store, since time.Time) error {
	const noticeable = 1000
	count, err := records.CountUnindexed(ctx, since)
	if err != nil || count == 0 {
		return err
	}
	if count >= noticeable {
		fmt.Fprintf(a.errOut, "Indexing %d runs from an earlier release. This is done once.\n", count)
	}
	return records.Index(ctx, since)
}

func (a *app) sayNoRuns(command *cobra.Command) {
	text := "This project has no runs yet."
	command.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			text = "No run matches."
		}
	})
	fmt.Fprintln(a.out, text)
}
