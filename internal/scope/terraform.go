package scope

import (
	"context"
	"errors"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

const terraformPinBlob = "terraform-pin"

// TerraformPin is the state that a Terraform run is tied to.
type TerraformPin struct {
	terraform.Pinned
	// HomeQueue names the machine whose files it speaks of.
	HomeQueue string `json:"home_queue"`
}

// TerraformPinOf returns a run's pin, or store.ErrNotFound.
func (r *Root) TerraformPinOf(ctx context.Context, run string) (pin TerraformPin, err error) {
	text, err := r.Store.Blob(ctx, store.OfRun(run), terraformPinBlob)
	if err != nil {
		return pin, err
	}
	return pin, data.Decode(text, &pin)
}

// PinTerraform ties a run to a state.
func (p *Part) PinTerraform(ctx context.Context, pin TerraformPin) error {
	text, err := data.Encode(pin)
	if err != nil {
		return err
	}
	return p.Root.Store.PutBlob(ctx, store.OfRun(p.Run.ID), terraformPinBlob, text)
}

// provisioned returns the state that a provision, or the one that it retries, has applied.
func (r *Root) provisioned(ctx context.Context) (*terraform.Pinned, error) {
	if r.Spec.Command != wire.Provision {
		return nil, nil
	}
	parts, err := r.Store.Parts(ctx, r.Run.ID)
	if err != nil {
		return nil, err
	}
	applier := r.Request.SameStateAs
	for _, part := range parts {
		if part.Command.IsTerraform() {
			applier = part.ID
		}
	}
	pin, err := r.TerraformPinOf(ctx, applier)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil // It was pruned, or is from a release that pinned nothing.
	}
	return &pin.Pinned, err
}
