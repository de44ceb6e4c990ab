package report

import (
	"context"
	"errors"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

// Load reads a run's report. The store must stay open while its results are read.
func Load(ctx context.Context, records *store.Store, run record.Run) (*Report, error) {
	report, err := Outline(ctx, records, run)
	if err != nil {
		return nil, err
	}
	if !report.IsTree() {
		report.Calls = nil
	}
	return report, countTargets(ctx, records, report.Calls)
}

// Outline is Load without the calls' Targets and Counts, which take a reading of every target of
// every call. It has a provision's parts as calls.
func Outline(ctx context.Context, records *store.Store, run record.Run) (*Report, error) {
	top := run.ID
	if run.Command == wire.Group {
		top = run.Root
	}
	parts, err := records.Parts(ctx, top)
	if err != nil {
		return nil, err
	}
	report := &Report{Run: run, Elapsed: elapsed(run), Source: run.ItemSource(parts), Results: stored{records}, OpenExcerpt: records.OpenExcerpt}
	if report.Items, err = items(ctx, records, report.Source); err != nil {
		return nil, err
	}
	if problem := run.Ending.Error; problem != nil && problem.Kind == fault.RunFailure {
		report.Subject = Subject(ctx, records, report.Source)
	}
	report.Warnings = func(ctx context.Context) ([]string, error) { return warnings(ctx, records, run) }
	if report.Questions, err = records.Questions(ctx, run.ID); err != nil {
		return nil, err
	}
	if report.Calls = calls(run.ID, parts); report.IsTree() {
		if err = report.loadPlan(ctx, records); err == nil {
			err = report.loadBatches(ctx, records)
		}
		return report, err
	}
	report.Outputs, err = outputs(ctx, records, run, parts)
	return report, err
}

func items(ctx context.Context, records *store.Store, run record.Run) ([]record.Item, error) {
	if !run.Status.IsOpen() {
		return records.Items(ctx, run)
	}
	// The changes are read first, so that one which ends meanwhile is never shown as not tried.
	changes, err := records.InFlight(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	running := map[int]bool{}
	for _, change := range changes {
		running[change.Position] = true
	}
	all, err := records.Items(ctx, run)
	for i, item := range all {
		if running[item.Position] {
			all[i].Status, all[i].Step = Running, ""
		}
	}
	return all, err
}

func elapsed(run record.Run) time.Duration {
	if run.Status.IsOpen() {
		return time.Since(run.CreatedAt)
	}
	return run.FinishedAt.Sub(run.CreatedAt)
}

// Subject is the command, script, task, plan or file that a run names, if it is known.
func Subject(ctx context.Context, records *store.Store, run record.Run) string {
	spec, err := records.Spec(ctx, run.ID)
	if err != nil || spec.Command != wire.RunCommand {
		return spec.Object
	}
	request, _ := records.Request(ctx, spec.Request) // Without it, only an inline command is known.
	return request.Merge(spec).Code
}

func outputs(ctx context.Context, records *store.Store, run record.Run, parts []record.Run) (terraform.Outputs, error) {
	for _, part := range parts {
		if part.Command.IsTerraform() {
			run = part
		}
	}
	text, err := records.Blob(ctx, store.OfRun(run.ID), store.OutputsBlob)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return terraform.ParseOutputs(text)
}

type stored struct{ records *store.Store }

func (s stored) Result(ctx context.Context, run string, item record.Item) (record.Result, error) {
	return s.records.LeanResult(ctx, run, item.Position, item.Step, 0)
}

// TerraformPlan returns what Terraform printed of the plan that waits for an answer.
func TerraformPlan(ctx context.Context, records *store.Store, review record.Review) (string, error) {
	result, err := records.StepResult(ctx, review.Run, 0, wire.StepTerraformPlan, 0)
	if err != nil {
		return "", err
	}
	var plan struct{ Stdout string }
	err = data.Decode(result.Value, &plan)
	return plan.Stdout, err
}
