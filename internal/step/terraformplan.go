package step

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// planFile is where Terraform writes a plan. It holds the variables in clear, so it is there only
// until it has been sealed in the store.
func (t *terraformVisit) planFile() string {
	return filepath.Join(t.part.Root.Site.StateDir, t.part.OperationID(wire.StepPlan, 0, t.try)+".tfplan")
}

func (t *terraformVisit) savePlan(ctx context.Context) error {
	step := terraform.Plan
	if t.part.Spec.Command == wire.TerraformDestroy {
		step = terraform.PlanDestroy
	}
	process, err := t.config.Job(step, t.planFile())
	if err != nil {
		return err
	}
	return t.journalled(ctx, step, process, func(stdout string) (record.Result, error) {
		result, err := t.sealPlan(ctx, stdout)
		if reason, stopped := errors.AsType[journal.Reason](err); stopped {
			return t.stoppedResult(reason, nil), nil
		}
		return result, err
	})
}

func (t *terraformVisit) sealPlan(ctx context.Context, stdout string) (record.Result, error) {
	shown, failure, err := t.read(ctx, terraform.Show, t.planFile())
	if err != nil {
		return record.Result{}, err
	} else if failure != nil {
		failure.Cause = terraform.Other // Whatever spoiled this plan, a fresh one may do.
		return t.failed(nil, failure), nil
	}
	summary, err := terraform.ParsePlan(shown)
	if err != nil {
		return t.failure(fault.From(err)), nil
	}
	saved, err := os.ReadFile(t.planFile())
	if err != nil {
		return record.Result{}, err
	}
	plan := briefPlan(summary, t.store.Fingerprint(saved))
	if err := t.store.PutBlob(ctx, store.Scratch(t.part.Run.ID), "plan/"+plan.Digest, saved); err != nil {
		return record.Result{}, err
	}
	return t.succeeded(data.Map{
		"stdout": stdout, "has_changes": plan.HasChanges, "changes": summary.Changes,
		"add": plan.Add, "change": plan.Change, "destroy": plan.Destroy,
	}, wire.TerraformReport{Plan: &plan}), nil
}

func briefPlan(summary terraform.PlanSummary, digest string) wire.Plan {
	const firstChanges, maxAddress = 50, 200
	plan := wire.Plan{Digest: digest, Add: summary.Add, Change: summary.Change, Destroy: summary.Destroy, HasChanges: summary.HasChanges()}
	for _, change := range summary.Changes[:min(len(summary.Changes), firstChanges)] {
		plan.First = append(plan.First, fmt.Sprintf("%s %s", change.Action, wire.Shorten(terraform.WithoutKeys(change.Address), maxAddress)))
	}
	return plan
}
