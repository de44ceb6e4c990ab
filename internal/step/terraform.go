package step

import (
	"context"
	"path/filepath"
	"time"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/terraform"
	"github.com/rivet/rivet/internal/wire"
)

const progressLag = 500 * time.Millisecond

// terraformStep is one try of one Terraform step. It has no target: of a visit it uses the journal
// and the keeping of results.
type terraformStep struct {
	*visit
	call   wire.TerraformCall
	pinned terraform.Pinned
	// resuming says that an earlier attempt may have started Terraform. All that is left is to
	// collect it, whatever has become of the directory since.
	resuming bool
}

// terraformRow is where a Terraform run's results are filed. They show as one item, as in Bolt.
func terraformRow() record.Entry {
	here := &target.Target{Name: wire.TerraformItem, Transport: target.Local}
	return record.Entry{Member: wire.Member{Name: here.Name, AtHome: true}, Target: here, Proxy: record.NoProxy}
}

// Terraform takes a step. The workflow decides from the report's cause whether to try again.
func (r *Runner) Terraform(ctx context.Context, at Attempt, call wire.TerraformCall) (wire.TerraformReport, error) {
	t := &terraformStep{visit: r.newVisit(at, wire.Stage{Run: call.Run, Step: call.Step}), call: call}
	t.entry = terraformRow()
	t.host, t.try, t.action, t.object = t.entry.Target, call.Try, "task", "terraform::"+string(call.Step)
	result, err := t.conduct(ctx, func() error { return t.take(ctx) })
	if call.Step == wire.StepTerraformPlan || call.Plan != "" {
		t.removeTerraformPlan(ctx, err == nil)
	}
	if err != nil {
		return wire.TerraformReport{}, err
	}
	if result.Terraform == nil {
		return wire.TerraformReport{Report: reportOf(result), Cause: wire.CauseFinal}, nil
	}
	return *result.Terraform, nil
}

func (t *terraformStep) take(ctx context.Context) (err error) {
	if t.attempt.Number > 1 {
		if t.resuming, err = t.ledger().MayHaveStarted(ctx); err != nil {
			return err
		}
	}
	// A refusal that comes with the settings is too late for a Terraform that has started.
	if t.pinned, err = t.runner.pinned(ctx, t.part); err != nil && (!t.resuming || t.pinned.Dir == "") {
		return err
	}
	if t.call.AfterChange {
		t.pinned = t.pinned.AfterChange()
	}
	switch {
	case t.call.Step == wire.StepInit:
		return t.initialise(ctx)
	case t.call.Step == wire.StepOutput:
		return t.readOutputs(ctx)
	case t.call.Step == wire.StepTerraformPlan:
		return t.saveTerraformPlan(ctx)
	case t.call.Plan != "":
		return t.applyTerraformPlan(ctx)
	}
	return t.journalled(ctx, terraformJob{Invocation: t.invoke(terraform.Step(t.call.Step), "")})
}

func (t *terraformStep) invoke(step terraform.Step, planFile string) terraform.Invocation {
	invocation := t.pinned.Invoke(step)
	invocation.PlanFile, invocation.MayHaveChanged = planFile, t.call.AfterChange || t.call.AfterFailedChange
	return invocation
}

func (t *terraformStep) initialise(ctx context.Context) error {
	waiting, stop := t.part.UntilCancelled(ctx)
	defer stop()
	defer t.pinned.LockInit(waiting)()

	setup := t.invoke(terraform.Init, "")
	if setup.NeedsGet() && !t.resuming {
		if _, failure, err := t.read(ctx, t.invoke(terraform.Get, "")); err != nil {
			return err
		} else if failure != nil {
			return t.keep(ctx, t.failed(nil, failure))
		}
	}
	return t.journalled(ctx, terraformJob{Invocation: setup, refine: func(stdout string) (record.Result, error) {
		t.pinned.ShareInit()
		return t.succeeded(data.Map{"stdout": stdout}, wire.TerraformReport{}), nil
	}})
}

// terraformJob is a step for the journal.
type terraformJob struct {
	terraform.Invocation
	// savedPlan, if set, is at PlanFile for just as long as Terraform runs.
	savedPlan []byte
	// refine, if set, makes the result of a success.
	refine func(stdout string) (record.Result, error)
}

// journalled runs Terraform apart from the worker.
func (t *terraformStep) journalled(ctx context.Context, work terraformJob) error {
	if err := work.Prepare(); err != nil && !t.resuming {
		return err
	}
	process, err := work.Job()
	if err != nil {
		return err
	}
	if work.savedPlan != nil {
		process.WorkDir, process.Files = filepath.Dir(work.PlanFile), []job.File{{Path: filepath.Base(work.PlanFile), Content: work.savedPlan}}
	}
	op := t.operation(process)
	op.Graceful, op.Output, op.OutputLag = true, t.logOutput, progressLag
	op.Keep = func(ended journal.Result) (err error) {
		result := t.interpret(work.Invocation, ended)
		if result.Status == wire.Success && work.refine != nil {
			if result, err = work.refine(string(ended.Stdout)); err != nil {
				return err
			}
		}
		return t.keep(ctx, result)
	}
	return t.runner.Journal.Run(ctx, op)
}

func (t *terraformStep) interpret(invocation terraform.Invocation, ended journal.Result) record.Result {
	value := data.Map{"stdout": string(ended.Stdout)}
	if ended.Truncated {
		value["_truncated"] = true
	}
	if ended.Failure != nil || !ended.Started {
		result, _ := t.abnormalResult(ended)
		return result
	}
	failure := invocation.Diagnose(ended.Outcome)
	switch {
	case failure == nil: // An interrupt that came too late to matter leaves a success.
		return t.succeeded(value, wire.TerraformReport{})
	case ended.Stopped != "":
		return t.stoppedResult(ended.Stopped, value)
	}
	result := t.failed(value, failure)
	if t.call.Step == wire.StepApply || t.call.Step == wire.StepDestroy {
		result.Terraform.Did = terraform.Account(ended.Outcome)
	}
	return result
}

func (t *terraformStep) succeeded(value data.Map, report wire.TerraformReport) record.Result {
	result := t.result(value, nil)
	report.Status = wire.Success
	result.Terraform = &report
	return result
}

func (t *terraformStep) failed(value data.Map, failure *terraform.Failure) record.Result {
	cause, mayRetry := map[terraform.Cause]wire.TerraformCause{
		terraform.Other: wire.CauseOther, terraform.Locked: wire.CauseLocked, terraform.NeedsInit: wire.CauseNeedsInit,
	}[failure.Cause]
	if !mayRetry {
		cause = wire.CauseFinal
	}
	result := t.result(value, failure.Error)
	result.Terraform = &wire.TerraformReport{
		Report: wire.Report{Status: wire.Failure, Error: &wire.Brief{Kind: failure.Error.Kind, Reason: failure.Reason}},
		Cause:  cause,
	}
	return result
}

// read runs a step that changes no state. It bypasses the journal, whose spool would put
// sensitive values on disk.
func (t *terraformStep) read(ctx context.Context, invocation terraform.Invocation) ([]byte, *terraform.Failure, error) {
	const maxAnswer = 1 << 30
	ctx, stop := t.bounded(ctx, t.part.Spec.Timeout)
	defer stop()
	stdout, failure, err := invocation.Run(ctx, func(ctx context.Context, process job.Job) (job.Outcome, error) {
		return job.RunHere(ctx, process, maxAnswer)
	})
	return stdout, failure, fault.CauseOr(ctx, err)
}
