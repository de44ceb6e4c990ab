package inventory

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

const (
	rootGroup = "all"
	// maxMentions lets a group list every target by its name and by an alias.
	maxMentions = 2 * maxTargets
)

type group struct {
	name     string
	parent   *group
	children []*group
	// rank is the group's place in a post-order walk, which is also its precedence: the lower wins.
	rank  int
	hosts []*host
	data  *declaration
	// mentions wait for every map to be read, because a string may name a target declared later.
	mentions []mention
}

type mention struct {
	text string
	at   *yamlfile.Place
}

// invalid is an error in the inventory's structure. Its path lists the groups around it.
func (g *group) invalid(at *yamlfile.Place, format string, args ...any) error {
	return g.within(fault.New(kindInvalid, "%s: %s", at, fmt.Sprintf(format, args...)))
}

func (g *group) within(err *fault.Error) error {
	path := []string{}
	for ; g != nil; g = g.parent {
		path = append(path, g.name)
	}
	return err.With("path", path)
}

// checkOutline checks a part of g that may have come from a plugin.
func (i *Inventory) checkOutline(g *group, value any, want *schema.Type, at *yamlfile.Place) error {
	if err := i.checker.Check(value, want, at); err != nil {
		return g.within(fault.New(kindInvalid, "%v", err))
	}
	return nil
}

func (i *Inventory) build(ctx context.Context, content data.Map, at *yamlfile.Place) error {
	i.root = &group{name: rootGroup}
	if schema.IsReference(content) {
		resolved, err := i.resolveTop(ctx, content, at)
		if err != nil {
			return err
		}
		var isMap bool
		if content, isMap = resolved.(data.Map); !isMap {
			return i.root.invalid(at, "the plugin that gives the whole inventory must return a map. Put a list under 'targets'.")
		}
	}
	if version := content["version"]; version != nil && version != json.Number("2") {
		return i.root.invalid(at.Key("version"), "only inventory version 2 is supported. Write 'version: 2' without quotes, or leave the key out.")
	}
	if err := i.checker.Check(content, i.shapes.file, at); err != nil {
		return err
	}
	if name := content["name"]; name != nil && name != rootGroup {
		i.source.Warn.Printf("%s: the top-level group is always named %q, so its name is ignored.", at.Key("name"), rootGroup)
	}
	if err := i.fillGroup(ctx, i.root, content, at, 0); err != nil {
		return err
	}
	i.root.assignRanks(0)
	for _, g := range i.groupOrder {
		if err := i.addMentions(g); err != nil {
			return err
		}
	}
	return nil
}

func (i *Inventory) fillGroup(ctx context.Context, g *group, content data.Map, at *yamlfile.Place, depth int) error {
	if _, found := content["nodes"]; found {
		return g.invalid(at.Key("nodes"), "'nodes' belongs to inventory version 1. Rename it to 'targets', and each node's 'name' to 'uri'.")
	}
	if _, found := content["target-lookups"]; found {
		return g.invalid(at.Key("target-lookups"), "'target-lookups' is not supported. Move its items to 'targets', with '_plugin' for 'plugin'.")
	}
	if depth > yamlfile.MaxDepth {
		return g.invalid(at, "groups are nested deeper than the limit of %d levels. Flatten them.", yamlfile.MaxDepth)
	}
	i.groups[g.name] = g
	i.groupOrder = append(i.groupOrder, g)
	g.data = declare(g, content, at)

	mentioned := map[string]bool{}
	err := i.eachItem(ctx, g, content["targets"], i.shapes.outline.target, at.Key("targets"), func(item any, at *yamlfile.Place) error {
		if text, isText := item.(string); isText {
			if !mentioned[text] {
				g.mentions = append(g.mentions, mention{text, at})
			}
			if mentioned[text] = true; len(mentioned) > maxMentions {
				return i.tooManyTargets()
			}
			return nil
		}
		return i.addDeclared(ctx, g, item.(data.Map), at)
	})
	if err != nil {
		return err
	}
	return i.eachItem(ctx, g, content["groups"], i.shapes.outline.group, at.Key("groups"), func(item any, at *yamlfile.Place) error {
		child, err := i.newGroup(ctx, g, item.(data.Map)["name"], at.Key("name"))
		if err != nil {
			return err
		}
		return i.fillGroup(ctx, child, item.(data.Map), at, depth+1)
	})
}

func (i *Inventory) newGroup(ctx context.Context, parent *group, nameValue any, at *yamlfile.Place) (*group, error) {
	resolved, err := i.resolve(ctx, nameValue, at)
	if err != nil {
		return nil, err
	}
	name, _ := resolved.(string)
	g := &group{name: withoutPassword(name), parent: parent}
	if err := i.claim(g, "group", g.name, at); err != nil {
		return nil, err
	}
	parent.children = append(parent.children, g)
	return g, nil
}

// eachItem visits the items of a group's targets or groups, with plugins' results spliced in.
// Every item that it passes on has the wanted shape.
func (i *Inventory) eachItem(ctx context.Context, g *group, list any, want *schema.Type, at *yamlfile.Place,
	visit func(item any, at *yamlfile.Place) error,
) error {
	if schema.IsReference(list) {
		return i.eachResult(ctx, g, list, want, at, visit)
	}
	items, _ := list.([]any)
	for index, item := range items {
		var err error
		if schema.IsReference(item) {
			err = i.eachResult(ctx, g, item, want, at.Item(index), visit)
		} else {
			err = visit(item, at.Item(index))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (i *Inventory) eachResult(ctx context.Context, g *group, reference any, want *schema.Type, at *yamlfile.Place,
	visit func(item any, at *yamlfile.Place) error,
) error {
	resolved, err := i.resolveTop(ctx, []any{reference}, at)
	if err != nil {
		return err
	}
	results, _ := resolved.([]any)
	for index, item := range results {
		if item == nil {
			continue
		}
		if err := i.checkOutline(g, item, want, at.Item(index)); err != nil {
			return err
		}
		if err := visit(item, at.Item(index)); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) assignRanks(next int) int {
	for _, child := range g.children {
		next = child.assignRanks(next)
	}
	g.rank = next
	return next + 1
}
