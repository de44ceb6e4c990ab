package plan

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/inventory"
)

// order has the evaluator run the plan once.
type order struct {
	Plan   string            `json:"plan"`
	Params json.RawMessage   `json:"params,omitempty"`
	Pairs  map[string]string `json:"pairs,omitempty"`
	// Targets is what -t gives the plan, if anything.
	Targets *string `json:"targets,omitempty"`
	RunAs   string  `json:"run_as,omitempty"`
	// ID, if set, begins the IDs of all its calls, and Group holds them.
	ID    string `json:"id,omitempty"`
	Group string `json:"group,omitempty"`
	// Check asks only whether the plan would accept its parameters, and take the targets in
	// batches, unless it is to be run Whole.
	Check bool `json:"check,omitempty"`
	Whole bool `json:"whole,omitempty"`
	Retry bool `json:"retry,omitempty"`
}

// next is the top level of a run: the evaluator asks what to run until there is nothing more.
func (e *evaluation) next(ctx context.Context, _ nothing) (order, error) {
	spec, request := e.root.Spec, e.root.Request
	switch {
	case e.rolling != nil:
		return e.nextBatch(ctx)
	case len(e.outcomes) > 0 && !e.log.isLive():
		return order{}, e.log.diverged(record.PlanEntry{Kind: record.PlanStart})
	case len(e.outcomes) > 0:
		return order{}, errOver
	case spec.Object == "":
		return order{}, halt{fault.New(fault.Usage, `No plan was named. Add it to the input, as in {"plan": "site::deploy"}.`)}
	}
	next := order{Plan: spec.Object, Params: request.PlanParams, Pairs: request.Pairs, RunAs: spec.RunAs, Retry: e.retry != nil}
	patterns, err := e.patterns(ctx)
	if len(spec.Targets) > 0 || spec.Query != "" {
		if next.Targets = new(strings.Join(patterns, ",")); err == nil {
			err = e.checkGiven(patterns)
		}
	}
	if spec.Params != nil && err == nil {
		next.Params, err = data.Encode(spec.Params)
	}
	if rolls(spec) && err == nil {
		next, err = e.beginRoll(next, patterns)
	}
	if problem := refusal(ctx, err); problem != nil {
		err = halt{problem}
	}
	return next, err
}

// patterns are logged, since stored facts or PuppetDB may choose them.
func (e *evaluation) patterns(ctx context.Context) (patterns []string, err error) {
	if e.log.nextIs(record.PlanStart) {
		start, err := e.log.pop(ctx)
		return start.Targets, err
	}
	if err := e.warnOfTerraform(ctx); err != nil {
		return nil, err
	}
	spec := e.root.Spec
	if (spec.Where != "" || spec.Query != "") && e.retry != nil && e.retry.Patterns != nil {
		patterns = e.retry.Patterns // A target that is half done may have stopped matching.
	} else {
		patterns, err = e.choosePatterns(ctx)
	}
	if err == nil {
		e.log.add(record.PlanEntry{Kind: record.PlanStart, Function: spec.Object, Targets: patterns})
	}
	return patterns, err
}

func (e *evaluation) choosePatterns(ctx context.Context) ([]string, error) {
	spec := e.root.Spec
	patterns, err := e.content.Patterns(ctx, e.hosts, spec.Targets, spec.Query)
	if patterns = inventory.Excluding(patterns, spec.Exclude); err != nil || spec.Where == "" {
		return patterns, err
	}
	names, err := e.hosts.Select(patterns)
	if err != nil {
		return nil, err
	}
	stored := facts.Fleet{Store: e.root.Store, Inventory: e.hosts, Key: e.content.InventoryKey()}
	return stored.Narrow(ctx, names, spec.Where, e.root.Warn)
}

func (e *evaluation) keepOutcome(_ context.Context, outcome record.PlanOutcome) error {
	if outcome.Error != nil {
		outcome.Error = e.root.UnpinError(outcome.Error)
	}
	for _, document := range []record.Document{outcome.Value, outcome.Details} {
		for i := range document {
			piece := &document[i]
			if piece.Text != "" || piece.File != "" {
				piece.Text, piece.File = e.root.Unpin(piece.Text), e.root.Unpin(piece.File)
			}
		}
	}
	e.outcomes = append(e.outcomes, outcome)
	return nil
}

// realFiles says where the user's own files are, as opposed to the run's copy of them.
type realFiles struct {
	Project string            `json:"project"`
	Modules map[string]string `json:"modules"`
}

func (e *evaluation) files(context.Context, nothing) (realFiles, error) {
	files := realFiles{Project: e.content.Project.Dir, Modules: map[string]string{}}
	for _, module := range e.content.Modules.All() {
		files.Modules[module.Name] = e.root.Unpin(module.Dir)
	}
	return files, nil
}
