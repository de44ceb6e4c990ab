//go:build linux

package chaos

import (
	"slices"
	"time"
)

// provisions are trees: a root, and a part each for Terraform, the preparation and the apply.
var provisions = register(&work{
	name: "provision", onHosts: true, onController: true, changes: 1 + 2*hostsPerRig,
	shortest: 500 * time.Millisecond, longest: 2 * time.Second,
	states: slices.Concat(terraformStates, []state{
		{name: "unreachable", shows: "Waiting for SSH", arrange: func(o *round) func() { return o.hosts()[0].cutSSH() }},
	}, puppetStates),
	begin: func(o *round) []string {
		return slices.Concat([]string{"provision", "--manifest", o.manifest()}, o.terraformFlags("infra", o.id), o.hostFlags())
	},
	// The run reports the last part that it reached.
	targets: func(o *round) map[string]string {
		if _, isTerraforms := o.printed.Statuses()[terraformTarget]; isTerraforms && o.printed.Status != "completed" {
			return theController(o)
		}
		return eachHost(o)
	},
	finalStep: "apply", stopsEarly: true, killedAs: puppetKilledAs, hasOutput: hasPuppetReport,
	inspect: func(o *round) {
		o.checkState("infra/terraform.tfstate", o.id)
		if changes := o.rig.witness.changes(o.id); len(changes) > 0 && changes[0] != terraformTarget {
			o.violate(successRan, "hosts were changed before Terraform had run: %v", changes)
		}
	},
})
