package project

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

func sharedFields() schema.Fields {
	count := &schema.Type{Kind: schema.Integer, Min: 1}
	withPlugins := &schema.Type{Kind: schema.Map, Plugin: true}
	withPluginsByName := &schema.Type{Kind: schema.Map, Others: withPlugins}
	text, flag, object := schema.Of(schema.String), schema.Of(schema.Boolean), schema.Of(schema.Map)
	return schema.Fields{
		"concurrency": count, "compile-concurrency": count,
		"format":           schema.OneOf("human", "json", "rainbow"),
		"save-rerun":       flag,
		"disable-warnings": schema.Strings(),
		"future":           {Kind: schema.Map, Fields: schema.Fields{"script_interpreter": flag}, Others: schema.Of(schema.Any)},
		"plugin-cache":     schema.Record(schema.Fields{"ttl": schema.Of(schema.Integer)}),
		"plugin-hooks":     schema.Hooks(),
		"plugins":          withPluginsByName,
		"puppetdb":         withPlugins, "puppetdb-instances": {Kind: schema.Map, Plugin: true, Others: withPlugins},
		"module-install": schema.Record(schema.Fields{"proxy": text, "forge": schema.Record(schema.Fields{
			"baseurl": text, "proxy": text, "authorization_token": {Kind: schema.String, Plugin: true},
		})}),

		"analytics": flag, "color": flag, "spinner": flag, "stream": flag, "log": object,
	}
}

func defaultsSchema() *schema.Type {
	return schema.Record(sharedFields(), schema.Fields{"inventory-config": schema.Config()})
}

func projectSchema() *schema.Type {
	text, flag := schema.Of(schema.String), schema.Of(schema.Boolean)
	return schema.Record(sharedFields(), schema.Fields{
		"name": text, "hiera-config": text, "trusted-external-command": text, "rerunfile": text,
		"modulepath": {Kind: schema.String | schema.List, Items: text},
		"modules":    {Kind: schema.List, Items: schema.Of(schema.String | schema.Map)},
		"tasks":      schema.Strings(), "plans": schema.Strings(), "policies": schema.Strings(),
		"apply-settings": schema.Record(schema.Fields{
			"evaltrace": flag, "show_diff": flag, "trace": flag,
			"log_level": schema.OneOf("debug", "info", "notice", "warning", "err", "alert", "emerg", "crit"),
		}),
	})
}

// layers is the settings of the files read so far, each laid over the ones before.
type layers struct {
	values data.Map
	// places says which file last set a key.
	places map[string]*yamlfile.Place
	// logPlaces does so for the entries of "log", which several files may have.
	logPlaces map[string]*yamlfile.Place
	// unknown waits for the last file, which may turn these warnings off.
	unknown []string
	idle    []string
}

// read lays a file, if it exists, over the others.
func (l *layers) read(path string, want *schema.Type, warn yamlfile.Warn) error {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	document, err := yamlfile.Load(path, warn)
	if err != nil {
		return err
	}
	settings, err := document.Map()
	if err != nil {
		return err
	}
	unknown := yamlfile.Warn(func(message string) { l.unknown = append(l.unknown, message) }).Limited()
	dropMisplaced(settings, want, document.Root(), unknown)
	if err := (schema.Checker{Unknown: unknown}).Check(settings, want, document.Root()); err != nil {
		return err
	}
	for key, value := range settings {
		if want.Fields[key] != nil && value != nil {
			l.values[key] = layOver(key, l.values[key], value)
			l.places[key] = document.Root().Key(key)
		}
	}
	l.idle = append(l.idle, idleSettings(settings, document.Root())...)
	for name := range schema.Get[data.Map](settings, "log") {
		l.logPlaces[name] = document.Root().Key("log").Key(name)
	}
	return nil
}

// dropMisplaced removes the settings that belong in another file, and says which.
func dropMisplaced(settings data.Map, want *schema.Type, root *yamlfile.Place, warn yamlfile.Warn) {
	config, project := schema.Config().Fields, projectSchema().Fields
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		switch {
		case want.Fields[key] != nil:
			continue
		case config[key] != nil || key == "inventory-config":
			warn.Printf("%s: %s is ignored here. Transport settings go under config in inventory.yaml, "+
				"or under inventory-config in bolt-defaults.yaml.", root.Key(key), key)
		case project[key] != nil:
			warn.Printf("%s: %s is ignored here. Move it to %s.", root.Key(key), key, projectFile)
		default:
			continue
		}
		delete(settings, key)
	}
}

func layOver(key string, lower, upper any) any {
	switch key {
	case "inventory-config":
		return merge(lower, upper, math.MaxInt)
	case "plugins":
		return merge(lower, upper, 2)
	case "log", "plugin-hooks", "puppetdb", "puppetdb-instances":
		return merge(lower, upper, 1)
	case "disable-warnings":
		earlier, _ := lower.([]any)
		later, _ := upper.([]any)
		return slices.Concat(earlier, later)
	}
	return upper
}

// merge joins maps down to a depth. A plugin reference stands for one value, so it is never merged.
func merge(lower, upper any, depth int) any {
	if upper == nil {
		return lower
	}
	base, lowerIsMap := lower.(data.Map)
	over, upperIsMap := upper.(data.Map)
	if depth == 0 || !lowerIsMap || !upperIsMap || schema.IsReference(lower) || schema.IsReference(upper) {
		return upper
	}
	merged := maps.Clone(base)
	for key, value := range over {
		merged[key] = merge(base[key], value, depth-1)
	}
	return merged
}
