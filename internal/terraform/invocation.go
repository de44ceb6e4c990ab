package terraform

import (
	"os"

	"github.com/rivet/rivet/internal/fault"
)

// Invocation is all that decides one step's process, and the meaning of its outcome.
type Invocation struct {
	Pinned
	Step Step
	// PlanFile is where Plan and PlanDestroy save a Terraform plan, and what Show and ApplyPlan read.
	PlanFile string
	// MayHaveChanged says that an earlier step of the run may have changed something.
	MayHaveChanged bool

	module rootModule
	// inherited holds the arguments that the environment adds to the step's command.
	inherited string
}

// Invoke reads what a step's process depends on from the configuration and the environment.
func (p Pinned) Invoke(step Step) Invocation {
	i := Invocation{Pinned: p, Step: step, module: p.readModule()}
	// Terraform reads the general variable after the command's own.
	i.inherited = os.Getenv(generalArguments+"_"+i.command()) + " " + os.Getenv(generalArguments)
	return i
}

// Prepare makes sure that the step would act on the run's own state. Call it before the step starts.
func (i Invocation) Prepare() error {
	// A saved Terraform plan holds its backend, unless it is only a pointer to HCP Terraform.
	if selfContained := (i.Step == Show || i.Step == ApplyPlan) && !i.Declared.hosted(); !selfContained {
		if err := i.checkUnedited(i.module.backend); err != nil {
			return err
		}
	}
	if err := i.layOut(i.Step); err != nil {
		return fault.New(i.Step.errorKind(), "Could not make the run's data directory for Terraform: %v.", err)
	}
	return nil
}

// NeedsGet reports whether Get must come before this step. Terraform records where it put each
// module, and path.module shows it, so modules are never installed through a run's data directory.
func (i Invocation) NeedsGet() bool { return i.Step == Init && i.OwnData != "" && i.module.usesModules }
