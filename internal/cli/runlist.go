package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

type listedRun struct {
	ID          string         `json:"run_id"`
	Status      wire.RunStatus `json:"status"`
	Command     wire.Command   `json:"command"`
	Arguments   []string       `json:"arguments"`
	StartedBy   string         `json:"started_by"`
	StartedAt   time.Time      `json:"started_at"`
	FinishedAt  time.Time      `json:"finished_at,omitzero"`
	TargetCount int            `json:"target_count"`
	Resume      string         `json:"resume,omitempty"`
}

func runListCommand(a *app) *cobra.Command {
	var limit uint
	command := &cobra.Command{
		Use: "list", Short: "List the latest runs, and all that are open", Example: "  starter run list --limit 100", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			records, err := a.store(ctx)
			if err != nil {
				return err
			}
			found, err := records.Runs(ctx, store.RunFilter{Limit: int(limit)})
			if err != nil {
				return err
			}
			listed := make([]listedRun, len(found))
			for i, run := range found {
				run = a.refreshed(ctx, run)
				listed[i] = listedRun{
					ID: run.ID, Status: run.Status, Command: run.Command, Arguments: append([]string{}, run.Origin.Arguments...),
					StartedBy: run.Origin.By, StartedAt: run.CreatedAt, FinishedAt: run.FinishedAt, TargetCount: run.TargetCount,
					Resume: a.resumeCommand(run),
				}
			}
			if a.wantsJSON() {
				return render.JSON(a.out, map[string][]listedRun{"runs": listed})
			}
			return a.printRuns(listed)
		},
	}
	const usualLimit = 20
	command.Flags().UintVar(&limit, "limit", usualLimit, "how many finished runs to list")
	return command
}

func (a *app) printRuns(listed []listedRun) error {
	if len(listed) == 0 {
		fmt.Fprintln(a.out, "This project has no runs yet.")
		return nil
	}
	table := render.NewTable(a.out, "RUN", "STATUS", "COMMAND", "TARGETS", "STARTED", "BY")
	for _, run := range listed {
		status := string(run.Status)
		if run.Resume != "" {
			status += " (no worker)"
		}
		table.Row(run.ID, status, string(run.Command), strconv.Itoa(run.TargetCount), render.Time(run.StartedAt), run.StartedBy)
	}
	err := table.Flush()
	for _, run := range listed {
		if run.Resume != "" {
			fmt.Fprintf(a.out, "\n%s has lost its worker. Resume it with: %s\n", run.ID, run.Resume)
		}
	}
	return err
}

func runShowCommand(a *app) *cobra.Command {
	var view viewFlags
	command := onRun(a, "show", "Print a run as it stands")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx := command.Context()
		run, err := a.findRun(ctx, arguments[0])
		if err != nil {
			return err
		}
		// With no worker, nothing else would notice a store that has been restored.
		if a.client != nil && a.resumeCommand(run) != "" {
			if _, err := a.client.Reconcile(ctx, run); err != nil {
				a.warn(fmt.Sprintf("Could not check the store against Temporal: %v", err))
			}
		}
		shown, err := report.Load(ctx, a.records, run)
		if err != nil {
			return err
		}
		if !a.wantsJSON() {
			what := string(run.Command)
			if len(run.Origin.Arguments) > 0 {
				what = shellquote.Join(run.Origin.Arguments...)
			}
			fmt.Fprintf(a.out, "%s\nStarted %s by %s\n\n", render.Line(what), render.Time(run.CreatedAt), render.Line(run.Origin.By))
			render.Calls(a.out, shown)
			render.Questions(a.out, shown)
			if err := a.showUnapproved(ctx, shown, view); err != nil {
				return err
			}
		}
		if err := a.show(ctx, shown, view, true); err != nil {
			return err
		}
		return exitFor(run.Status)
	}
	view.addShowSensitive(command.Flags())
	view.addVerbose(command.Flags())
	return command
}

func runLogsCommand(a *app) *cobra.Command {
	var follow bool
	log := &render.Log{}
	command := onRun(a, "logs", "Print a run's steps and output")
	command.RunE = func(command *cobra.Command, arguments []string) error {
		ctx := command.Context()
		run, err := a.findRun(ctx, arguments[0])
		if err != nil {
			return err
		}
		if !a.wantsJSON() {
			log.Emit = func(line render.LogLine) { line.Print(a.out) }
			return a.readLog(ctx, run, log, follow)
		}
		object := render.NewObject(a.out)
		object.Set("run_id", run.ID)
		object.List("lines", func(add func(any)) error {
			log.Emit = func(line render.LogLine) {
				if add(line); follow {
					object.Flush()
				}
			}
			return a.readLog(ctx, run, log, follow)
		})
		return object.Close()
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run ends; Ctrl-C leaves it running")
	command.Flags().StringVarP(&log.Target, "targets", "t", "", "print only the lines of the `target` with this name")
	return command
}

func (a *app) readLog(ctx context.Context, run record.Run, log *render.Log, follow bool) (err error) {
	for last, checked := int64(0), time.Now(); ; time.Sleep(eventPoll) {
		if last, err = a.records.EventsWithOutput(ctx, run.Root, last, log.Add); err != nil || !follow || !run.Status.IsOpen() {
			return err
		}
		if run, err = a.records.Run(ctx, run.ID); err != nil {
			return err
		}
		if time.Since(checked) > workerPatience {
			if a.client != nil {
				if err := a.client.CheckState(); err != nil {
					return err
				}
			}
			if run, checked = a.refreshed(ctx, run), time.Now(); a.resumeCommand(run) != "" {
				a.warn("The run has lost its worker. Resume it with: " + a.resumeCommand(run))
			}
		}
	}
}
