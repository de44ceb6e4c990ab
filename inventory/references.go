package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

func hasReference(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasReference)
	case data.Map:
		for key, inner := range value {
			if key == "_plugin" || hasReference(inner) {
				return true
			}
		}
	}
	return false
}

// resolve returns value with its references replaced. It hands them to the plugins one by one,
// in a fixed order, so that a failure has a line and prompts do not swap places between runs.
func (i *Inventory) resolve(ctx context.Context, value any, at *yamlfile.Place) (any, error) {
	if schema.IsReference(value) {
		return i.ask(ctx, Resolver.Resolve, value, at)
	}
	if !hasReference(value) {
		return value, nil
	}
	var err error
	if list, isList := value.([]any); isList {
		resolved := make([]any, len(list))
		for index := 0; index < len(list) && err == nil; index++ {
			resolved[index], err = i.resolve(ctx, list[index], at.Item(index))
		}
		return resolved, err
	}
	resolved := maps.Clone(value.(data.Map))
	for _, key := range slices.Sorted(maps.Keys(resolved)) {
		if resolved[key], err = i.resolve(ctx, resolved[key], at.Key(key)); err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func (i *Inventory) resolveTop(ctx context.Context, value any, at *yamlfile.Place) (any, error) {
	return i.ask(ctx, Resolver.ResolveTop, value, at)
}

func (i *Inventory) ask(ctx context.Context, method func(Resolver, context.Context, any) (any, error), value any, at *yamlfile.Place) (any, error) {
	if i.source.Plugins == nil {
		return nil, fault.New(fault.Plugin, "%s: plugins are not available here. Write the value itself.", at)
	}
	resolved, err := method(i.source.Plugins, ctx, value)
	if err == nil {
		return resolved, nil
	}
	if ctx.Err() != nil {
		return nil, err
	}
	failure, isFault := errors.AsType[*fault.Error](err)
	if !isFault {
		return nil, fmt.Errorf("%s: %w", at, err) // keeps an outage of the store from passing for a refusal
	}
	placed := *failure // a copy, because resolvers cache their errors
	placed.Msg = fmt.Sprintf("%s: %s", at, placed.Msg)
	return nil, &placed
}
