package step

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppet"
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
func (v *visit) manifest(ctx context.Context) (puppet.Manifest, error) {
	block := planArguments(v.part).Block
	if block == nil {
		return scope.Once(v.part, readManifest)
	}
	reader := &blockReader{store: v.store, root: v.part.Run.Root, block: block}
	return puppet.Manifest{
		Name: block.Source.File, Code: block.Source.Code, Line: block.Source.Line, Column: block.Source.Column,
		Scope: &puppet.Scope{
			Variables: block.Scope, Secrets: block.Secrets,
			Read: func(query puppet.Query) ([]byte, error) { return reader.read(ctx, query) },
		},
	}, nil
}

// blockReader gives one compile the targets and results that the block's variables refer to.
type blockReader struct {
	store *store.Store
	root  string
	block *record.Block
	// views are those of the shelf that was read last.
	shelf string
	views []json.RawMessage
}

func (r *blockReader) read(ctx context.Context, query puppet.Query) ([]byte, error) {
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

func (r *blockReader) view(ctx context.Context, name string) ([]byte, error) {
	at, found := slices.BinarySearch(r.block.Targets, name)
	if !found {
		return []byte("null"), nil
	}
	if shelf := r.block.Shelves[at/record.ShelfSize]; shelf != r.shelf {
		text, err := r.store.Blob(ctx, store.Scratch(r.root), shelf)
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
