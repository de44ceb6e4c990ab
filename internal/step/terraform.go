package step

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

const progressLag = 500 * time.Millisecond

// terraformVisit is one try of one Terraform step.
type terraformVisit struct {
	*visit
	call   wire.TerraformCall
	config terraform.Config
}

// Terraform takes a step. The workflow decides from the report's cause whether to try again.
func (r *Runner) Terraform(ctx context.Context, at Attempt, call wire.TerraformCall) (wire.TerraformReport, error) {
	v := r.newVisit(at, wire.Stage{Run: call.Run, Step: call.Step})
	v.try, v.action, v.object = call.Try, "task", "terraform::"+string(call.Step)
	t := &terraformVisit{visit: v, call: call}
	result, err := v.make(ctx, 0, func(ctx context.Context, _ *visit) error { return t.take(ctx) })
	if err != nil {
		return wire.TerraformReport{}, err
	}
	if call.Step == wire.StepPlan {
		_ = os.Remove(t.planFile()) // It is in the store by now, or was never made.
	}
	if result.Terraform == nil {
		return wire.TerraformReport{Report: reportOf(result), Cause: wire.CauseFinal}, nil
	}
	return *result.Terraform, nil
}

func (t *terraformVisit) take(ctx context.Context) (err error) {
	if t.config, err = terraformConfig(t.part); err != nil {
		return err
	}
	if t.call.AfterChange {
		t.config = t.config.AfterChange()
	}
	switch {
	case t.call.Step == wire.StepOutput:
		return t.readOutputs(ctx)
	case t.call.Step == wire.StepPlan:
		return t.savePlan(ctx)
	case t.call.Plan != "":
		return t.applyPlan(ctx)
	}
	step := terraform.Step(t.call.Step)
	process, err := t.config.Job(step, "")
	if err != nil {
		return err
	}
	return t.journalled(ctx, step, process, nil)
}

// journalled runs Terraform apart from the worker. After a success, refine may add to the result.
func (t *terraformVisit) journalled(ctx context.Context, step terraform.Step, process job.Job, refine func(stdout string) (record.Result, error)) error {
	op := t.operation(process)
	op.Graceful, op.Output, op.OutputLag = true, t.logOutput, progressLag
	op.Keep = func(ended journal.Result) (err error) {
		result := t.interpret(step, ended)
		if result.Status == wire.Success && refine != nil {
			if result, err = refine(string(ended.Stdout)); err != nil {
				return err
			}
		}
		return t.keep(ctx, result)
	}
	return t.runner.Journal.Run(ctx, op)
}

func (t *terraformVisit) interpret(step terraform.Step, ended journal.Result) record.Result {
	value := data.Map{"stdout": string(ended.Stdout)}
	if ended.Truncated {
		value["_truncated"] = true
	}
	if ended.Failure != nil || !ended.Started {
		result, _ := t.abnormalResult(ended)
		return result
	}
	failure := terraform.Diagnose(step, t.config, ended.Outcome)
	switch {
	case failure == nil: // An interrupt that came too late to matter leaves a success.
		return t.succeeded(value, wire.TerraformReport{})
	case ended.Stopped != "":
		return t.stoppedResult(ended.Stopped, value)
	}
	return t.failed(value, failure)
}

func (t *terraformVisit) succeeded(value data.Map, report wire.TerraformReport) record.Result {
	result := t.result(value, nil)
	report.Status = wire.Success
	result.Terraform = &report
	return result
}

func (t *terraformVisit) failed(value data.Map, failure *terraform.Failure) record.Result {
	cause, mayRetry := map[terraform.Cause]wire.TerraformCause{
		terraform.Other: wire.CauseOther, terraform.Locked: wire.CauseLocked, terraform.NeedsInit: wire.CauseNeedsInit,
	}[failure.Cause]
	if !mayRetry {
		cause = wire.CauseFinal
	}
	result := t.result(value, failure.Error)
	result.Terraform = &wire.TerraformReport{
		Report: wire.Report{Status: wire.Failure, Error: &wire.Brief{Kind: failure.Error.Kind, Reason: failure.Headline}},
		Cause:  cause,
	}
	return result
}

// read runs a step that changes nothing. It bypasses the journal, whose spool would put
// sensitive values on disk.
func (t *terraformVisit) read(ctx context.Context, step terraform.Step, planFile string) ([]byte, *terraform.Failure, error) {
	const maxAnswer = 1 << 30
	process, err := t.config.Job(step, planFile)
	if err != nil {
		return nil, nil, err
	}
	ctx, stop := t.bounded(ctx, t.part.Spec.Timeout)
	defer stop()
	outcome, err := job.RunHere(ctx, process, maxAnswer)
	if err != nil {
		return nil, nil, fault.CauseOr(ctx, err)
	}
	return outcome.Stdout, terraform.Diagnose(step, t.config, outcome), nil
}

func (t *terraformVisit) readOutputs(ctx context.Context) error {
	stdout, failure, err := t.read(ctx, terraform.Output, "")
	if err != nil {
		return err
	} else if failure != nil {
		return t.keep(ctx, t.failed(nil, failure))
	}
	outputs, err := terraform.ParseOutputs(stdout)
	if err != nil {
		return fault.From(err)
	}
	// The item shows them redacted. The whole ones are for a caller who asks to see them.
	if err := t.store.PutBlob(ctx, store.OfRun(t.part.Run.ID), store.OutputsBlob, stdout); err != nil {
		return err
	}
	result := t.succeeded(nil, wire.TerraformReport{Outputs: t.fitForHistory(outputs)})
	if result.Value, err = data.Encode(outputs.Redacted()); err != nil {
		return err
	}
	return t.keep(ctx, result)
}

// fitForHistory leaves out sensitive outputs, and those that repeat a variable kept out of history.
func (t *terraformVisit) fitForHistory(outputs terraform.Outputs) map[string]json.RawMessage {
	const maxSize = 128 << 10
	fit, size := map[string]json.RawMessage{}, 0
	for name, output := range outputs.Public() {
		if encoded, err := data.Encode(output); err == nil && !t.repeatsPrivateVariable(output.Value) {
			fit[name] = encoded
			size += len(name) + len(encoded)
		}
	}
	if size > maxSize {
		return nil
	}
	return fit
}

func (t *terraformVisit) repeatsPrivateVariable(output json.RawMessage) bool {
	const shortest = 4 // Shorter text turns up by chance.
	var value any
	if err := data.Decode(output, &value); err != nil {
		return true
	}
	for text := range data.Texts(value) {
		for _, variable := range t.part.Request.Vars {
			given := fmt.Sprint(variable)
			if min(len(text), len(given)) >= shortest && (strings.Contains(text, given) || strings.Contains(given, text)) {
				return true
			}
		}
	}
	return false
}

// applyPlan hands Terraform exactly the plan that was reviewed.
func (t *terraformVisit) applyPlan(ctx context.Context) error {
	plan, err := t.store.Blob(ctx, store.Scratch(t.part.Run.ID), "plan/"+t.call.Plan)
	if err != nil {
		return err
	}
	options := t.host.Options
	options.Tmpdir = t.part.Root.Site.StateDir
	workDir := job.NewWorkDir(options)
	process, err := t.config.Job(terraform.ApplyPlan, path.Join(workDir, "plan"))
	if err != nil {
		return err
	}
	process.WorkDir, process.Files = workDir, []job.File{{Path: "plan", Content: plan}}
	return t.journalled(ctx, terraform.ApplyPlan, process, nil)
}
