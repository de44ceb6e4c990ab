package step

import (
	"context"
	"errors"
	"fmt"

	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// BuildTarball packs the modules once for a tree, and stores them so that every worker sends the same.
func (r *Runner) BuildTarball(ctx context.Context, at Attempt, request wire.TarballRequest) (built wire.Tarball, err error) {
	name := fmt.Sprint(request.Step, at.Spec.RequiredModules)
	built.Digest, err = scope.Shared(at.Root, "tarball "+name, func() (string, error) {
		bundle, err := pack(at.Part, request.Step)
		if err != nil {
			return "", err
		}
		return bundle.Digest, r.Store.PutBlob(ctx, store.Scratch(at.Root.Run.ID), "tarball/"+bundle.Digest, bundle.Content)
	})
	built.Refusal, err = at.Refuse(ctx, err)
	return built, err
}

func pack(part *scope.Part, step wire.Step) (puppet.Bundle, error) {
	content, err := part.Root.Content()
	if err != nil {
		return puppet.Bundle{}, err
	}
	synced, err := content.Modules.Synced(part.Spec.RequiredModules)
	if err != nil {
		return puppet.Bundle{}, err
	}
	if step == wire.StepApply {
		return puppet.ApplyBundle(synced)
	}
	return puppet.FactsBundle(synced)
}

func (v *visit) tarball(ctx context.Context) (puppet.Bundle, error) {
	digest := v.stage.Tarball
	return scope.Shared(v.part.Root, digest, func() (puppet.Bundle, error) {
		content, err := v.store.Blob(ctx, store.Scratch(v.part.Run.Root), "tarball/"+digest)
		if errors.Is(err, store.ErrNotFound) { // The first release kept it with the part.
			content, err = v.store.Blob(ctx, store.Scratch(v.part.Run.ID), "tarball/"+digest)
		}
		return puppet.Bundle{Digest: digest, Content: content}, err
	})
}
