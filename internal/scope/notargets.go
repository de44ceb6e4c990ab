package scope

import "github.com/rivet/rivet/internal/fault"

// NoTargetsWarning is for a run that finds no targets, and needs none.
const NoTargetsWarning = "No targets matched, so there is nothing to do."

// NoTargetsError is for one that needs some.
func NoTargetsError() *fault.Error {
	return fault.New(fault.NoTargets, "No targets matched. See what the inventory has with `starter inventory show`.")
}

// NeedsTargets reports whether finding none is a failure. By default it is for a scheduled run,
// whose warning nobody would read.
func (r *Root) NeedsTargets() bool {
	if wanted := r.Spec.FailOnNoTargets; wanted != nil {
		return *wanted
	}
	return r.Run.Schedule != ""
}
