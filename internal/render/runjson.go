package render

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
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

func (o RunOptions) outputs(report *client.Report) terraform.Outputs {
	if o.ShowSensitive {
		return report.Outputs
	}
	return report.Outputs.Redacted()
}

type jsonItem struct {
	Target         string          `json:"target"`
	Action         string          `json:"action"`
	Object         *string         `json:"object"`
	Status         wire.Status     `json:"status"`
	Value          json.RawMessage `json:"value"`
	CompletedSteps []wire.Step     `json:"completed_steps"`
}

// RunJSON writes the one JSON shape of a run.
func RunJSON(ctx context.Context, out io.Writer, report *client.Report, options RunOptions) error {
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
	object.List("items", itemsOf(ctx, report, func(record.Item) bool { return true }))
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
func UnstartedJSON(out io.Writer, status wire.RunStatus, problem *fault.Error) error {
	object := NewObject(out)
	object.Set("run_id", nil)
	object.Set("status", status)
	object.Set("target_count", 0)
	object.Set("elapsed_time", 0)
	object.Set("items", []jsonItem{})
	object.Set("_error", problem)
	return object.Close()
}

func itemsOf(ctx context.Context, report *client.Report, wanted func(record.Item) bool) func(add func(any)) error {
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

func actionOf(command wire.Command) string {
	if step := command.FinalStep(); step != wire.StepFacts && !command.IsTerraform() {
		return string(step)
	}
	return "task"
}

// runFailure writes Bolt's bolt/run-failure for the stage that failed.
func runFailure(ctx context.Context, failure *Object, report *client.Report) {
	step := cmp.Or(report.Source.Ending.FailedStep, report.Source.Command.FinalStep())
	action, object := boltCall(ctx, report, step)
	failure.Set("kind", fault.RunFailure)
	failure.Set("msg", report.Run.Ending.Error.Msg)
	failure.Nest("details", func(details *Object) {
		details.Set("action", action)
		details.Set("object", object)
		// As in Bolt, successes are listed too, except for those of the install.
		details.List("result_set", itemsOf(ctx, report, func(item record.Item) bool { return item.Status != wire.Skipped }))
	})
}

// boltCall names the plan function that a step stands for, and its object.
func boltCall(ctx context.Context, report *client.Report, step wire.Step) (action string, object *string) {
	if report.Source.Command.IsTerraform() {
		name := "terraform::" + string(step)
		return "run_task", &name
	}
	action = map[wire.Step]string{
		wire.StepWait: "wait_until_available", wire.StepInstall: "apply_prep", wire.StepFacts: "run_task", wire.StepApply: "apply",
		wire.StepCommand: "run_command", wire.StepScript: "run_script", wire.StepTask: "run_task",
		wire.StepUpload: "upload_file", wire.StepDownload: "download_file",
	}[step]
	name := map[wire.Step]string{wire.StepFacts: wire.FactsTask, wire.StepApply: "catalog"}[step]
	if name == "" && step != wire.StepInstall {
		name = report.Subject(ctx)
	}
	if name == "" {
		return action, nil
	}
	return action, &name
}
