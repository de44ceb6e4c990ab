package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
)

func groupCommand(a *app) *cobra.Command {
	var flags targetFlags
	show := &cobra.Command{
		Use: "show", Short: "List the groups", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			hosts, err := content.Inventory(command.Context())
			if err != nil {
				return err
			}
			groups := hosts.Groups()
			if a.wantsJSON() {
				return render.JSON(a.out, data.Map{"count": len(groups), "groups": groups})
			}
			if a.asBolt {
				return a.printSections(boltSection("Groups", strings.Join(groups, "\n")), boltSection("Inventory source", hosts.Path()),
					boltSection("Group count", fmt.Sprint(len(groups), " total")))
			}
			for _, group := range groups {
				fmt.Fprintln(a.out, render.Line(group))
			}
			fmt.Fprintf(a.errOut, "%s, from %s\n", wire.Plural(len(groups), "group"), render.Line(hosts.Path()))
			return nil
		},
	}
	flags.addInventory(show.Flags())
	return noun("group", "Show the inventory's groups", show)
}
