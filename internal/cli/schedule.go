package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client/schedule"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/workflows"
)

func scheduleCommand(a *app) *cobra.Command {
	return noun("schedule", "Start any run on a timetable",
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
