package client

import (
	"context"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// Report is a run with its targets. Their results are read one at a time, as they can be large.
type Report struct {
	Run record.Run
	// Source holds the items: the run itself, or the part of it that got furthest.
	Source record.Run
	Items  []record.Item
	// Outputs is nil unless Terraform's outputs were read. It includes sensitive values.
	Outputs terraform.Outputs

	records *store.Store
}

// Load reads a run's report.
func Load(ctx context.Context, records *store.Store, run record.Run) (*Report, error) {
	parts, err := records.Parts(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	report := &Report{Run: run, Source: run.ItemSource(parts), records: records}
	withOutputs := run
	for _, part := range parts {
		if part.Command.IsTerraform() {
			withOutputs = part
		}
	}
	if report.Items, err = records.Items(ctx, report.Source); err != nil {
		return nil, err
	}
	outputs, err := records.Blob(ctx, store.OfRun(withOutputs.ID), store.OutputsBlob)
	if errors.Is(err, store.ErrNotFound) {
		return report, nil
	} else if err == nil {
		report.Outputs, err = terraform.ParseOutputs(outputs)
	}
	return report, err
}

// Result returns the result that speaks for an item. It is empty for a target that was not tried.
func (r *Report) Result(ctx context.Context, item record.Item) (record.Result, error) {
	if item.Step == "" {
		return record.Result{Status: item.Status}, nil
	}
	return r.records.StepResult(ctx, r.Source.ID, item.Position, item.Step, 0)
}

// Elapsed is how long the run took, or has taken so far.
func (r *Report) Elapsed() time.Duration {
	if r.Run.Status.IsOpen() {
		return time.Since(r.Run.CreatedAt)
	}
	return r.Run.FinishedAt.Sub(r.Run.CreatedAt)
}

// PlanUnderReview returns the result of the plan that the run waits on.
func PlanUnderReview(ctx context.Context, records *store.Store, run record.Run) (record.Result, error) {
	return records.StepResult(ctx, run.Review.Run, 0, wire.StepPlan, 0)
}

// Subject returns the command, script, task or file that the run names, if it can be read.
func (r *Report) Subject(ctx context.Context) string {
	spec, err := r.records.Spec(ctx, r.Source.ID)
	if err != nil || spec.Command != wire.RunCommand {
		return spec.Object
	}
	request, _ := r.records.Request(ctx, spec.Request) // Without it, only an inline command is known.
	return request.Merge(spec).Code
}
