package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

func inventoryCommand(a *app) *cobra.Command {
	var flags targetFlags
	var detail bool
	show := &cobra.Command{
		Use: "show", Short: "List the targets",
		Example: "  starter inventory show\n  starter inventory show -t 'web*' --detail", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			chosen, err := flags.selectHere(command.Context(), a, "all")
			if err != nil {
				return err
			}
			details, err := chosen.details(command.Context(), detail)
			if err != nil {
				return err
			}
			if a.asBolt {
				return a.boltInventory(chosen, details)
			}
			if a.wantsJSON() {
				return a.inventoryJSON(chosen, details)
			}
			a.printInventory(chosen, details)
			return nil
		},
	}
	show.Flags().BoolVar(&detail, "detail", false, "show each target's resolved settings")
	flags.addSelection(a, show)
	flags.addConnection(show.Flags())
	return noun("inventory", "Show the inventory", show)
}

// details resolves every target before any is printed, so that an error is all that is printed.
func (s selection) details(ctx context.Context, wanted bool) (details []inventory.Detail, err error) {
	if !wanted {
		return nil, nil
	}
	details = make([]inventory.Detail, len(s.names))
	for i, name := range s.names {
		if details[i], err = s.hosts.Detail(ctx, name); err != nil {
			return nil, err
		}
	}
	return details, nil
}

func (s selection) byOrigin() (listed, adHoc []string) {
	listed, adHoc = []string{}, []string{}
	for _, name := range s.names {
		if s.hosts.IsAdHoc(name) {
			adHoc = append(adHoc, name)
		} else {
			listed = append(listed, name)
		}
	}
	return listed, adHoc
}

func (a *app) inventoryJSON(chosen selection, details []inventory.Detail) error {
	listed, adHoc := chosen.byOrigin()
	object := render.NewObject(a.out)
	object.Nest("inventory", func(part *render.Object) {
		part.Set("targets", listed)
		part.Set("count", len(listed))
		part.Set("file", chosen.hosts.Path())
	})
	object.Nest("adhoc", func(part *render.Object) {
		part.Set("targets", adHoc)
		part.Set("count", len(adHoc))
	})
	object.List("targets", func(add func(any)) error {
		for i, name := range chosen.names {
			if details == nil {
				add(name)
			} else {
				add(details[i])
			}
		}
		return nil
	})
	object.Set("count", len(chosen.names))
	return object.Close()
}

func (a *app) printInventory(chosen selection, details []inventory.Detail) {
	for i, name := range chosen.names {
		note := ""
		if chosen.hosts.IsAdHoc(name) {
			note = " (not in the inventory)"
		}
		fmt.Fprintln(a.out, render.Line(name)+note)
		if details != nil {
			fmt.Fprint(a.out, render.Indent(render.Pretty(details[i]), "  "))
		}
	}
	fmt.Fprintf(a.errOut, "%s, from %s\n", wire.Plural(len(chosen.names), "target"), render.Line(chosen.hosts.Path()))
}
