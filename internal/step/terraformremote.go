package step

import (
	"context"
	"fmt"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/terraform"
)

// previewRemotely makes a Terraform plan that is only shown, for a backend that works elsewhere.
func (t *terraformStep) previewRemotely(ctx context.Context, step terraform.Step) error {
	return t.journalled(ctx, terraformJob{Invocation: t.invoke(step, ""), refine: func(stdout string) (record.Result, error) {
		summary, err := terraform.ParsePlanText(stdout)
		if err != nil {
			return t.failure(fault.From(err)), nil
		}
		return t.planned(stdout, summary, briefTerraformPlan(summary, t.previewDigest(summary))), nil
	}})
}

func (t *terraformStep) previewDigest(summary terraform.PlanSummary) string {
	return t.store.Fingerprint(fmt.Append(nil, summary))
}

// destroyAsPreviewed has no saved Terraform plan to hold the destroy to, so it looks once more.
func (t *terraformStep) destroyAsPreviewed(ctx context.Context) error {
	if !t.resuming {
		stdout, failure, err := t.read(ctx, t.invoke(terraform.Recheck, ""))
		if err != nil {
			return err
		} else if failure != nil {
			return t.keep(ctx, t.failed(nil, failure))
		}
		summary, err := terraform.ParsePlanText(string(stdout))
		if err != nil {
			return err
		} else if t.previewDigest(summary) != t.call.Plan {
			return fault.New(terraform.KindValidation, "The resources to destroy are not those that were shown, so this step destroyed none. Start a new run.")
		}
	}
	return t.journalled(ctx, terraformJob{Invocation: t.invoke(terraform.Destroy, "")})
}
