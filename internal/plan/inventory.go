package plan

import (
	"cmp"
	"context"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppetdb"
)

// The inventory is pinned with its plugins' answers, so a replay makes the same changes to it and
// gets the same replies. None of that is logged.

type selectRequest struct {
	// Given has a Name for each Target, which is never taken for a group or a glob.
	Given []struct{ Name, Pattern string } `json:"given"`
}

type selection struct {
	Names []string `json:"names"`
	// Added says that some were new to the inventory.
	Added bool `json:"added"`
}

func (e *evaluation) selectTargets(ctx context.Context, asked selectRequest) (selection, error) {
	found, seen := selection{Names: []string{}}, map[string]bool{}
	for given := asked.Given; len(given) > 0; {
		// Patterns go together, so that one may exclude what another chose.
		var patterns []string
		for ; len(given) > 0 && given[0].Name == ""; given = given[1:] {
			patterns = append(patterns, given[0].Pattern)
		}
		names, err := e.hosts.Select(patterns)
		if err != nil {
			return found, err
		}
		for ; len(given) > 0 && given[0].Name != ""; given = given[1:] {
			names = append(names, given[0].Name)
		}
		for _, name := range names {
			if !seen[name] {
				seen[name], found.Names = true, append(found.Names, name)
			}
		}
	}
	e.search.note(found.Names)
	added := e.hosts.Unrecorded(found.Names)
	found.Added = len(added) > 0
	return found, e.hosts.Apply(ctx, added...)
}

type viewRequest struct {
	Target string `json:"target"`
	// Member is facts or vars, which may be large, or empty for all the others.
	Member string `json:"member"`
}

func (e *evaluation) view(ctx context.Context, asked viewRequest) (any, error) {
	view, err := e.hosts.View(ctx, asked.Target)
	switch asked.Member {
	case "facts":
		return data.Map{"facts": view.Facts}, err
	case "vars":
		return data.Map{"vars": view.Vars}, err
	}
	view.Facts, view.Vars = nil, nil
	return view, err
}

// change returns the names of the targets that it has changed.
func (e *evaluation) change(ctx context.Context, change target.Change) ([]string, error) {
	if err := e.hosts.Apply(ctx, change); err != nil || change.Kind != target.Define {
		return append([]string{}, change.Targets...), err
	}
	// Selecting it would make a glob or a list of some names.
	defined, err := e.hosts.View(ctx, cmp.Or(change.Definition.Name, change.Definition.URI))
	return []string{defined.Name}, err
}

type resolveRequest struct {
	References any `json:"references"`
}

// resolveReferences asks the plugins anew, as hosts may have been made since they last answered.
// The evaluator records what it returns.
func (e *evaluation) resolveReferences(ctx context.Context, asked resolveRequest) (any, error) {
	return e.content.FreshPlugins().Resolve(ctx, asked.References)
}

// askPuppetDB leaves the log to the evaluator, which records a query, and marks a command as begun.
func (e *evaluation) askPuppetDB(ctx context.Context, call puppetdb.Call) (puppetdb.Outcome, error) {
	return call.Perform(ctx, e.content.Plugins.PuppetDB)
}
