package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

type forgotten struct {
	Targets []string `json:"targets"`
	Count   int      `json:"count"`
	DryRun  bool     `json:"dry_run,omitempty"`
}

func factsForgetCommand(a *app) *cobra.Command {
	var flags targetFlags
	var unlisted, dryRun bool
	command := &cobra.Command{
		Use: "forget (--targets TARGETS | --unlisted)", Short: "Remove the stored facts and fact history of hosts that are gone",
		Example: "  starter facts forget -t web3\n  starter facts forget --unlisted --dry-run", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			if len(flags.targets) == 0 && !unlisted {
				return fault.New(fault.Usage, "Say whose facts to forget: --targets, or --unlisted for all that the inventory does not list.")
			}
			ctx := command.Context()
			reading, err := flags.reading(ctx, a)
			if err != nil {
				return err
			}
			records, err := a.store(ctx)
			if err != nil {
				return err
			}
			key := site.InventoryKey(a.site.Project, reading)
			names, err := records.FactTargets(ctx, key, true)
			if err == nil && len(flags.targets) > 0 {
				names, err = flags.amongStored(ctx, a, names, "No facts are stored for")
			}
			if err == nil && unlisted {
				names, err = flags.withoutListed(ctx, a, names)
			}
			if err == nil && !dryRun {
				err = records.ForgetFacts(ctx, key, names)
			}
			if err != nil {
				return err
			}
			return a.printForgotten(forgotten{Targets: append([]string{}, names...), Count: len(names), DryRun: dryRun})
		},
	}
	flags.addStored(a, command, "whose facts to forget")
	command.Flags().BoolVar(&unlisted, "unlisted", false, "take only the targets that the inventory does not list")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "list the targets, and remove nothing")
	return command
}

func (f *targetFlags) withoutListed(ctx context.Context, a *app, names []string) ([]string, error) {
	hosts, err := f.loadInventory(ctx, a)
	if err != nil {
		return nil, err
	}
	listed, err := hosts.Select([]string{"all"})
	// A plugin that found nothing must not cost the whole fleet its history.
	if err == nil && len(listed) == 0 && len(names) > 0 {
		err = fault.New(fault.Usage, "The inventory lists no targets, so --unlisted would take them all. If they are all gone, give `--targets all` instead.")
	}
	return without(names, listed), err
}

func without(names, unwanted []string) []string {
	unwanted = slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(unwanted, name)
		return found
	})
}

func (a *app) printForgotten(result forgotten) error {
	if a.wantsJSON() {
		return render.JSON(a.out, result)
	}
	for _, name := range result.Targets {
		fmt.Fprintln(a.out, render.Line(name))
	}
	verb := "Forgot"
	if result.DryRun {
		verb = "Would forget"
	}
	fmt.Fprintf(a.out, "%s the facts of %s.\n", verb, wire.Plural(result.Count, "target"))
	return nil
}
