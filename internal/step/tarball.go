package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// BuildTarball packs the modules once for a tree, and stores them so that every worker sends the same.
func (r *Runner) BuildTarball(ctx context.Context, at Attempt, request wire.TarballRequest) (built wire.Tarball, err error) {
	name := fmt.Sprint(request.Step, at.Spec.RequiredModules, planArguments(at.Part).NoModules)
	built.Digest, err = scope.Shared(at.Root, "tarball "+name, func() (string, error) {
		bundle, err := pack(at.Part, request.Step)
		if err != nil {
			return "", err
		}
		return bundle.Digest(), saveBundle(ctx, r.Store, at.Root.Run.ID, bundle)
	})
	built.Refusal, err = at.Refuse(ctx, err)
	return built, err
}

func pack(part *scope.Part, step wire.Step) (puppet.Bundle, error) {
	content, err := part.Root.Content()
	if err != nil {
		return nil, err
	}
	synced, err := content.Modules.Synced(part.Spec.RequiredModules)
	if err != nil {
		return nil, err
	}
	if planArguments(part).NoModules {
		synced = nil
	}
	if step == wire.StepApply {
		return puppet.ApplyBundle(synced, puppet.Repacked)
	}
	return puppet.FactsBundle(synced, puppet.Repacked)
}

// saveBundle writes the archives that no earlier run has stored, and the list of them all.
func saveBundle(ctx context.Context, kept *store.Store, root string, bundle puppet.Bundle) error {
	contents := make([]store.Content, len(bundle))
	for i, archive := range bundle {
		contents[i] = store.Content{Digest: store.Digest(archive.Digest), Open: archive.Open}
	}
	if err := kept.Hold(ctx, store.OfRun(root), contents...); errors.Is(err, store.ErrChanged) {
		return fault.New(fault.File, "The modules changed while they were being packed for the targets. Run the command again.")
	} else if err != nil {
		return err
	}
	index, err := data.Encode(bundle)
	if err != nil {
		return err
	}
	return kept.PutBlob(ctx, store.Scratch(root), "bundle/"+bundle.Digest(), index)
}

// tarball is the stage's modules.
func (v *visit) tarball(ctx context.Context) (puppet.Bundle, error) {
	bundle, err := scope.Shared(v.part.Root, v.stage.Tarball, func() (puppet.Bundle, error) {
		return loadBundle(ctx, v.store, v.part.Run, v.stage.Tarball)
	})
	return readingFrom(ctx, v.part.Root, bundle), err
}

func loadBundle(ctx context.Context, kept *store.Store, run record.Run, digest string) (bundle puppet.Bundle, err error) {
	index, err := kept.Blob(ctx, store.Scratch(run.Root), "bundle/"+digest)
	if errors.Is(err, store.ErrNotFound) { // The first release kept one archive, whole, with the part.
		whole, err := kept.Blob(ctx, store.Scratch(run.ID), "tarball/"+digest)
		return puppet.Bundle{puppet.ArchiveOf(whole)}, err
	} else if err != nil {
		return nil, err
	}
	err = data.Decode(index, &bundle)
	return bundle, err
}

// readingFrom gives one attempt its own copy, whose archives leave the store only if the target
// lacks them. All targets share one reading of the first few.
func readingFrom(ctx context.Context, root *scope.Root, shared puppet.Bundle) puppet.Bundle {
	bundle, room := slices.Clone(shared), int64(4<<20)
	for i, archive := range bundle {
		if archive.Open != nil {
			continue
		}
		open := func() io.Reader { return root.Store.OpenContent(ctx, store.Digest(archive.Digest)) }
		bundle[i].Open = func() (io.ReadCloser, error) { return io.NopCloser(open()), nil }
		if room -= archive.Size; room >= 0 {
			bundle[i].Open = func() (io.ReadCloser, error) {
				content, err := scope.Shared(root, "archive/"+archive.Digest, func() ([]byte, error) { return io.ReadAll(open()) })
				return io.NopCloser(bytes.NewReader(content)), err
			}
		}
	}
	return bundle
}
