package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// ApplyPrepInput is the input of ApplyPrep.
type ApplyPrepInput struct {
	Fleet
	Options
	// RequiredModules limits the custom facts to these modules. Such facts are not stored.
	RequiredModules List `json:"required_modules,omitempty"`
	// WaitForSSH first gives each target this long to accept a login.
	WaitForSSH Duration `json:"wait_for_ssh,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *ApplyPrepInput) UnmarshalJSON(text []byte) error {
	type fields ApplyPrepInput
	return decodeInput(text, (*fields)(in))
}

// ApplyPrep installs the Puppet agent where it is needed, then gathers and stores facts.
func ApplyPrep(ctx workflow.Context, in ApplyPrepInput) (Result, error) {
	spec := in.Fleet.spec(wire.ApplyPrep, in.Options)
	spec.RequiredModules, spec.WaitForSSH = in.RequiredModules, time.Duration(in.WaitForSSH)

	r := openFleet(ctx, spec, in.Options)
	if spec.WaitForSSH > 0 {
		r.read(wire.Stage{Step: wire.StepWait, Deadline: r.deadlineIn(spec.WaitForSSH)})
		r.failAfter(wire.StepWait)
	}
	r.installAgents()
	r.failAfter(wire.StepInstall)
	r.gatherFacts(0)
	return r.conclude(wire.StepFacts)
}

func (r *fleetRun) installAgents() {
	if r.idle() {
		return
	}
	hooks, err := execute[wire.Hooks](r.ctx, call{activity: wire.GetHooks, summary: "get hooks"}, r.Run)
	r.tally.Add(hooks.Tally)
	if r.accept(err, nil) && hooks.ToInstall > 0 {
		r.change(wire.Stage{Step: wire.StepInstall})
	}
}

func (r *fleetRun) gatherFacts(timeLimit time.Duration) {
	tarball := r.tarball(wire.StepFacts)
	r.read(wire.Stage{Step: wire.StepFacts, Tarball: tarball, Deadline: r.deadlineIn(timeLimit)})
}
