package inventory

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
)

const libraryHook = "puppet_library"

// tidyConfig readies one checked layer for merging: a null or an unknown option is dropped, and
// each setting gets one spelling, so that it can replace the same setting below.
func (i *Inventory) tidyConfig(config data.Map) data.Map {
	if len(config) == 0 {
		return nil
	}
	tidy := make(data.Map, len(config))
	for key, value := range config {
		shape := i.shapes.config.Fields[key]
		if options, isMap := value.(data.Map); isMap && shape != nil {
			tidy[key] = i.tidyOptions(options, shape)
		} else if value != nil && shape != nil {
			tidy[key] = value
		}
	}
	return tidy
}

func (i *Inventory) tidyOptions(options data.Map, shape *schema.Type) data.Map {
	tidy := withoutNulls(options)
	if shape.Others != nil || shape.Fields == nil {
		return tidy // a device's options mean only what its tasks make of them
	}
	maps.DeleteFunc(tidy, func(key string, _ any) bool { return shape.Fields[key] == nil })
	for _, key := range []string{"private-key", "cacert", "token-file"} {
		if path := schema.Get[string](tidy, key); path != "" {
			tidy[key] = i.source.Project.Path(path)
		}
	}
	if written := schema.Get[data.Map](tidy, "interpreters"); written != nil {
		dotted := data.Map{}
		for _, extension := range slices.Sorted(maps.Keys(withoutNulls(written))) {
			dotted["."+strings.TrimPrefix(extension, ".")] = written[extension]
		}
		tidy["interpreters"] = dotted
	}
	return tidy
}

// setting returns config[key] laid over the command line's and the defaults files'. Those are
// resolved key by key, so that an unused transport's plugins are never asked.
func (i *Inventory) setting(ctx context.Context, config data.Map, key string) (any, error) {
	if _, known := i.baseConfig[key]; !known {
		written := i.source.Project.InventoryConfig
		if !schema.IsReference(written) {
			written = data.Map{key: written[key]}
		}
		defaults, err := i.resolveSetting(ctx, written, i.shapes.config, yamlfile.Elsewhere("bolt-defaults.yaml").Key("inventory-config"))
		if err != nil {
			return nil, err
		}
		i.baseConfig[key] = deepMerge(i.tidyConfig(defaults), i.tidyConfig(i.source.Overrides))[key]
	}
	if config[key] == nil {
		return i.baseConfig[key], nil
	}
	if options, isMap := config[key].(data.Map); isMap {
		return deepMerge(schema.Get[data.Map](i.baseConfig, key), options), nil
	}
	return config[key], nil
}

// baseHooks returns the project's plugin-hooks over the default hook.
func (i *Inventory) baseHooks(ctx context.Context) (data.Map, error) {
	if i.projectHooks == nil {
		hooks, err := i.resolveSetting(ctx, i.source.Project.PluginHooks, schema.Hooks(), yamlfile.Elsewhere("project settings").Key("plugin-hooks"))
		if err != nil {
			return nil, err
		}
		i.projectHooks = shallowMerge(data.Map{libraryHook: data.Map{"plugin": "puppet_agent", "stop_service": true}}, withoutNulls(hooks))
	}
	return i.projectHooks, nil
}

// resolveSetting finishes a project setting, whose written part the project has checked.
func (i *Inventory) resolveSetting(ctx context.Context, written data.Map, want *schema.Type, at *yamlfile.Place) (data.Map, error) {
	if !hasReference(written) {
		return written, nil
	}
	resolved, err := i.resolve(ctx, written, at)
	if err != nil || resolved == nil {
		return nil, err
	}
	settings, _ := resolved.(data.Map)
	return settings, schema.Checker{}.Check(resolved, want, at)
}
