package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func pruneCommand(a *app) *cobra.Command {
	var age workflows.Duration
	var dryRun bool
	command := &cobra.Command{
		Use: "prune", Short: "Remove old runs and fact history now. Workers also do this every hour",
		Example: "  starter prune\n  starter prune --older-than 7d --dry-run", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			at, err := a.project()
			if err != nil {
				return err
			}
			keep, err := at.Retention()
			if err != nil {
				return err
			}
			if command.Flags().Changed("older-than") {
				keep.Age = time.Duration(age)
			}
			records, err := a.store(command.Context())
			if err != nil {
				return err
			}
			if dryRun {
				return a.previewPrune(command.Context(), records, keep)
			}
			pruned, err := records.Prune(command.Context(), keep)
			if err = errors.Join(err, at.Tidy()); err != nil {
				return err
			}
			if pruned.Postponed {
				a.warn("The store is in use, so its file has not shrunk. Its free space is reused; to get it back, prune when no run is busy.")
			}
			if a.wantsJSON() {
				return render.JSON(a.out, pruned)
			}
			fmt.Fprintf(a.out, "Removed %s and %s of facts. Each target's latest facts stay.\n",
				wire.Plural(pruned.Runs, "run"), wire.Plural(pruned.FactVersions, "old version"))
			return nil
		},
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and remove nothing")
	durationVar(command.Flags(), &age, "older-than", "what to remove (default: RIVET_RETENTION, else rivet.yaml's retention, else 30d)")
	return command
}

func (a *app) previewPrune(ctx context.Context, records *store.Store, keep store.Retention) error {
	runs, versions, err := records.Prunable(ctx, keep)
	if err != nil {
		return err
	}
	if a.wantsJSON() {
		return render.JSON(a.out, struct {
			store.Pruned
			DryRun bool     `json:"dry_run"`
			RunIDs []string `json:"run_ids"`
		}{store.Pruned{Runs: len(runs), FactVersions: versions}, true, append([]string{}, runs...)})
	}
	for _, run := range runs {
		fmt.Fprintln(a.out, render.Line(run))
	}
	fmt.Fprintf(a.out, "Would remove %s and %s of facts.\n", wire.Plural(len(runs), "run"), wire.Plural(versions, "old version"))
	return nil
}
