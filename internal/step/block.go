package step

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/puppetdb"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// planArguments are empty unless the run is a plan's call.
func planArguments(part *scope.Part) record.PartArguments {
	if part.Request.Part == nil {
		return record.PartArguments{}
	}
	return *part.Request.Part
}

// manifest is what to compile: a plan's block, which the evaluator has checked, or the run's own.
func (v *visit) manifest() (puppet.Manifest, error) {
	block := planArguments(v.part).Block
	reader := &blockReader{store: v.store, root: v.part.Root, block: cmp.Or(block, &record.Block{})}
	if block == nil {
		manifest, err := scope.Once(v.part, readManifest)
		manifest.Scope = &puppet.Scope{Read: reader.read}
		return manifest, err
	}
	return puppet.Manifest{
		Name: block.Source.File, Code: block.Source.Code, Line: block.Source.Line, Column: block.Source.Column,
		Scope: &puppet.Scope{Variables: block.Scope, Secrets: block.Secrets, Read: reader.read},
	}, nil
}

// blockReader gives one compile the targets and results that the block's variables refer to, and
// PuppetDB's answers.
type blockReader struct {
	store *store.Store
	root  *scope.Root
	block *record.Block
	// views are those of the shelf that was read last.
	shelf string
	views []json.RawMessage
}

func (r *blockReader) read(ctx context.Context, query puppet.Query) ([]byte, error) {
	if query.PuppetDB != nil {
		return r.askPuppetDB(ctx, *query.PuppetDB)
	}
	if query.Target != "" {
		return r.view(ctx, query.Target)
	}
	result, err := r.store.StepResult(ctx, query.Run, query.Position, wire.Step(query.Step), 0)
	if err != nil {
		return nil, err
	}
	result.Action = cmp.Or(result.Action, query.Step)
	return data.Encode(result.At("", 0))
}

func (r *blockReader) askPuppetDB(ctx context.Context, call puppetdb.Call) ([]byte, error) {
	content, err := r.root.Content()
	if err != nil {
		return nil, err
	}
	// A compile may be repeated, so it only reads.
	call.Instance, call.Command = cmp.Or(call.Instance, r.block.PuppetDB), nil
	outcome, err := call.Perform(ctx, content.Plugins.PuppetDB)
	if err != nil {
		return nil, err
	}
	return data.Encode(outcome)
}

func (r *blockReader) view(ctx context.Context, name string) ([]byte, error) {
	at, found := slices.BinarySearch(r.block.Targets, name)
	if !found {
		return []byte("null"), nil
	}
	if shelf := r.block.Shelves[at/record.ShelfSize]; shelf != r.shelf {
		text, err := r.store.Blob(ctx, store.Scratch(r.root.Run.ID), shelf)
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &r.views); err != nil {
			return nil, err
		}
		r.shelf = shelf
	}
	return r.views[at%record.ShelfSize], nil
}
