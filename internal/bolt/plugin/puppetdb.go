package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppetdb"
	"github.com/rivet/rivet/internal/wire"
)

const kindFactLookup fault.Kind = "bolt.plugin/fact-lookup-error"

// PuppetDBConfig is the project's `puppetdb` and `puppetdb-instances`, unresolved.
type PuppetDBConfig struct {
	Settings, Instances data.Map
	// Default, if set, is the instance for all that names none.
	Default string
	// QuietOnMissingFacts leaves out the warning of a fact that a node lacks.
	QuietOnMissingFacts bool
}

// PuppetDB returns the client of an instance. An empty name is the default one.
func (r *Resolver) PuppetDB(ctx context.Context, instance string) (*puppetdb.Client, error) {
	settings, err := r.puppetDBSettings(ctx, instance, trail{})
	if err != nil {
		return nil, err
	}
	return r.puppetDBClient(instance, settings)
}

// puppetDBSettings resolves only the instance that is wanted, so that another's secret is not asked for.
func (r *Resolver) puppetDBSettings(ctx context.Context, instance string, via trail) (data.Map, error) {
	if r.config.Settings["puppetdb"] != nil {
		return nil, fault.New(fault.Plugin, "PuppetDB's settings do not belong under plugins. Move plugins.puppetdb to the top level, as puppetdb.")
	}
	if instance = cmp.Or(instance, r.config.PuppetDB.Default); instance == "" {
		return r.resolveSettings(ctx, "puppetdb", "puppetdb", r.config.PuppetDB.Settings, via)
	}
	instances := r.config.PuppetDB.Instances
	if schema.IsReference(instances) {
		var err error
		if instances, err = r.resolveSettings(ctx, "puppetdb", "puppetdb-instances", instances, via); err != nil {
			return nil, err
		}
	}
	if instances[instance] == nil {
		return nil, fault.New(puppetdb.KindError, "There is no PuppetDB instance %q under puppetdb-instances.%s",
			instance, schema.Suggest(instance, slices.Sorted(maps.Keys(instances))))
	}
	return r.resolveSettings(ctx, "puppetdb", "puppetdb-instances."+instance, instances[instance], via)
}

// puppetDBClient keeps its clients, since each remembers which of its servers answers.
func (r *Resolver) puppetDBClient(instance string, settings data.Map) (*puppetdb.Client, error) {
	instance = cmp.Or(instance, r.config.PuppetDB.Default)
	client, known := r.clients.Load(instance)
	if !known {
		made, err := puppetdb.New(puppetdb.Config{Instance: instance, Settings: settings, ProjectDir: r.config.ProjectDir, Warn: r.config.Warn})
		if err != nil {
			return nil, err
		}
		client, _ = r.clients.LoadOrStore(instance, made)
	}
	return client.(*puppetdb.Client), nil
}

type puppetDBArguments struct {
	Query         any      `json:"query"`
	Instance      string   `json:"instance"`
	TargetMapping data.Map `json:"target_mapping"`
}

func (a *puppetDBArguments) read(asked request) error {
	for _, key := range slices.Sorted(maps.Keys(asked.reference)) {
		switch key {
		case "_plugin", "_cache", "query", "instance", "target_mapping":
		case "alias", "config", "facts", "features", "name", "uri", "vars":
			return invalid(asked.plugin, "%q belongs under target_mapping", key)
		default:
			return invalid(asked.plugin, "it takes query, instance and target_mapping, and not %q", key)
		}
	}
	if err := asked.decode(a); err != nil || a.Query != nil {
		return err
	}
	return asked.lacks("query")
}

// factPath parses a leaf of target_mapping other than "certname".
func factPath(lookup any) (path puppetdb.Path, err error) {
	text, _ := lookup.(string)
	steps, isFact := strings.CutPrefix(text, "facts.")
	if !isFact {
		return nil, fault.New(kindFactLookup, "Each value in the puppetdb plugin's target_mapping must be certname, or a fact such as "+
			"facts.networking.ip, and %q is neither. Put constants in the group's data.", fmt.Sprint(lookup))
	}
	for step := range strings.SplitSeq(steps, ".") {
		if position, err := strconv.Atoi(step); err == nil {
			path = append(path, json.Number(strconv.Itoa(position)))
		} else {
			path = append(path, step)
		}
	}
	return path, nil
}

// leafKey names one node's value.
type leafKey struct{ certname, path string }

func keyOf(certname string, path puppetdb.Path) leafKey {
	return leafKey{certname, fmt.Sprintf("%q", path)}
}

func (r *Resolver) puppetDB(ctx context.Context, asked request) (any, error) {
	var args puppetDBArguments
	if err := args.read(asked); err != nil {
		return nil, err
	}
	paths := map[any]puppetdb.Path{}
	if _, err := fillLeaves(args.TargetMapping, func(lookup any) (_ any, err error) {
		if lookup != "certname" {
			paths[lookup], err = factPath(lookup)
		}
		return nil, err
	}); err != nil {
		return nil, err
	}
	client, err := r.puppetDBClient(args.Instance, asked.settings)
	if err != nil {
		return nil, err
	}
	certnames, err := client.Certnames(ctx, args.Query)
	if err != nil {
		return nil, err
	}
	if len(certnames) == 0 {
		r.config.Warn("The puppetdb plugin found no targets, because its query matches no node.")
	}
	leaves, err := client.Leaves(ctx, certnames, slices.Collect(maps.Values(paths)))
	if err != nil {
		return nil, err
	}
	return r.mapNodes(certnames, leaves, args.TargetMapping, paths), nil
}

func (r *Resolver) mapNodes(certnames []string, leaves []puppetdb.Leaf, mapping data.Map, paths map[any]puppetdb.Path) []any {
	values := make(map[leafKey]any, len(leaves))
	for _, leaf := range leaves {
		// A node writes its own facts, and must not have this machine run a plugin.
		if !holdsReference(leaf.Value) {
			values[keyOf(leaf.Certname, leaf.Path)] = leaf.Value
		}
	}
	targets, lacking := make([]any, len(certnames)), map[string][]string{}
	for i, certname := range certnames {
		filled, _ := fillLeaves(mapping, func(lookup any) (any, error) { // This function returns no error.
			if lookup == "certname" {
				return certname, nil
			}
			value, found := values[keyOf(certname, paths[lookup])]
			if fact := fmt.Sprint(lookup); !found {
				lacking[fact] = append(lacking[fact], certname)
			}
			return value, nil
		})
		target := filled.(data.Map)
		if targets[i] = target; target["uri"] == nil && target["name"] == nil {
			target["uri"] = certname
		}
	}
	for _, fact := range slices.Sorted(maps.Keys(lacking)) {
		if nodes := slices.Compact(lacking[fact]); !r.config.PuppetDB.QuietOnMissingFacts {
			r.config.Warn(fmt.Sprintf("PuppetDB has no single value at %s for %s, such as %s.", fact, wire.Plural(len(nodes), "node"), nodes[0]))
		}
	}
	return targets
}
