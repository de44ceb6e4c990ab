package activities

import (
	"context"

	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// buildTarball packs the modules once, and stores them so that every worker sends the same.
func buildTarball(ctx context.Context, s *session, request wire.TarballRequest) (built wire.Tarball, err error) {
	bundle, err := s.pack(request.Step)
	if err != nil {
		built.Refusal, err = s.refuse(ctx, err)
		return built, err
	}
	s.mutex.Lock()
	s.tarballs[bundle.Digest] = bundle
	s.mutex.Unlock()
	return wire.Tarball{Digest: bundle.Digest}, s.store.PutBlob(ctx, store.Scratch(s.run.ID), "tarball/"+bundle.Digest, bundle.Content)
}

func (s *session) pack(step wire.Step) (puppet.Bundle, error) {
	content, err := s.content()
	if err != nil {
		return puppet.Bundle{}, err
	}
	synced, err := content.Modules.Synced(s.spec.RequiredModules)
	if err != nil {
		return puppet.Bundle{}, err
	}
	if step == wire.StepApply {
		return puppet.ApplyBundle(synced)
	}
	return puppet.FactsBundle(synced)
}

func (v *visit) tarball(ctx context.Context) (puppet.Bundle, error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	digest := v.stage.Tarball
	if _, loaded := v.tarballs[digest]; !loaded {
		content, err := v.store.Blob(ctx, store.Scratch(v.run.ID), "tarball/"+digest)
		if err != nil {
			return puppet.Bundle{}, err
		}
		v.tarballs[digest] = puppet.Bundle{Digest: digest, Content: content}
	}
	return v.tarballs[digest], nil
}
