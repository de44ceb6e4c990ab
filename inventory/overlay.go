package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// Apply makes a plan's changes in order, up to the first that is refused, which changes nothing.
// The same changes give the same inventory wherever it is loaded. They must not be altered later.
func (i *Inventory) Apply(ctx context.Context, changes ...target.Change) error {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	for _, change := range changes {
		if err := i.apply(ctx, change); err != nil {
			return err
		}
	}
	return nil
}

// Unrecorded returns the change that tells other copies of the inventory what selecting these
// targets has taught this one: ad hoc targets, and passwords in URIs. There may be none.
func (i *Inventory) Unrecorded(names []string) []target.Change {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	var texts []string
	for _, name := range names {
		if h := i.hosts[name]; h != nil && h.unrecorded {
			texts = append(texts, cmp.Or(h.typedURI, h.name))
		}
	}
	if texts == nil {
		return nil
	}
	return []target.Change{{Kind: target.AddAdHoc, Targets: texts}}
}

func (i *Inventory) apply(ctx context.Context, change target.Change) error {
	if change.Kind == target.Define {
		return i.define(ctx, change.Definition)
	}
	if err := i.checkChange(change); err != nil {
		return err
	}
	for _, text := range change.Targets {
		h, err := i.findOrAdd(text)
		if err != nil {
			return err
		}
		h.unrecorded = h.unrecorded && h.typedURI != "" && h.typedURI != text
		switch change.Kind {
		case target.AddAdHoc:
		case target.AddToGroup:
			h.enter(i.groups[change.Group])
		case target.RemoveFromGroup:
			h.leave(i.groups[change.Group], i.root)
		default:
			h.edits = append(h.edits, change)
		}
	}
	return nil
}

func (i *Inventory) checkChange(change target.Change) error {
	at := yamlfile.Elsewhere(string(change.Kind))
	takesMany := change.Kind == target.AddAdHoc || change.Kind == target.AddToGroup
	if !takesMany && len(change.Targets) != 1 {
		return i.root.invalid(at, "it takes exactly one target, and was given %d. Call it for each.", len(change.Targets))
	}
	if err := i.checkTargets(change.Targets); err != nil {
		return err
	}
	switch change.Kind {
	case target.AddToGroup, target.RemoveFromGroup:
		if i.groups[change.Group] == nil {
			return i.root.invalid(at, "there is no group %q. Declare it in the inventory, where it may be empty.", change.Group)
		}
		if change.Kind == target.RemoveFromGroup && change.Group == rootGroup {
			return i.root.invalid(at, "every target is in the group %q, and cannot leave it.", rootGroup)
		}
	case target.SetConfig:
		return i.checkConfig(withValue(nil, change.Path, change.Value), at)
	case target.AddAdHoc, target.SetVar, target.AddFacts, target.AddFeature, target.RemoveFeature:
	default:
		return fault.New(fault.Validation, "The inventory change %q is not known to this version of Rivet. Upgrade this worker.", change.Kind)
	}
	return nil
}

// checkTargets finds what findOrAdd would refuse, before any of the targets is changed.
func (i *Inventory) checkTargets(texts []string) error {
	added := map[string]bool{}
	for _, text := range texts {
		if cmp.Or(i.hosts[text], i.aliases[text]) != nil {
			continue
		}
		if err := checkAdHoc(text); err != nil {
			return err
		}
		if name := withoutPassword(text); i.hosts[name] == nil {
			if err := i.checkNewHost(i.root, name, adHocOrigin); err != nil {
				return err
			}
			added[name] = true
		}
	}
	if len(i.hosts)+len(added) > maxTargets {
		return i.tooManyTargets()
	}
	return nil
}

func (i *Inventory) checkConfig(config any, at *yamlfile.Place) error {
	if hasReference(config) {
		return i.root.invalid(at, "the config holds a _plugin reference. Pass it through resolve_references first.")
	}
	return i.checker.Check(config, i.shapes.config, at.Key("config"))
}

func (h *host) enter(g *group) {
	switch index := slices.IndexFunc(h.entries, func(listing entry) bool { return listing.group == g }); {
	case index < 0:
		h.join(entry{group: g})
	case h.entries[index].left:
		h.entries[index].left = false
		g.hosts = append(g.hosts, h)
	}
}

// leave keeps the entries themselves, since a target's own data does not depend on its groups.
func (h *host) leave(g, root *group) {
	for index := range h.entries {
		if listing := &h.entries[index]; !listing.left && listing.group.isWithin(g) {
			position := slices.Index(listing.group.hosts, h)
			listing.left, listing.group.hosts = true, slices.Delete(listing.group.hosts, position, position+1)
		}
	}
	if len(h.lineage()) == 0 {
		h.enter(root)
	}
}

func (g *group) isWithin(outer *group) bool {
	return g != nil && (g == outer || g.parent.isWithin(outer))
}

// ownData is a target's entries with its edits made. Edits wait until here, so that applying one
// asks no plugin.
func (i *Inventory) ownData(ctx context.Context, h *host) (*layer, error) {
	if h.edited == nil {
		own, err := i.entryData(ctx, h)
		if err != nil || len(h.edits) == 0 {
			return own, err
		}
		h.edited = cmp.Or(own, &layer{})
	}
	for _, change := range h.edits {
		h.edited = i.edit(*h.edited, change)
	}
	h.edits = nil
	return h.edited, nil
}

func (i *Inventory) edit(own layer, change target.Change) *layer {
	switch change.Kind {
	case target.SetVar:
		own.vars = shallowMerge(own.vars, data.Map{change.Key: change.Value})
	case target.AddFacts:
		own.facts = deepMerge(own.facts, change.Facts)
	case target.AddFeature:
		own.features = union(own.features, []string{change.Key})
	case target.RemoveFeature:
		own.features = slices.DeleteFunc(slices.Clone(own.features), func(feature string) bool { return feature == change.Key })
	case target.SetConfig:
		own.written, _ = withValue(own.written, change.Path, change.Value).(data.Map)
		own.config = i.tidyConfig(own.written)
	}
	return &own
}

// withValue returns a copy of whole that has value at path.
func withValue(whole any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	object, _ := whole.(data.Map)
	object = orEmpty(maps.Clone(object))
	object[path[0]] = withValue(object[path[0]], path[1:], value)
	return object
}
