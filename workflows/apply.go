package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/wire"
)

// ApplyInput is the input of Apply.
type ApplyInput struct {
	Fleet
	Options
	// Manifest is a file, relative to the project. Code is the manifest's text instead.
	Manifest string `json:"manifest,omitempty"`
	Code     string `json:"code,omitempty"`
	// Noop reports what would change, and installs nothing.
	Noop bool `json:"noop,omitempty"`
	// RequireApproval installs nothing, shows a noop run, and waits for the signal approve or reject.
	// It then applies the same catalogs, on the targets that showed changes.
	RequireApproval bool `json:"require_approval,omitempty"`
	// FailOnChanges fails the run with rivet/drift if Puppet changed anything, or under Noop would have.
	FailOnChanges bool `json:"fail_on_changes,omitempty"`
	// NoDiff shows no file's content, whatever the project's apply-settings say.
	NoDiff bool `json:"no_diff,omitempty"`
	// RequiredModules limits what is sent to the targets.
	RequiredModules List `json:"required_modules,omitempty"`
	// PreparedBy is the RunID of an ApplyPrep. Its targets and facts are used instead of Targets.
	PreparedBy string `json:"prepared_by,omitempty"`
	// NoPrep installs and gathers nothing, and compiles with the facts that the inventory has.
	NoPrep bool `json:"no_prep,omitempty"`
}

// UnmarshalJSON refuses unknown parameters.
func (in *ApplyInput) UnmarshalJSON(text []byte) error {
	type fields ApplyInput
	return decodeInput(text, (*fields)(in))
}

// Apply prepares the targets, compiles a catalog for each on the worker, and applies it there.
// A target that fails does not stop the others.
func Apply(ctx workflow.Context, in ApplyInput) (Result, error) {
	spec := in.Fleet.spec(wire.Apply, in.Options)
	spec.Object, spec.Code, spec.Noop, spec.NoDiff = in.Manifest, in.Code, in.Noop, in.NoDiff
	spec.RequiredModules, spec.PreparedBy, spec.NoPrep = in.RequiredModules, in.PreparedBy, in.NoPrep
	spec.RequireApproval, spec.FailOnChanges = in.RequireApproval, in.FailOnChanges

	r := openFleet(ctx, spec, in.Options)
	if in.Noop && in.RequireApproval {
		r.refuse("A noop run changes nothing, so there is nothing to approve. Give noop or require_approval, not both.")
	}
	if in.PreparedBy == "" && !in.NoPrep {
		if !in.Noop && !in.RequireApproval {
			r.installAgents()
		}
		r.gatherFacts(0)
	}
	r.read(wire.Stage{Step: wire.StepCompile})
	if tarball := r.tarball(wire.StepApply); !in.RequireApproval || r.reviewCatalogs(tarball) {
		r.change(wire.Stage{Step: wire.StepApply, Tarball: tarball})
	}
	if in.FailOnChanges {
		r.failIfAnyChanged()
	}
	return r.conclude(wire.StepApply)
}

// getResources is a plan's get_resources. The request says which.
func getResources(ctx workflow.Context, in Options) (Result, error) {
	r := openFleet(ctx, in.spec(wire.GetResources), in)
	r.read(wire.Stage{Step: wire.StepQuery, Tarball: r.tarball(wire.StepFacts)})
	return r.conclude(wire.StepQuery)
}
