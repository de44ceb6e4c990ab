package render

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/runs"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/work"
)

// RunOptions adjust how a run is shown.
type RunOptions struct {
	ShowSensitive bool
	// Resume is the command that gives a run its worker back, if it has lost it.
	Resume string
	// Streamed says that the output has been shown already.
	Streamed bool
	// Verbose shows people each result whole, instead of its gist.
	Verbose bool
}

func (o RunOptions) outputs(report *runs.Report) terraform.Outputs {
	if o.ShowSensitive {
		return report.Outputs
	}
	return report.Outputs.Redacted()
}

type jsonItem struct {
	Target         string          `json:"target"`
	Action         string          `json:"action"`
	Object         *string         `json:"object"`
	Status         work.Status     `json:"status"`
	Value          json.RawMessage `json:"value"`
	CompletedSteps []work.Step     `json:"completed_steps"`
}

// RunJSON writes the one JSON shape of a run.
func RunJSON(ctx context.Context, out io.Writer, report *runs.Report, options RunOptions) error {
	run := report.Run
	object := NewObject(out)
	object.Set("run_id", run.ID)
	object.Set("status", run.Status)
	object.Set("target_count", len(report.Items))
	object.Set("elapsed_time", int(report.Elapsed().Seconds()))
	object.Set("command", run.Command)
	object.Set("started_by", run.Origin.By)
	object.Set("started_at", run.CreatedAt)
	object.Set("arguments", append([]string{}, run.Origin.Arguments...))
	if options.Resume != "" {
		object.Set("resume", options.Resume)
	}
	if run.Review != nil {
		object.Set("plan", run.Review.Plan)
	}
	object.List("items", itemsOf(ctx, report, func(store.Item) bool { return true }))
	if report.Outputs != nil {
		object.Set("value", options.outputs(report))
	}
	if problem := run.Ending.Error; problem != nil && !run.Status.IsOpen() {
		if problem.Kind == fault.RunFailure {
			object.Nest("_error", func(failure *Object) { runFailure(ctx, failure, report) })
		} else {
			object.Set("_error", problem)
		}
	}
	return object.Close()
}

// UnstartedJSON writes the same shape for a run that failed before it had a record.
func UnstartedJSON(out io.Writer, status work.RunStatus, problem *fault.Error) error {
	object := NewObject(out)
	object.Set("run_id", nil)
	object.Set("status", status)
	object.Set("target_count", 0)
	object.Set("elapsed_time", 0)
	object.Set("items", []jsonItem{})
	object.Set("_error", problem)
	return object.Close()
}

func itemsOf(ctx context.Context, report *runs.Report, wanted func(store.Item) bool) func(add func(any)) error {
	return func(add func(any)) error {
		for _, item := range report.Items {
			if !wanted(item) {
				continue
			}
			result, err := report.Result(ctx, item)
			if err != nil {
				return err
			}
			entry := jsonItem{
				Target: item.Target, Action: cmp.Or(result.Action, actionOf(report.Source.Command)), Status: item.Status,
				Value: result.Value, CompletedSteps: item.Completed,
			}
			if result.Object != "" {
				entry.Object = &result.Object
			}
			if entry.Value == nil {
				entry.Value = json.RawMessage("{}")
			}
			add(entry)
		}
		return nil
	}
}

func actionOf(command work.Command) string {
	if step := command.FinalStep(); step != work.StepFacts && !command.IsTerraform() {
		return string(step)
	}
	return "task"
}

// runFailure writes Bolt's bolt/run-failure for the stage that failed.
func runFailure(ctx context.Context, failure *Object, report *runs.Report) {
	step := cmp.Or(report.Source.Ending.FailedStep, report.Source.Command.FinalStep())
	action, object := boltCall(ctx, report, step)
	failure.Set("kind", fault.RunFailure)
	failure.Set("msg", report.Run.Ending.Error.Msg)
	failure.Nest("details", func(details *Object) {
		details.Set("action", action)
		details.Set("object", object)
		// As in Bolt, successes are listed too, except for those of the install.
		details.List("result_set", itemsOf(ctx, report, func(item store.Item) bool { return item.Status != work.Skipped }))
	})
}

// boltCall names the plan function that a step stands for, and its object.
func boltCall(ctx context.Context, report *runs.Report, step work.Step) (action string, object *string) {
	if report.Source.Command.IsTerraform() {
		name := "terraform::" + string(step)
		return "run_task", &name
	}
	action = map[work.Step]string{
		work.StepWait: "wait_until_available", work.StepInstall: "apply_prep", work.StepFacts: "run_task", work.StepApply: "apply",
		work.StepCommand: "run_command", work.StepScript: "run_script", work.StepTask: "run_task",
		work.StepUpload: "upload_file", work.StepDownload: "download_file",
	}[step]
	name := map[work.Step]string{work.StepFacts: work.FactsTask, work.StepApply: "catalog"}[step]
	if name == "" && step != work.StepInstall {
		name = report.Subject(ctx)
	}
	if name == "" {
		return action, nil
	}
	return action, &name
}
