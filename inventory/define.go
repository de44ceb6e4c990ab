package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/fault"
)

var definedOrigin = yamlfile.Elsewhere("Target.new")

// define adds a plan's target, or lets it take the place of the one that has its name.
func (i *Inventory) define(ctx context.Context, given target.Definition) error {
	name, aliases := withoutPassword(cmp.Or(given.Name, given.URI)), union(given.Aliases, nil)
	if name == "" {
		return i.root.invalid(definedOrigin, "a target has no name or uri. Add one.")
	}
	if err := cmp.Or(
		i.checkAliases(name, aliases),
		i.checkConfig(given.Config, definedOrigin),
		i.checker.Check(given.PluginHooks, schema.Hooks(), definedOrigin.Key("plugin_hooks")),
	); err != nil {
		return err
	}
	own := &layer{
		written: given.Config, config: i.tidyConfig(given.Config), facts: given.Facts, vars: given.Vars,
		hooks: withoutNulls(given.PluginHooks), features: union(given.Features, nil),
	}
	if err := i.checkURI(ctx, name, given.URI, own); err != nil {
		return err
	}
	h, err := i.hostNamed(i.root, name, definedOrigin)
	if err != nil {
		return err
	}
	if len(h.entries) == 0 {
		h.adHoc = true
		h.join(entry{group: i.root})
	}
	i.setAliases(h, aliases)
	for index, listing := range h.entries {
		h.entries[index] = entry{group: listing.group, left: listing.left}
	}
	h.entries[0].uri, h.entries[0].aliases = given.URI, aliases
	h.origin, h.typedURI, h.unrecorded, h.edited, h.edits = definedOrigin, "", false, own, nil
	return nil
}

func (i *Inventory) checkAliases(name string, aliases []string) error {
	for _, alias := range aliases {
		if alias == name {
			return i.root.invalid(definedOrigin, "the alias %q is the target's own name. Remove it.", alias)
		}
		if holder := i.aliases[alias]; holder == nil || holder.name != name {
			if err := i.claim(i.root, "alias", alias, definedOrigin); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkURI resolves the groups' data only for a strange scheme, which is right for a device.
func (i *Inventory) checkURI(ctx context.Context, name, text string, own *layer) error {
	if text == "" {
		return nil
	}
	uri, err := parseURI(text)
	if err != nil {
		return fault.New(fault.Parse, "%s: %v", definedOrigin, err)
	}
	if uri.scheme == "" || slices.Contains(i.shapes.config.Fields["transport"].Enum, uri.scheme) {
		return nil
	}
	lineage := []*group{i.root}
	if h := i.hosts[name]; h != nil {
		lineage = h.lineage()
	}
	inherited, err := i.groupData(ctx, lineage)
	if err == nil {
		_, err = i.transportOf(ctx, &resolved{layer: *inherited.under(own), name: name, origin: definedOrigin, uri: uri})
	}
	return err
}

func (i *Inventory) setAliases(h *host, aliases []string) {
	for _, listing := range h.entries {
		for _, old := range listing.aliases {
			position := slices.Index(i.aliasOrder, old)
			i.aliasOrder = slices.Delete(i.aliasOrder, position, position+1)
			delete(i.aliases, old)
		}
	}
	for _, alias := range aliases {
		i.aliases[alias] = h
		i.aliasOrder = append(i.aliasOrder, alias)
	}
}
