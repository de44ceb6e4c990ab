package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/inventory"
)

// addStored offers the flags that choose among the targets which the store knows.
func (f *targetFlags) addStored(a *app, command *cobra.Command, usage string) {
	flags := command.Flags()
	flags.StringArrayVarP(&f.targets, "targets", "t", nil, usage+": names, groups or globs, and !NAME to leave one out; also @FILE, or - for stdin")
	flags.StringVarP(&f.inventoryFile, "inventoryfile", "i", "", "the inventory `file` (default: the project's inventory.yaml)")
	completeTargets(a, command, f)
}

// amongStored returns those of the stored names that the flags select, in the inventory or not.
// Of a name that is in neither, it warns with a sentence that begins with lack.
func (f *targetFlags) amongStored(ctx context.Context, a *app, stored []string, lack string) ([]string, error) {
	patterns, err := f.included(a, nil)
	if err != nil {
		return nil, err
	}
	isStored := make(map[string]bool, len(stored))
	for _, name := range stored {
		isStored[name] = true
	}
	isUnknown := func(name string) bool { return !isStored[name] }
	// Plain names need no inventory, which may be slow, ask for a password, or be broken.
	if names := strings.Fields(strings.ReplaceAll(strings.Join(patterns, " "), ",", " ")); !slices.ContainsFunc(names, isUnknown) {
		return slices.Compact(slices.Sorted(slices.Values(names))), nil
	}
	hosts, err := f.loadInventory(ctx, a)
	if err != nil {
		return nil, err
	}
	for _, name := range stored {
		_, _ = hosts.Select([]string{name}) // One that has left becomes an ad hoc target, for globs to match.
	}
	selected, err := hosts.Select(patterns)
	if strangers := slices.DeleteFunc(slices.Clone(selected), func(name string) bool { return isStored[name] || !hosts.IsAdHoc(name) }); len(strangers) > 0 {
		a.warn(lack + " " + render.Names(strangers) + ".")
	}
	return slices.DeleteFunc(selected, isUnknown), err
}

func (f *targetFlags) loadInventory(ctx context.Context, a *app) (*inventory.Inventory, error) {
	content, err := f.readContent(ctx, a)
	if err != nil {
		return nil, err
	}
	return content.Inventory(ctx)
}
