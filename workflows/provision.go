package workflows

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

const defaultWaitForSSH = Duration(5 * time.Minute)

// ProvisionInput is the input of Provision.
type ProvisionInput struct {
	Terraform
	Fleet
	Options
	// Manifest, if set, is applied at the end. It is a file, relative to the project.
	Manifest string `json:"manifest,omitempty"`
	// WaitForSSH is how long the new hosts have to accept a login. Zero means 5 minutes.
	WaitForSSH Duration `json:"wait_for_ssh,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *ProvisionInput) UnmarshalJSON(text []byte) error {
	type fields ProvisionInput
	return decodeInput(text, (*fields)(in))
}

// Provision goes from nothing to configured hosts: TerraformApply, ApplyPrep, then Apply.
// ApplyPrep reads the inventory only once Terraform has made the hosts.
func Provision(ctx workflow.Context, in ProvisionInput) (Result, error) {
	spec := in.Fleet.spec(wire.Provision, in.Options)
	spec.Object = in.Manifest
	r := openRun(ctx, spec, in.Options)
	if !r.stopped() {
		refusal, err := execute[*wire.Brief](r.ctx, call{activity: wire.CheckProvision, summary: "check the input"}, r.Run)
		r.accept(err, refusal)
	}

	if r.Built != nil {
		r.outputs, r.outputsNote = r.Built.Outputs, r.Built.LeftOut
	} else {
		// A timeout is meant for hosts. It would interrupt Terraform.
		patient := in.Options
		patient.Timeout = 0
		built := runPart(r, "terraform", TerraformApply, TerraformInput{Terraform: in.Terraform, Options: patient})
		if r.outputs, r.outputsNote = built.Outputs, built.OutputsNote; built.Status == Partial {
			r.stop(wire.Partial, nil) // No survivors to go on with.
		}
	}

	prepared := runPart(r, "prepare", ApplyPrep, ApplyPrepInput{
		Fleet: in.Fleet, Options: in.Options, WaitForSSH: cmp.Or(in.WaitForSSH, defaultWaitForSSH),
	})
	last := prepared
	if in.Manifest != "" {
		last = runPart(r, "apply", Apply, ApplyInput{Fleet: in.Fleet, Options: in.Options, Manifest: in.Manifest, PreparedBy: prepared.RunID})
	}
	if last.Status == Partial {
		r.stop(wire.Partial, nil)
	}
	return r.finish()
}

// runPart runs a workflow as a child whose results and failure become the run's own.
func runPart[In any](r *run, name string, definition func(workflow.Context, In) (Result, error), input In) Result {
	if r.stopped() {
		return Result{}
	}
	running := "Running **" + name + "**, as a child workflow"
	r.describe(running)
	child := workflow.ExecuteChildWorkflow(r.childContext(name, name+" for "+plain(r.Run)), definition, input)
	selector := answers(r.ctx, func(signal string, answer wire.Answer) { child.SignalChildWorkflow(r.ctx, signal, answer) }).
		AddFuture(child, func(workflow.Future) {}).
		AddReceive(workflow.GetSignalChannel(r.ctx, wire.SignalWaiting), func(channel workflow.ReceiveChannel, _ bool) {
			var waits bool
			if channel.ReceiveAsync(&waits); waits {
				r.label(wire.Waiting)
				r.describe("**Waiting for approval** of the part **" + name + "**. The run's page has its changes. Send the signal `approve` or `reject`.")
			} else {
				r.label(wire.Running)
				r.describe(running)
			}
		})
	for !child.IsReady() {
		selector.Select(r.ctx)
	}

	var result Result
	if err := child.Get(r.ctx, &result); err != nil {
		var explained bool
		if result, explained = ResultOf(err); !explained || result.Error == nil {
			r.accept(err, nil)
			return Result{}
		}
		r.stop(wire.RunStatus(result.Status), &wire.Brief{Kind: fault.Kind(result.Error.Kind), Reason: result.Error.Reason})
	}
	for _, failure := range result.Failures {
		r.tally.Count(failure.Target, wire.Report{Status: wire.Failure, Error: &wire.Brief{Kind: fault.Kind(failure.Kind), Reason: failure.Reason}})
	}
	r.tally.Failed, r.approvedBy = result.Failed, cmp.Or(result.ApprovedBy, r.approvedBy)
	return result
}
