package step

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
)

// selectState works out the state that a run's settings mean just now.
func selectState(part *scope.Part) (terraform.Pinned, error) {
	vars, err := terraform.VarsFromData(part.Spec.Vars)
	if err != nil {
		return terraform.Pinned{}, err
	}
	given := part.Spec.Terraform
	config, err := terraform.Config{
		Binary: given.Binary, Dir: given.Dir, State: given.State, StateOut: given.StateOut, Workspace: given.Workspace,
		Targets: given.Targets, VarFiles: given.VarFiles, BackendConfig: part.Spec.BackendConfig, Vars: vars,
	}.Resolve(part.Root.Site.Project.Dir)
	if err != nil {
		// A plan expects the kind that Terraform's own complaint would have.
		if problem := fault.From(err); part.Request.Part != nil && problem.Details[terraform.DetailVarFile] != nil {
			problem.Kind = fault.Kind("terraform/" + part.Spec.Command.FinalStep() + "-error")
			err = problem
		}
		return terraform.Pinned{}, err
	}
	pinned, err := config.Pin(filepath.Join(part.Root.Site.StateDir, "terraform-data"))
	if err == nil && given.RequireApproval {
		err = pinned.CheckCanSavePlan()
	}
	return pinned, err
}

// beginPinned ties a run to a state as it begins. A pin from another machine is that of an attempt
// which never got the run under way.
func (r *Runner) beginPinned(ctx context.Context, part *scope.Part) (terraform.Pinned, error) {
	switch pin, err := part.Root.TerraformPinOf(ctx, part.Run.ID); {
	case errors.Is(err, store.ErrNotFound):
	case err != nil || pin.HomeQueue == r.HomeQueue:
		return pin.Pinned, err
	default:
		if err := r.Store.LeaveQueue(ctx, part.Run.ID); err != nil {
			return terraform.Pinned{}, err
		}
	}
	return r.pin(ctx, part)
}

// pinned returns the state that a run is tied to. Release 46f195f tied its runs to none, so those
// are tied at their next step.
func (r *Runner) pinned(ctx context.Context, part *scope.Part) (terraform.Pinned, error) {
	if pin, err := part.Root.TerraformPinOf(ctx, part.Run.ID); !errors.Is(err, store.ErrNotFound) {
		return pin.Pinned, err
	}
	return r.pin(ctx, part)
}

func (r *Runner) pin(ctx context.Context, part *scope.Part) (terraform.Pinned, error) {
	selected, err := selectState(part)
	if err == nil {
		err = r.checkSameState(ctx, part, selected)
	}
	if err == nil {
		err = part.PinTerraform(ctx, scope.TerraformPin{Pinned: selected, HomeQueue: r.HomeQueue})
	}
	return selected, err
}

// checkSameState refuses a state other than the one that the run already waits for, or that the
// run which it retries acted on.
func (r *Runner) checkSameState(ctx context.Context, part *scope.Part, selected terraform.Pinned) error {
	const refusal = "The backend or workspace of %s is not the one that the run %s began with. Select that one again and retry, or start a new run."
	if earlier := part.Request.SameStateAs; earlier != "" {
		pin, err := part.Root.TerraformPinOf(ctx, earlier)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		// Another machine may well have the same state under another path.
		if err == nil && pin.Dir == selected.Dir && pin.StateKey != selected.StateKey {
			return fault.New(terraform.KindValidation, refusal, selected.Dir, earlier)
		}
	}
	queuedFor, err := r.Store.QueuedFor(ctx, part.Run.ID)
	if err == nil && queuedFor != "" && queuedFor != selected.StateKey && len(selected.BackendConfig) == 0 {
		return fault.New(terraform.KindValidation, refusal, selected.Dir, part.Run.Root)
	}
	return err
}
