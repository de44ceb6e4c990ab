package render

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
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
	// Program is the name for starter in hints, if it was called by another.
	Program string
	// Warnings are the command's own, which the run's log may lack.
	Warnings []string

	// folded are the changes that have been shown for the whole fleet.
	folded *fleetChanges
}

func (o RunOptions) outputs(shown *report.Report) terraform.Outputs {
	if o.ShowSensitive {
		return shown.Outputs
	}
	return shown.Outputs.Redacted()
}

type jsonItem struct {
	Target         string          `json:"target"`
	Action         string          `json:"action"`
	Object         *string         `json:"object"`
	Status         wire.Status     `json:"status"`
	Value          json.RawMessage `json:"value"`
	CompletedSteps []wire.Step     `json:"completed_steps"`
	// Call is the run_id of a plan's call, where one host's items come from several.
	Call string `json:"call,omitempty"`
}

// RunJSON writes the one JSON shape of a run.
func RunJSON(ctx context.Context, out io.Writer, shown *report.Report, options RunOptions) error {
	logged, err := shown.Warnings(ctx)
	if err != nil {
		return err
	}
	run := shown.Run
	object := NewObject(out)
	object.Set("run_id", run.ID)
	object.Set("status", run.Status)
	object.Set("target_count", max(len(shown.Items), len(shown.Only)))
	object.Set("elapsed_time", int(shown.Elapsed.Seconds()))
	object.Set("command", run.Command)
	object.Set("started_by", run.Origin.By)
	object.Set("started_at", run.CreatedAt)
	object.Set("arguments", append([]string{}, run.Origin.Arguments...))
	if run.Schedule != "" {
		object.Set("schedule", run.ScheduleName())
	}
	originJSON(object, shown)
	if options.Resume != "" {
		object.Set("resume", options.Resume)
	}
	if run.Review != nil {
		object.Set("plan", run.Review.Plan)
	}
	object.Set("warnings", distinct(options.Warnings, logged))
	if preview := shown.Preview(); preview != nil {
		object.List("preview", itemsOf(ctx, preview, func(record.Item) bool { return true }))
	}
	if len(shown.Questions) > 0 {
		object.Set("questions", jsonQuestions(shown.Questions))
	}
	if shown.IsTree() {
		object.Set("calls", jsonCalls(shown.Calls))
	}
	if shown.Batches != nil {
		batchesJSON(ctx, object, shown.Batches)
	}
	object.List("items", allItems(ctx, shown))
	if shown.Outputs != nil {
		object.Set("value", options.outputs(shown))
	}
	if shown.Plan != nil {
		planJSON(ctx, object, shown)
	} else if problem := run.Ending.Error; problem != nil && !run.Status.IsOpen() {
		if problem.Kind == fault.RunFailure && (shown.Only == nil || !shown.IsTree()) {
			object.Nest("_error", func(failure *Object) { runFailure(ctx, failure, shown) })
		} else {
			object.Set("_error", problem)
		}
	}
	return object.Close()
}

func distinct(lists ...[]string) []string {
	texts := []string{}
	for _, text := range slices.Concat(lists...) {
		if !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}

// UnstartedJSON writes the same shape for a run that failed before it had a record.
func UnstartedJSON(out io.Writer, status wire.RunStatus, problem *fault.Error, warnings ...string) error {
	object := NewObject(out)
	object.Set("run_id", nil)
	object.Set("status", status)
	object.Set("target_count", 0)
	object.Set("elapsed_time", 0)
	object.Set("warnings", distinct(warnings))
	object.Set("items", []jsonItem{})
	object.Set("_error", problem)
	return object.Close()
}

func itemsOf(ctx context.Context, shown *report.Report, wanted func(record.Item) bool) func(add func(any)) error {
	return func(add func(any)) error {
		for _, item := range shown.Items {
			if !wanted(item) {
				continue
			}
			result, err := shown.Result(ctx, item)
			if err != nil {
				return err
			}
			entry := jsonItem{
				Target: item.Target, Action: cmp.Or(result.Action, actionOf(shown.Source.Command)), Status: item.Status,
				Value: result.Value, CompletedSteps: item.Completed,
			}
			if shown.Only != nil && shown.Run.Origin.Call != nil {
				entry.Call = shown.Run.ID
			}
			if result.Object != "" {
				entry.Object = &result.Object
			}
			if entry.Value == nil {
				entry.Value = json.RawMessage("{}")
			}
			add(withExcerpts(ctx, shown, entry, result))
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
func runFailure(ctx context.Context, failure *Object, shown *report.Report) {
	step := cmp.Or(shown.Source.Ending.FailedStep, shown.Source.Command.FinalStep())
	action, object := boltCall(shown, step)
	failure.Set("kind", fault.RunFailure)
	failure.Set("msg", shown.Run.Ending.Error.Msg)
	failure.Nest("details", func(details *Object) {
		details.Set("action", action)
		details.Set("object", object)
		// As in Bolt, successes are listed too, except for those of the install.
		details.List("result_set", itemsOf(ctx, shown, func(item record.Item) bool { return item.Status != wire.Skipped }))
	})
}

// boltCall names the plan function that a step stands for, and its object.
func boltCall(shown *report.Report, step wire.Step) (action string, object *string) {
	if shown.Source.Command.IsTerraform() {
		name := "terraform::" + string(step)
		return "run_task", &name
	}
	action = step.Function()
	name := map[wire.Step]string{wire.StepFacts: wire.FactsTask, wire.StepApply: "catalog"}[step]
	if name == "" && step != wire.StepInstall {
		name = shown.Subject
	}
	if name == "" {
		return action, nil
	}
	return action, &name
}
