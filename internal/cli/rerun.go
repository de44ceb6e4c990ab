package cli

import (
	"fmt"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
)

// rerunTargets returns the targets that --rerun takes from the last run.
func (a *app) rerunTargets(path, filter string, withUnknown bool) ([]string, error) {
	targets, unknown, err := client.Rerun(path, filter)
	if err != nil || withUnknown {
		return append(targets, unknown...), err
	}
	return targets, a.leaveOutUnknown(unknown, len(targets))
}

// leaveOutUnknown says which targets are not taken again. It is an error if no others are left.
func (a *app) leaveOutUnknown(unknown []string, others int) error {
	if len(unknown) == 0 {
		return nil
	}
	advice := fmt.Sprintf("The outcome on %s is unknown, so the change may have run. Check, and add --include-unknown to run it again.",
		render.Names(unknown))
	if others == 0 {
		return fault.New(fault.Usage, "%s", advice)
	}
	a.warn(advice)
	return nil
}
