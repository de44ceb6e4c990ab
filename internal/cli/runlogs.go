package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
)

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
