package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

func (t *terraformStep) planFiles() terraform.PlanFiles {
	return terraform.PlanFilesIn(t.part.Root.Site.StateDir)
}

func (t *terraformStep) operationID() string { return t.part.OperationID(t.call.Step, 0, t.try) }

// saveTerraformPlan has Terraform write a plan, and moves that to the store.
func (t *terraformStep) saveTerraformPlan(ctx context.Context) error {
	step := terraform.Plan
	if t.part.Spec.Command == wire.TerraformDestroy {
		step = terraform.PlanDestroy
	}
	if t.pinned.RunsRemotely() && t.part.Spec.Command != wire.TerraformApply {
		return t.previewRemotely(ctx, step)
	}
	if err := t.planFiles().Make(t.operationID(), t.part.Run.ID); err != nil {
		return err
	}
	file := t.planFiles().Output(t.operationID())
	return t.journalled(ctx, terraformJob{Invocation: t.invoke(step, file), refine: func(stdout string) (record.Result, error) {
		result, err := t.sealTerraformPlan(ctx, file, stdout)
		if reason, stopped := errors.AsType[journal.Reason](err); stopped {
			return t.stoppedResult(reason, nil), nil
		} else if problem, isFault := errors.AsType[*fault.Error](err); isFault && ctx.Err() == nil {
			return t.failure(problem), nil
		}
		return result, err
	}})
}

func (t *terraformStep) sealTerraformPlan(ctx context.Context, file, stdout string) (record.Result, error) {
	shown, failure, err := t.read(ctx, t.invoke(terraform.Show, file))
	if err != nil {
		return record.Result{}, err
	} else if failure != nil {
		failure.Cause = terraform.Other // Whatever spoiled this one, a fresh one may do.
		return t.failed(nil, failure), nil
	}
	summary, err := terraform.ParsePlan(shown)
	if err != nil {
		return record.Result{}, err
	}
	saved, err := os.ReadFile(file)
	if err != nil {
		return record.Result{}, fault.New(fault.File, "Could not read the saved Terraform plan: %v.", err)
	}
	plan := briefTerraformPlan(summary, t.store.Fingerprint(saved))
	if err := t.store.PutBlob(ctx, store.Scratch(t.part.Run.ID), "plan/"+plan.Digest, saved); err != nil {
		return record.Result{}, err
	}
	return t.planned(stdout, summary, plan), nil
}

func (t *terraformStep) planned(stdout string, summary terraform.PlanSummary, plan wire.TerraformPlanBrief) record.Result {
	return t.succeeded(data.Map{
		"stdout": stdout, "has_changes": plan.HasChanges, "changes": summary.Changes,
		"add": plan.Add, "change": plan.Change, "destroy": plan.Destroy,
	}, wire.TerraformReport{Plan: &plan})
}

// applyTerraformPlan hands Terraform exactly what was reviewed.
func (t *terraformStep) applyTerraformPlan(ctx context.Context) error {
	saved, err := t.store.Blob(ctx, store.Scratch(t.part.Run.ID), "plan/"+t.call.Plan)
	switch {
	case errors.Is(err, store.ErrNotFound) && t.pinned.RunsRemotely() && t.call.Step == wire.StepDestroy:
		return t.destroyAsPreviewed(ctx)
	case errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrDamaged):
		return fault.New(terraform.KindValidation, "The approved Terraform plan is missing from the store, or is damaged. Start a new run.")
	case err != nil:
		return err
	}
	if err := t.planFiles().Make(t.operationID(), t.part.Run.ID); err != nil {
		return err
	}
	file := filepath.Join(job.NewWorkDir(target.Options{Tmpdir: t.planFiles().Dir(t.operationID())}), "plan")
	return t.journalled(ctx, terraformJob{Invocation: t.invoke(terraform.ApplyPlan, file), savedPlan: saved})
}

// removeTerraformPlan keeps the file only if another attempt will come for it. None does if the
// workflow was terminated.
func (t *terraformStep) removeTerraformPlan(ctx context.Context, stepIsOver bool) {
	const patience = 2 * time.Second // The worker may be stopping.
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer stop()
	if stepIsOver || t.runner.HasEnded(ctx, t.part.Run) {
		warnOfPlanFiles(t.part, t.planFiles().Remove(t.operationID()))
	}
}

// sweepTerraformPlans removes what runs left that were terminated while they had no worker.
func (r *Runner) sweepTerraformPlans(ctx context.Context, part *scope.Part) {
	warnOfPlanFiles(part, terraform.PlanFilesIn(part.Root.Site.StateDir).Sweep(func(id string) bool {
		if run, err := r.Store.Run(ctx, id); err == nil && run.Status.IsOpen() {
			return !r.HasEnded(ctx, run)
		}
		return r.Store.MayNeedTerraformPlan(ctx, id)
	}))
}

func warnOfPlanFiles(part *scope.Part, err error) {
	if err != nil {
		part.Root.Warn(fmt.Sprintf("A saved Terraform plan, which may hold secrets, could not be removed: %v.", err))
	}
}

func briefTerraformPlan(summary terraform.PlanSummary, digest string) wire.TerraformPlanBrief {
	const firstChanges, maxAddress = 50, 200
	plan := wire.TerraformPlanBrief{Digest: digest, Add: summary.Add, Change: summary.Change, Destroy: summary.Destroy, HasChanges: summary.HasChanges()}
	for _, change := range terraform.DestroysFirst(summary.Changes)[:min(len(summary.Changes), firstChanges)] {
		plan.First = append(plan.First, fmt.Sprintf("%s %s", change.Action, wire.Shorten(terraform.WithoutKeys(change.Address), maxAddress)))
	}
	plan.More = len(summary.Changes) - len(plan.First)
	return plan
}
