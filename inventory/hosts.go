package inventory

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"unicode"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// host is a target before its data is resolved.
type host struct {
	name string
	// origin is where the target is first listed.
	origin  *yamlfile.Place
	entries []entry
	// declared is set by a map entry. Strings then refer to the target instead of giving a uri.
	declared bool
	adHoc    bool
	selected bool
	// typedURI is a uri that was selected with a password, which the name does not keep.
	typedURI string
	// lastGroup finds a repeat in the group being read without a search.
	lastGroup *group

	// unrecorded says that selecting the target has taught the inventory what no change holds.
	unrecorded bool
	// edited stands in for the entries' data once a plan has changed it. The edits are yet to be made.
	edited *layer
	edits  []target.Change
}

// entry is one group's listing of a target.
type entry struct {
	group   *group
	uri     string
	aliases []string
	data    *declaration
	// left says that a plan has taken the target out of the group.
	left bool
}

func (i *Inventory) addDeclared(ctx context.Context, g *group, content data.Map, at *yamlfile.Place) error {
	content, err := i.resolveIdentity(ctx, g, content, at)
	if err != nil {
		return err
	}
	uri := schema.Get[string](content, "uri")
	name := withoutPassword(cmp.Or(schema.Get[string](content, "name"), uri))
	if name == "" {
		return g.invalid(at, "a target has no name or uri. Add one.")
	}
	if content["uri"] != nil {
		if _, err := parseURI(uri); err != nil {
			return g.invalid(at.Key("uri"), "%v", err)
		}
	}
	h, err := i.hostNamed(g, name, at)
	if err != nil {
		return err
	}
	if h.lastGroup == g {
		i.source.Project.Unless("duplicate_target", i.source.Warn).
			Printf("%s: the target %q is already in the group %q, so this entry is ignored.", at, name, g.name)
		return nil
	}
	aliases := schema.GetStrings(content, "alias")
	for _, alias := range aliases {
		if err := i.claim(g, "alias", alias, at.Key("alias")); err != nil {
			return err
		}
		i.aliases[alias] = h
		i.aliasOrder = append(i.aliasOrder, alias)
	}
	h.declared = true
	h.join(entry{group: g, uri: uri, aliases: aliases, data: declare(g, content, at)})
	return nil
}

// resolveIdentity resolves the keys that selection needs, and leaves the data keys alone.
func (i *Inventory) resolveIdentity(ctx context.Context, g *group, content data.Map, at *yamlfile.Place) (data.Map, error) {
	for _, key := range []string{"name", "uri", "alias"} {
		if !hasReference(content[key]) {
			continue
		}
		resolved, err := i.resolve(ctx, content[key], at.Key(key))
		if err != nil {
			return nil, err
		}
		if err := i.checkOutline(g, data.Map{key: resolved}, i.shapes.outline.target, at); err != nil {
			return nil, err
		}
		content = maps.Clone(content)
		content[key] = resolved
	}
	return content, nil
}

func (i *Inventory) addMentions(g *group) error {
	for _, h := range g.hosts {
		h.lastGroup = g
	}
	for _, mention := range g.mentions {
		listing := entry{group: g}
		h := cmp.Or(i.hosts[mention.text], i.aliases[mention.text])
		if h == nil || !h.declared {
			_, err := parseURI(mention.text)
			if err != nil {
				return g.invalid(mention.at, "%v", err)
			}
			if h, err = i.hostNamed(g, withoutPassword(mention.text), mention.at); err != nil {
				return err
			}
			listing.uri = mention.text
		}
		if h.lastGroup != g {
			h.join(listing)
		}
	}
	g.mentions = nil
	return nil
}

// hostNamed returns the target of that name, which it adds if it is new.
func (i *Inventory) hostNamed(g *group, name string, at *yamlfile.Place) (*host, error) {
	if h := i.hosts[name]; h != nil {
		return h, nil
	}
	if err := i.checkNewHost(g, name, at); err != nil {
		return nil, err
	}
	if len(i.hosts) == maxTargets {
		return nil, i.tooManyTargets()
	}
	h := &host{name: name, origin: at}
	i.hosts[name] = h
	i.hostOrder = append(i.hostOrder, h)
	return h, nil
}

func (i *Inventory) checkNewHost(g *group, name string, at *yamlfile.Place) error {
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return g.invalid(at, "the target name %q is not ASCII. Give the target a 'name' that is.", name)
	}
	return i.claim(g, "target", name, at)
}

// tooManyTargets gives no line, because finding one would parse an oversized file again.
func (i *Inventory) tooManyTargets() error {
	return fault.New(fault.Limit, "%s: there are more targets than the limit of %d, ad hoc ones included. Split them among several inventories.",
		i.path, maxTargets)
}

// claim checks that a new group, target or alias could be selected by its name alone.
func (i *Inventory) claim(g *group, kind, name string, at *yamlfile.Place) error {
	switch {
	case name == "":
		return g.invalid(at, "the %s name is empty or is not text. Give it one.", kind)
	case strings.ContainsFunc(name, func(r rune) bool { return isSeparator(r) || unicode.IsControl(r) }):
		return g.invalid(at, "the %s name %q holds a comma, a space or a control character. Remove it, or list each name by itself.", kind, name)
	case i.groups[name] != nil:
		return g.invalid(at, "the %s name %q is already the name of a group. Rename one.", kind, name)
	case i.hosts[name] != nil:
		return g.invalid(at, "the %s name %q is already the name of a target. Rename one.", kind, name)
	case i.aliases[name] != nil:
		return g.invalid(at, "the %s name %q is already an alias of %q. Rename one.", kind, name, i.aliases[name].name)
	}
	return nil
}

func (h *host) join(listing entry) {
	h.entries = append(h.entries, listing)
	h.lastGroup = listing.group
	listing.group.hosts = append(listing.group.hosts, h)
}
