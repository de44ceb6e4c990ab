package plan

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
)

// applyArguments are what language/evaluator/apply.rb gives.
type applyArguments struct {
	Scope        json.RawMessage `json:"scope"`
	ScopeTargets []string        `json:"scope_targets"`
	Noop         bool            `json:"noop"`
	Modules      []string        `json:"modules"`
	PuppetDB     string          `json:"puppetdb"`
}

func (e *evaluation) fillApply(ctx context.Context, d *draft) error {
	var given applyArguments
	var variables any
	if err := json.Unmarshal(d.Arguments, &given); err != nil || json.Unmarshal(given.Scope, &variables) != nil {
		return fault.New(kindFatal, "The variables around the apply block nest too deeply.")
	}
	d.title, d.input["no_prep"], d.input["noop"] = "apply catalog", true, given.Noop
	d.sendOnly(given.Modules)

	block := &record.Block{
		Source: d.Source, Scope: []byte(e.root.Unpin(string(given.Scope))), Secrets: e.content.Plugins.SecretsIn(variables),
		Targets: slices.Sorted(slices.Values(given.ScopeTargets)), PuppetDB: given.PuppetDB,
	}
	block.Source.File, d.request.Part.Block = e.root.Unpin(d.Source.File), block
	for names := range slices.Chunk(block.Targets, record.ShelfSize) {
		if err := e.shelve(ctx, block, names); err != nil {
			return err
		}
	}
	slices.Sort(block.Secrets)
	block.Secrets = slices.Compact(block.Secrets)
	return nil
}

// shelve stores some targets as they are now, unless an earlier block has stored the same.
func (e *evaluation) shelve(ctx context.Context, block *record.Block, names []string) (err error) {
	views := make([]target.View, len(names))
	for i, name := range names {
		if views[i], err = e.hosts.View(ctx, name); err != nil {
			return err
		}
		block.Secrets = append(block.Secrets, e.content.Plugins.SecretsIn(views[i].Vars, views[i].Facts, views[i].TransportConfig)...)
	}
	text, err := data.Encode(views)
	if err != nil {
		return err
	}
	shelf := "views/" + e.root.Store.Fingerprint(text)
	block.Shelves = append(block.Shelves, shelf)
	_, err = scope.Shared(e.root, shelf, func() (nothing, error) {
		return nothing{}, e.root.Store.PutBlob(ctx, store.Scratch(e.root.Run.ID), shelf, text)
	})
	return err
}

// sendOnly limits the modules that go to the targets. Nil means all of them, and an empty list none.
func (d *draft) sendOnly(modules []string) {
	if len(modules) > 0 {
		d.input["required_modules"] = modules
	}
	d.request.Part.NoModules = modules != nil && len(modules) == 0
}

type resourcesArguments struct {
	Queries []string `json:"queries"`
}

func fillResources(_ *evaluation, d *draft, given resourcesArguments) error {
	d.title, d.request.Arguments = "gather resources", given.Queries
	return nil
}
