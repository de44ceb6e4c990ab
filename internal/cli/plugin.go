package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/wire"
)

func pluginCommand(a *app) *cobra.Command {
	var flags targetFlags
	show := &cobra.Command{
		Use: "show", Short: "List the plugins that serve each hook", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			offers := content.Plugins.List()
			if a.wantsJSON() {
				return render.JSON(a.out, data.Map{"plugins": offersJSON(offers), "modulepath": a.modulepathOf(content)})
			}
			return a.printOffers(offers)
		},
	}
	flags.addModulepath(show.Flags())
	return noun("plugin", "Show the plugins", show)
}

func offersJSON(offers plugin.Offers) map[string]map[string]*string {
	hooks := map[string]map[string]*string{}
	for hook, plugins := range offers {
		hooks[hook] = map[string]*string{}
		for name, description := range plugins {
			hooks[hook][name] = nullIfEmpty(description)
		}
	}
	return hooks
}

func (a *app) printOffers(offers plugin.Offers) error {
	for _, hook := range slices.Sorted(maps.Keys(offers)) {
		fmt.Fprintln(a.out, hook)
		table := render.NewTable(a.out)
		for _, name := range slices.Sorted(maps.Keys(offers[hook])) {
			const maxDescription = 90
			firstLine, _, _ := strings.Cut(offers[hook][name], "\n")
			table.Row("  "+name, wire.Shorten(firstLine, maxDescription))
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return nil
}
