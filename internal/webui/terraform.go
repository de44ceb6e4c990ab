package webui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

type terraformPart struct {
	Failure, Changes, Plan, Output, Outputs block
}

func (v *visit) terraform(ctx context.Context, shown *report.Report) (*terraformPart, error) {
	texts, err := v.terraformTexts(ctx, shown)
	if texts == nil {
		return nil, err
	}
	of := func(name string) block { return v.block(name, texts[name], longEnd) }
	return &terraformPart{Failure: of(textFailure), Changes: of(textChanges), Plan: of(textPlan), Output: of(textOutput), Outputs: of(textOutputs)}, nil
}

// terraformStep is the value of a step's result.
type terraformStep struct {
	Stdout               string
	Truncated            bool `json:"_truncated"`
	Changes              []terraform.Change
	Add, Change, Destroy int
	status               wire.Status
}

// terraformTexts is nil unless the run, or a provision's part, is Terraform's.
func (v *visit) terraformTexts(ctx context.Context, shown *report.Report) (map[string]string, error) {
	run := v.run
	if at := slices.IndexFunc(shown.Calls, func(call report.Call) bool { return call.Run.Command.IsTerraform() }); at >= 0 && !shown.IsTree() {
		run = shown.Calls[at].Run
	}
	if !run.Command.IsTerraform() {
		return nil, nil
	}
	plan, err := v.terraformStep(ctx, run, wire.StepTerraformPlan)
	if err != nil {
		return nil, err
	}
	texts := map[string]string{textChanges: changesText(plan), textPlan: strings.TrimLeft(render.TerraformPlanText(plan.Stdout), "\n")}
	if shown.Source.ID == run.ID && len(shown.Items) > 0 {
		result, err := shown.Result(ctx, shown.Items[0])
		if err != nil {
			return nil, err
		} else if result.Error != nil {
			texts[textFailure] = result.Error.Msg
		}
	}
	var last terraformStep
	if final := run.Command.FinalStep(); final != wire.StepTerraformPlan && final != wire.StepOutput {
		if last, err = v.terraformStep(ctx, run, final); err != nil {
			return nil, err
		}
	}
	texts[textOutput], texts[textOutputs] = strings.TrimSpace(last.Stdout), outputsText(shown, run, last)
	return texts, nil
}

// terraformStep is empty for a step that has no result.
func (v *visit) terraformStep(ctx context.Context, run record.Run, step wire.Step) (value terraformStep, err error) {
	result, err := v.Store.StepResult(ctx, run.ID, 0, step, 0)
	if errors.Is(err, store.ErrNotFound) || (err == nil && result.Value == nil) {
		return value, nil
	} else if err != nil {
		return value, err
	}
	err = data.Decode(result.Value, &value)
	if value.status = result.Status; value.Truncated {
		value.Stdout = "[Terraform printed more than Rivet keeps, so this is not all of it.]\n" + value.Stdout
	}
	return value, err
}

func changesText(plan terraformStep) string {
	if plan.status != wire.Success {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%d to add, %d to change, %d to destroy\n\n", plan.Add, plan.Change, plan.Destroy)
	for _, change := range terraform.DestroysFirst(plan.Changes) {
		fmt.Fprintf(&text, "%-7s %s\n", change.Action, render.Line(change.Address))
	}
	return strings.TrimSpace(text.String())
}

// outputsText has the outputs that the run read, or else those that Terraform printed, in which it
// masks the sensitive ones itself.
func outputsText(shown *report.Report, run record.Run, last terraformStep) string {
	const heading = "\nOutputs:\n"
	switch at := strings.LastIndex(last.Stdout, heading); {
	case len(shown.Outputs) > 0:
		var text strings.Builder
		render.Outputs(&text, shown.Outputs.Redacted())
		return strings.TrimSuffix(text.String(), "\n")
	case shown.Outputs != nil:
		return "The state has no outputs."
	case run.Status.IsOpen(), run.Command == wire.TerraformPlan, run.Command == wire.TerraformDestroy:
		return ""
	case last.status != wire.Success:
		return "There are none, as Terraform did not finish."
	case at >= 0:
		return strings.TrimSpace(last.Stdout[at+len(heading):])
	}
	return "Terraform printed no outputs."
}
