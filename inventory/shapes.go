package inventory

import "github.com/rivet/rivet/internal/bolt/schema"

// shapes are the schemas of an inventory's parts.
type shapes struct {
	// file checks all that is written in the file, so that a slip shows before any target is used.
	file *schema.Type
	// outline checks what plugins return, short of the inside of data keys, which stay lazy.
	outline structure
	// data checks the data keys of a group or a target once they are resolved.
	data, config *schema.Type
}

type structure struct{ root, group, target *schema.Type }

func newShapes() shapes {
	object, config := schema.Of(schema.Map), schema.Config()
	whole := schema.Fields{
		"config": config, "facts": object, "vars": object, "plugin_hooks": schema.Hooks(),
		"features": {Kind: schema.List, Items: schema.Of(schema.String), Unique: true},
	}
	outline := schema.Fields{
		"config": object, "facts": object, "vars": object, "plugin_hooks": object, "features": schema.Of(schema.List),
	}
	return shapes{file: newStructure(whole).root, outline: newStructure(outline), data: schema.Record(whole), config: config}
}

func newStructure(dataKeys schema.Fields) structure {
	text, anything := schema.Of(schema.String), schema.Of(schema.Any)
	target := schema.Record(dataKeys, schema.Fields{
		"name": text, "uri": text,
		"alias": {Kind: schema.String | schema.List, Items: text, Unique: true},
	})
	target.Kind |= schema.String
	subgroups := schema.Of(schema.List)
	group := schema.Record(dataKeys, schema.Fields{
		"name": text, "groups": subgroups, "targets": {Kind: schema.List, Items: target},
		// Refused later, with advice on what replaced them.
		"nodes": anything, "target-lookups": anything,
	})
	group.Required = "name"
	subgroups.Items = group
	root := schema.Record(group.Fields, schema.Fields{"version": anything})
	root.Plugin, group.Plugin, target.Plugin = true, true, true
	return structure{root: root, group: group, target: target}
}
