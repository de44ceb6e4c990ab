package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

const defaultLockTimeout = 45 * time.Second

// terraformRun keeps all of its steps on the machine that resolved its directory.
type terraformRun struct {
	*run
	settings Terraform
	place    wire.Workplace
	tries    int
	// last is the step that did not succeed, and so ended the work.
	last *wire.Report
	// failedChanges are the tries of the apply or destroy that failed, and were tried again.
	failedChanges []wire.TerraformReport
}

func openTerraform(ctx workflow.Context, command wire.Command, in TerraformInput) *terraformRun {
	spec := in.spec(command)
	spec.Vars, spec.BackendConfig = in.Var, in.BackendConfig
	spec.FailOnChanges = in.FailOnChanges && command == wire.TerraformPlan
	spec.Terraform = wire.Terraform{
		Dir: in.Dir, State: in.State, StateOut: in.StateOut, Targets: in.Target, VarFiles: in.VarFile,
		Binary: in.Binary, Workspace: in.Workspace, RequireApproval: in.RequireApproval,
	}
	r := &terraformRun{run: openRun(ctx, spec, in.Options), settings: in.Terraform}
	if in.RequireApproval && command != wire.TerraformApply && command != wire.TerraformDestroy {
		r.refuse("require_approval applies only to an apply or a destroy. Leave it out.")
	}
	if r.stopped() {
		return r
	}
	var err error
	r.place, err = r.findWorkplace()
	if r.accept(err, r.place.Refusal) && !r.place.HasTurn {
		r.awaitTurn()
	}
	if r.place.NeedsInit {
		r.try(wire.TerraformCall{Step: wire.StepInit})
	}
	return r
}

// findWorkplace ties the run to the machine of the worker that is running the workflow just now.
func (r *terraformRun) findWorkplace() (wire.Workplace, error) {
	if workflow.GetVersion(r.ctx, "local-workplace", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return execute[wire.Workplace](r.ctx, call{activity: wire.ResolveTerraform, summary: "find the configuration"}, r.Run)
	}
	return bookkeep[wire.Workplace](r.ctx, wire.ResolveTerraform, r.Run)
}

// awaitTurn queues behind the other runs on the same state.
func (r *terraformRun) awaitTurn() {
	for turn := (wire.Turn{Run: r.Run}); !r.stopped(); {
		var err error
		turn, err = execute[wire.Turn](r.ctx, call{activity: wire.AwaitTurn, summary: "wait for the state", queue: r.place.HomeQueue}, turn)
		if !r.accept(err, nil) || turn.Behind == "" {
			return
		}
		r.describe("Waiting for run **" + plain(turn.Behind) + "**, which is using the same state")
	}
}

func (r *terraformRun) over() bool { return r.stopped() || r.last != nil }

// change applies or destroys. Terraform may have changed something before it failed, so it is
// tried again only if asked, and never with the same plan.
func (r *terraformRun) change(step wire.Step, reviewed bool) {
	for retriesLeft := r.settings.ApplyRetries; !r.over(); retriesLeft-- {
		change := wire.TerraformCall{Step: step}
		if reviewed {
			if change.Plan = r.reviewTerraformPlan(); r.over() {
				return
			}
		}
		report := r.persist(change, 0)
		if report.Cause != wire.CauseOther || retriesLeft <= 0 {
			r.note(report)
			return
		}
		r.failedChanges = append(r.failedChanges, report)
		r.pause(r.settings.ApplyRetries - retriesLeft)
	}
}

// rejection says what stands after a Terraform plan was rejected.
func (r *terraformRun) rejection() string {
	if len(r.failedChanges) == 0 {
		return "The plan was rejected, so nothing was changed."
	}
	const maxListed = 5
	text := "The new plan was rejected, but what was done before it stands."
	for i, failed := range r.failedChanges[:min(len(r.failedChanges), maxListed)] {
		text += fmt.Sprintf(" Attempt %d ended with %s: %s.", i+1, cmp.Or(failed.Did, "some changes perhaps made"), failed.Error.Reason)
	}
	if len(r.failedChanges) > maxListed {
		text += " The run's log has the other attempts."
	}
	return text
}

// try takes a step that is safe to repeat.
func (r *terraformRun) try(step wire.TerraformCall) wire.TerraformReport {
	if r.over() {
		return wire.TerraformReport{}
	}
	report := r.persist(step, r.spec.RetriesOrDefault())
	r.note(report)
	return report
}

// note ends the work at a step that did not succeed.
func (r *terraformRun) note(report wire.TerraformReport) {
	if report.Status != wire.Success {
		r.last = &report.Report
	}
}

// end finishes the run. Its result lists a failure as that of one item, so that catch_errors applies.
func (r *terraformRun) end(step wire.Step) (Result, error) {
	if r.last != nil {
		r.tally.Count(wire.TerraformItem, *r.last)
	}
	return r.conclude(step)
}

// persist repeats a step for as long as the cause of its failure allows.
func (r *terraformRun) persist(step wire.TerraformCall, retries int) wire.TerraformReport {
	lockDeadline := r.deadlineIn(cmp.Or(time.Duration(r.settings.LockTimeout), defaultLockTimeout))
	initialised := step.Step == wire.StepInit
	for failures := 0; ; failures++ {
		report := r.once(step)
		switch {
		case report.Status != wire.Failure || r.stopped():
			return report
		case report.Cause == wire.CauseNeedsInit && !initialised:
			initialised = true
			if setup := r.persist(wire.TerraformCall{Step: wire.StepInit}, r.spec.RetriesOrDefault()); setup.Status != wire.Success {
				setup.Cause = wire.CauseFinal
				return setup
			}
			continue
		case report.Cause == wire.CauseLocked && workflow.Now(r.ctx).Before(lockDeadline):
		case report.Cause == wire.CauseOther && retries > 0:
			retries--
		default:
			return report
		}
		r.describe(fmt.Sprintf("Will try **%s** again: %s", step.Step, plain(report.Error.Reason)))
		if r.pause(failures); r.cancelled() {
			return report
		}
	}
}

func (r *terraformRun) once(step wire.TerraformCall) wire.TerraformReport {
	r.tries++
	step.Run, step.Try, step.AfterFailedChange = r.Run, r.tries, len(r.failedChanges) > 0
	r.describe(fmt.Sprintf("Running Terraform's **%s** in %s", step.Step, plain(cmp.Or(r.settings.Dir, "the project"))))
	report, err := execute[wire.TerraformReport](r.ctx,
		call{activity: step.Step.TerraformActivity(), summary: "terraform " + string(step.Step), queue: r.place.HomeQueue}, step)
	r.accept(err, nil)
	return report
}

func (r *terraformRun) pause(failures int) {
	const doublings = 3
	_ = workflow.Sleep(r.cancellable, time.Second<<min(failures, doublings)) // Only a cancel cuts it short.
}

func (r *terraformRun) readOutputs(wanted, afterChange bool) {
	if wanted {
		read := r.try(wire.TerraformCall{Step: wire.StepOutput, AfterChange: afterChange})
		r.outputs, r.outputsNote = read.Outputs, read.LeftOut
	} else if !r.over() {
		r.outputsNote = "Outputs are not here, as the run did not ask for them with return_output."
	}
}
