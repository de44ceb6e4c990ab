package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

// These bound the cache of folded group data, for fleets where every target has its own mix of groups.
const (
	maxInherited     = 4096
	maxInheritedKeys = 500_000
)

func dataKeys() []string { return []string{"config", "facts", "vars", "features", "plugin_hooks"} }

// declaration is the data keys of a group or of a target entry, as written.
type declaration struct {
	group    *group
	content  data.Map
	at       *yamlfile.Place
	resolved *layer
	// shared is the resolved vars and facts, if there are any.
	shared *target.Data
	// facts is the declaration less its other keys, made on first need.
	facts *declaration
}

// declare returns nil for content that has no data keys.
func declare(g *group, content data.Map, at *yamlfile.Place) *declaration {
	if !slices.ContainsFunc(dataKeys(), func(key string) bool { return content[key] != nil }) {
		return nil
	}
	return &declaration{group: g, content: content, at: at}
}

// layer is resolved data. Layers share their maps, so none is ever changed. Nil is an empty layer.
type layer struct {
	config, facts, vars, hooks data.Map
	features                   []string
	// written is config before it was tidied, which is what a plan reads and changes.
	written data.Map
}

func (i *Inventory) layerOf(ctx context.Context, d *declaration) (*layer, error) {
	if d == nil {
		return nil, nil
	}
	if d.resolved != nil {
		return d.resolved, nil
	}
	values := data.Map{}
	for _, key := range dataKeys() {
		var err error
		if values[key], err = i.resolve(ctx, d.content[key], d.at.Key(key)); err != nil {
			return nil, err
		}
	}
	if err := i.checkOutline(d.group, values, i.shapes.outline.target, d.at); err != nil {
		return nil, err
	}
	values["features"] = flatten(values["features"], []any{}, map[string]bool{})
	if err := i.checker.Check(values, i.shapes.data, d.at); err != nil {
		return nil, err
	}
	d.resolved = &layer{
		config:   i.tidyConfig(schema.Get[data.Map](values, "config")),
		written:  schema.Get[data.Map](values, "config"),
		facts:    schema.Get[data.Map](values, "facts"),
		vars:     schema.Get[data.Map](values, "vars"),
		hooks:    withoutNulls(schema.Get[data.Map](values, "plugin_hooks")),
		features: schema.GetStrings(values, "features"),
	}
	if len(d.resolved.vars)+len(d.resolved.facts) > 0 {
		d.shared = &target.Data{Vars: d.resolved.vars, Facts: d.resolved.facts}
	}
	d.content = nil
	return d.resolved, nil
}

// flatten splices in the lists of features that plugins returned, and drops nulls and repeats.
func flatten(value any, into []any, seen map[string]bool) []any {
	switch value := value.(type) {
	case nil:
		return into
	case []any:
		for _, item := range value {
			into = flatten(item, into, seen)
		}
		return into
	case string:
		if seen[value] {
			return into
		}
		seen[value] = true
	}
	return append(into, value)
}

func withoutNulls(object data.Map) data.Map {
	kept := maps.Clone(object)
	maps.DeleteFunc(kept, func(_ string, value any) bool { return value == nil })
	return kept
}

// under lays upper over l.
func (l *layer) under(upper *layer) *layer {
	if l == nil || upper == nil {
		return cmp.Or(l, upper)
	}
	return &layer{
		config:   deepMerge(l.config, upper.config),
		written:  deepMerge(l.written, upper.written),
		facts:    deepMerge(l.facts, upper.facts),
		vars:     shallowMerge(l.vars, upper.vars),
		hooks:    shallowMerge(l.hooks, upper.hooks),
		features: union(l.features, upper.features),
	}
}

func deepMerge(lower, upper data.Map) data.Map {
	switch {
	case len(upper) == 0:
		return lower
	case len(lower) == 0:
		return upper
	}
	return data.DeepMerge(lower, upper)
}

func shallowMerge(lower, upper data.Map) data.Map {
	if len(lower) == 0 || len(upper) == 0 {
		return deepMerge(lower, upper)
	}
	merged := maps.Clone(lower)
	maps.Copy(merged, upper)
	return merged
}

func union(lower, upper []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Concat(lower, upper), func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

// lineage returns the groups that hold h, directly or not, from the strongest to "all".
func (h *host) lineage() []*group { return h.groups(false) }

func (h *host) groups(withLeft bool) []*group {
	seen := map[*group]bool{}
	var groups []*group
	for _, listing := range h.entries {
		for g := listing.group; g != nil && !seen[g] && (withLeft || !listing.left); g = g.parent {
			seen[g] = true
			groups = append(groups, g)
		}
	}
	slices.SortFunc(groups, func(a, b *group) int { return a.rank - b.rank })
	return groups
}

// fold merges what each group of a lineage declares: a child over its parent, and an earlier
// sibling's subtree over a later one's. It follows the tree, because a deep merge is not
// associative where one layer has a map and another has not.
func (i *Inventory) fold(ctx context.Context, lineage []*group, declared func(*group) *declaration) (*layer, error) {
	below := map[*group]*layer{}
	for _, g := range lineage {
		own, err := i.layerOf(ctx, declared(g))
		if err != nil {
			return nil, err
		}
		below[g.parent] = own.under(below[g]).under(below[g.parent])
	}
	return below[nil], nil
}

// groupData folds the groups' own data, once for all the targets that share a lineage.
func (i *Inventory) groupData(ctx context.Context, lineage []*group) (*layer, error) {
	var key []byte
	for _, g := range lineage {
		key = append(strconv.AppendInt(key, int64(g.rank), 10), ' ')
	}
	if folded, known := i.inherited[string(key)]; known {
		return folded, nil
	}
	folded, err := i.fold(ctx, lineage, func(g *group) *declaration { return g.data })
	if err == nil && len(i.inherited) < maxInherited && i.inheritedKeys < maxInheritedKeys {
		if i.inherited[string(key)] = folded; folded != nil {
			i.inheritedKeys += len(folded.vars) + len(folded.facts)
		}
	}
	return folded, err
}

// entryData folds the data of a target's own entries.
func (i *Inventory) entryData(ctx context.Context, h *host) (*layer, error) {
	if len(h.entries) == 1 {
		return i.layerOf(ctx, h.entries[0].data)
	}
	byGroup := map[*group]*declaration{}
	for _, listing := range h.entries {
		byGroup[listing.group] = listing.data
	}
	return i.fold(ctx, h.groups(true), func(g *group) *declaration { return byGroup[g] })
}
