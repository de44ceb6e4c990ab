package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/work"
)

const (
	// terraformTarget is the one item of a Terraform run, as in Bolt.
	terraformTarget    = "localhost"
	defaultLockTimeout = 45 * time.Second
)

// terraformRun keeps all of its steps on the machine that resolved its directory.
type terraformRun struct {
	*run
	settings Terraform
	place    work.Workplace
	tries    int
}

func openTerraform(ctx workflow.Context, command work.Command, in TerraformInput) *terraformRun {
	spec := in.spec(command)
	spec.Vars, spec.BackendConfig = in.Var, in.BackendConfig
	spec.Terraform = work.Terraform{
		Dir: in.Dir, State: in.State, StateOut: in.StateOut, Targets: in.Target, VarFiles: in.VarFile,
		Binary: in.Binary, Workspace: in.Workspace,
	}
	r := &terraformRun{run: openRun(ctx, spec, in.Options), settings: in.Terraform}
	if in.RequireApproval && command != work.TerraformApply && command != work.TerraformDestroy {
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
		r.try(work.TerraformCall{Step: work.StepInit})
	}
	return r
}

// findWorkplace ties the run to the machine of the worker that is running the workflow just now.
func (r *terraformRun) findWorkplace() (work.Workplace, error) {
	if workflow.GetVersion(r.ctx, "local-workplace", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return execute[work.Workplace](r.ctx, call{activity: work.ResolveTerraform, summary: "find the configuration"}, r.Run)
	}
	return bookkeep[work.Workplace](r.ctx, work.ResolveTerraform, r.Run)
}

// awaitTurn queues behind the other runs on the same state.
func (r *terraformRun) awaitTurn() {
	for turn := (work.Turn{Run: r.Run}); !r.stopped(); {
		var err error
		turn, err = execute[work.Turn](r.ctx, call{activity: work.AwaitTurn, summary: "wait for the state", queue: r.place.HomeQueue}, turn)
		if !r.accept(err, nil) || turn.Behind == "" {
			return
		}
		r.describe("Waiting for run **" + plain(turn.Behind) + "**, which is using the same state")
	}
}

func (r *terraformRun) over() bool { return r.stopped() || r.tally.Total() > 0 }

// change applies or destroys. Terraform may have changed something before it failed, so it is
// tried again only if asked, and never with the same plan.
func (r *terraformRun) change(step work.Step, reviewed bool) {
	for retriesLeft := r.settings.ApplyRetries; !r.over(); retriesLeft-- {
		change := work.TerraformCall{Step: step}
		if reviewed {
			if change.Plan = r.reviewPlan(); r.over() {
				return
			}
		}
		report := r.persist(change, 0)
		if report.Cause != work.CauseOther || retriesLeft <= 0 {
			r.note(report)
			return
		}
		r.pause(r.settings.ApplyRetries - retriesLeft)
	}
}

// try takes a step that is safe to repeat.
func (r *terraformRun) try(step work.TerraformCall) work.TerraformReport {
	if r.over() {
		return work.TerraformReport{}
	}
	report := r.persist(step, r.spec.RetriesOrDefault())
	r.note(report)
	return report
}

// note makes a step that did not succeed the end of the run's one target.
func (r *terraformRun) note(report work.TerraformReport) {
	if report.Status != work.Success {
		r.tally.Count(terraformTarget, report.Report)
	}
}

// persist repeats a step for as long as the cause of its failure allows.
func (r *terraformRun) persist(step work.TerraformCall, retries int) work.TerraformReport {
	lockDeadline := r.deadlineIn(cmp.Or(time.Duration(r.settings.LockTimeout), defaultLockTimeout))
	initialised := step.Step == work.StepInit
	for failures := 0; ; failures++ {
		report := r.once(step)
		switch {
		case report.Status != work.Failure || r.stopped():
			return report
		case report.Cause == work.CauseNeedsInit && !initialised:
			initialised = true
			if setup := r.persist(work.TerraformCall{Step: work.StepInit}, r.spec.RetriesOrDefault()); setup.Status != work.Success {
				setup.Cause = work.CauseFinal
				return setup
			}
			continue
		case report.Cause == work.CauseLocked && workflow.Now(r.ctx).Before(lockDeadline):
		case report.Cause == work.CauseOther && retries > 0:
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

func (r *terraformRun) once(step work.TerraformCall) work.TerraformReport {
	r.tries++
	step.Run, step.Try = r.Run, r.tries
	r.describe(fmt.Sprintf("Running Terraform's **%s** in %s", step.Step, plain(cmp.Or(r.settings.Dir, "the project"))))
	report, err := execute[work.TerraformReport](r.ctx,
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
		r.outputs = r.try(work.TerraformCall{Step: work.StepOutput, AfterChange: afterChange}).Outputs
	}
}
