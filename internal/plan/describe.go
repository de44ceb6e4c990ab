package plan

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/site"
)

// Description is what a plan says of itself.
type Description struct {
	Name string `json:"-"`
	// Error is set, and nothing else, for a plan that cannot be loaded.
	Error *fault.Error `json:"error"`

	Summary    string      `json:"summary"`
	Docstring  string      `json:"docstring"`
	Private    bool        `json:"private"`
	Parameters []Parameter `json:"parameters"`
}

// Parameter has Bolt's JSON, once its name is taken out.
type Parameter struct {
	Name      string `json:"name,omitempty"`
	Type      string `json:"type"`
	Sensitive bool   `json:"sensitive"`
	// Default is source text in a Puppet plan, and the value itself in a YAML one.
	Default     json.RawMessage `json:"default_value,omitempty"`
	Description string          `json:"description,omitempty"`
}

// Brief is what a list shows.
func (d Description) Brief() string { return cmp.Or(d.Summary, d.Docstring) }

// Describe loads plans as a run would, and evaluates nothing.
func Describe(ctx context.Context, at *site.Site, content *site.Content, names []string) ([]Description, error) {
	if len(names) == 0 {
		return nil, nil
	}
	ruby, err := startEvaluator(ctx, at, content, "RIVET_DESCRIBE=1")
	if err != nil {
		return nil, err
	}
	defer ruby.close()
	limits := DefaultLimits()
	defer ruby.watch(ctx, limits.Memory)()

	if _, err = ruby.receive(limits); err == nil {
		err = ruby.reply(reply{Value: names})
	}
	described := make([]Description, len(names))
	for i, name := range names {
		var told request
		if err == nil {
			told, err = ruby.receive(limits)
		}
		if err == nil {
			err = data.Decode(told.body, &described[i])
		}
		if err != nil {
			return nil, cmp.Or[error](ctx.Err(), fault.New(fault.Engine, "Puppet stopped while it read the plan %s: %v.", name, err))
		}
		described[i].Name, described[i].Error = name, withModuleHint(described[i].Error, content)
	}
	return described, nil
}

// withModuleHint says how to get a name that Puppet did not find. It takes nil.
func withModuleHint(problem *fault.Error, content *site.Content) *fault.Error {
	if problem == nil || (problem.Kind != kindFatal && problem.Kind != kindUnknownPlan) {
		return problem
	}
	hinted := *problem
	hinted.Msg += puppet.ModuleHint(problem.Msg, content.Modules)
	return &hinted
}
