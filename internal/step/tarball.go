package step

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/puppet"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// BuildTarball packs the modules once for a tree, and stores them so that every worker sends the same.
func (r *Runner) BuildTarball(ctx context.Context, at Attempt, request wire.TarballRequest) (built wire.Tarball, err error) {
	name := fmt.Sprint(request.Step, at.Spec.RequiredModules)
	built.Digest, err = scope.Shared(at.Root, "tarball "+name, func() (string, error) {
		owner := store.Scratch(at.Root.Run.ID)
		bundle, err := pack(at.Part, request.Step, keepIn(ctx, r.Store, owner))
		if err != nil {
			return "", err
		}
		index, err := data.Encode(bundle)
		if err != nil {
			return "", err
		}
		return bundle.Digest(), r.Store.PutBlob(ctx, owner, "bundle/"+bundle.Digest(), index)
	})
	built.Refusal, err = at.Refuse(ctx, err)
	return built, err
}

func pack(part *scope.Part, step wire.Step, keep puppet.Keep) (puppet.Bundle, error) {
	content, err := part.Root.Content()
	if err != nil {
		return nil, err
	}
	synced, err := content.Modules.Synced(part.Spec.RequiredModules)
	if err != nil {
		return nil, err
	}
	if step == wire.StepApply {
		return puppet.ApplyBundle(synced, keep)
	}
	return puppet.FactsBundle(synced, keep)
}

func keepIn(ctx context.Context, kept *store.Store, owner store.Owner) puppet.Keep {
	return func(pack func(io.Writer) error) (puppet.Archive, error) {
		hash, size := sha256.New(), new(counter)
		if err := pack(io.MultiWriter(hash, size)); err != nil {
			return puppet.Archive{}, err
		}
		archive := puppet.Archive{Digest: hex.EncodeToString(hash.Sum(nil)), Size: int64(*size)}
		packed, packing := io.Pipe()
		defer packed.Close()
		go func() { packing.CloseWithError(pack(packing)) }()
		return archive, kept.PutStream(ctx, owner, "archive/"+archive.Digest, packed)
	}
}

type counter int64

func (c *counter) Write(chunk []byte) (int, error) {
	*c += counter(len(chunk))
	return len(chunk), nil
}

// tarball is the stage's modules. An archive leaves the store only for a target that lacks it.
func (v *visit) tarball(ctx context.Context) (puppet.Bundle, error) {
	owner := store.Scratch(v.part.Run.Root)
	index, err := v.store.Blob(ctx, owner, "bundle/"+v.stage.Tarball)
	if errors.Is(err, store.ErrNotFound) {
		return v.wholeTarball(ctx)
	} else if err != nil {
		return nil, err
	}
	var bundle puppet.Bundle
	err = data.Decode(index, &bundle)
	for i, archive := range bundle {
		bundle[i].Open = func() (io.ReadCloser, error) {
			return io.NopCloser(v.store.OpenStream(ctx, owner, "archive/"+archive.Digest)), nil
		}
	}
	return bundle, err
}

// wholeTarball is how the first release kept the modules: in one archive, with the part.
func (v *visit) wholeTarball(ctx context.Context) (puppet.Bundle, error) {
	return scope.Shared(v.part.Root, v.stage.Tarball, func() (puppet.Bundle, error) {
		content, err := v.store.Blob(ctx, store.Scratch(v.part.Run.ID), "tarball/"+v.stage.Tarball)
		return puppet.Bundle{puppet.ArchiveOf(content)}, err
	})
}
