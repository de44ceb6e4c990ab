package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet/rivet/internal/bolt/puppettype"
	"github.com/rivet/rivet/internal/data"
)

type terraformArguments struct {
	Dir           string   `json:"dir"`
	State         string   `json:"state"`
	Backend       string   `json:"backend"`
	Workspace     string   `json:"workspace"`
	BackendConfig []string `json:"backend_config"`
	ResourceType  string   `json:"resource_type"`
	TargetMapping data.Map `json:"target_mapping"`
}

func (a *terraformArguments) read(asked request) error {
	switch err := asked.decode(a); {
	case err != nil:
		return err
	case a.Dir == "":
		return asked.lacks("dir")
	case a.Backend != "remote" && (a.Workspace != "" || len(a.BackendConfig) > 0):
		return asked.failed("workspace and backend_config need `backend: remote`")
	case a.ResourceType == "":
		return asked.lacks("resource_type")
	case a.TargetMapping == nil:
		return asked.lacks("target_mapping")
	case a.TargetMapping["name"] == nil && a.TargetMapping["uri"] == nil:
		return asked.failed("target_mapping needs a name or a uri")
	}
	return nil
}

func (r *Resolver) terraform(ctx context.Context, asked request) (any, error) {
	var args terraformArguments
	if err := args.read(asked); err != nil {
		return nil, err
	}
	wanted, err := puppettype.CompileRegexp(args.ResourceType)
	if err != nil {
		return nil, asked.failed("resource_type is not a valid regular expression: %v", err)
	}
	source := r.stateSource(args)
	resources, err := r.state(ctx, source)
	if errors.Is(err, errNoState) {
		r.config.Warn(fmt.Sprintf("The terraform plugin found no targets, because %v.", err))
		return []any{}, nil
	}
	if err != nil {
		return nil, asked.failed("could not read %v: %v", source, err)
	}
	targets, err := mapResources(resources, wanted, args.TargetMapping)
	if err != nil {
		return nil, asked.failed("in %v, %v", source, err)
	}
	if len(targets) == 0 {
		r.config.Warn(fmt.Sprintf("The terraform plugin found no targets: %q matches none of the %d resources in %v.",
			args.ResourceType, len(resources), source))
	}
	return targets, nil
}

func mapResources(resources []resource, wanted *puppettype.Regexp, mapping data.Map) ([]any, error) {
	targets := []any{}
	for _, candidate := range resources {
		matched, err := wanted.Match(candidate.key)
		if err != nil {
			return nil, err
		}
		if !matched {
			continue
		}
		mapped, err := fillLeaves(mapping, candidate.attribute)
		if err != nil {
			return nil, err
		}
		targets = append(targets, mapped)
	}
	return targets, nil
}

// fillLeaves copies a target_mapping, replacing all that is neither a list nor a map.
func fillLeaves(mapping any, replace func(leaf any) (any, error)) (filled any, err error) {
	switch mapping := mapping.(type) {
	case []any:
		items := make([]any, len(mapping))
		for i, item := range mapping {
			if items[i], err = fillLeaves(item, replace); err != nil {
				return nil, err
			}
		}
		return items, nil
	case data.Map:
		fields := make(data.Map, len(mapping))
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			if fields[key], err = fillLeaves(mapping[key], replace); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return replace(mapping)
}

func (r resource) attribute(leaf any) (any, error) {
	path, isText := leaf.(string)
	if !isText {
		return nil, errors.New("target_mapping holds a value that is not an attribute's name. Put constants in the group's data")
	}
	var value any = r.attributes
	for step := range strings.SplitSeq(path, ".") {
		if value = child(value, step); value == nil {
			return nil, fmt.Errorf("the resource %s has no value for %q. Each string in target_mapping names an attribute; "+
				"put constants in the group's data", r.key, path)
		}
	}
	return value, nil
}

func child(parent any, step string) any {
	switch parent := parent.(type) {
	case data.Map:
		return parent[step]
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= -len(parent) && i < len(parent) {
			return parent[(i+len(parent))%len(parent)]
		}
	}
	return nil
}
