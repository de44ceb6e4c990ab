//go:build linux

package chaos

import (
	"context"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
)

// The run applies prod, behind another. While it waits, a third run and a person turn the directory to staging.
var _ = register(&work{
	name: "two-states", onController: true, changes: 2, shortest: time.Second, longest: 3 * time.Second,
	begin: func(o *round) []string {
		o.rig.project.Write("states/main.tf", "terraform {\n  backend \"local\" {}\n}\n"+o.rig.project.Read("infra/main.tf"))
		apply := func(run, backend string) []string {
			return append([]string{"terraform", "apply", "--backend-config", backend}, o.terraformFlags("states", run)...)
		}
		release := o.occupyState("states", "--backend-config", "path=prod.tfstate")
		o.company.Go(func() {
			defer release()
			o.briefly(func() bool { return o.shows("Waiting for run") })
			o.briefly(o.alongside(o.id+"-staging", apply(o.id+"-staging", "path=staging.tfstate")))
			output, err := o.rig.project.Command("terraform", "-chdir=states", "init", "-reconfigure", "-backend-config=path=staging.tfstate").CombinedOutput()
			assert.NoError(o.rig.t, err, "%s", output)
		})
		return apply(o.id, "path=prod.tfstate")
	},
	targets: theController,
	inspect: func(o *round) {
		o.checkState("states/prod.tfstate", o.id)
		o.checkState("states/staging.tfstate", o.id+"-staging")
		if chosen := o.rig.project.Read("states/.terraform/terraform.tfstate"); !strings.Contains(chosen, "staging.tfstate") {
			o.violate(stateIsWhole, "the directory was left on staging, but has %s", chosen)
		}
	},
})

// briefly waits for something that a fault may keep from happening.
func (o *round) briefly(happened func() bool) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(o.patience, patience)
	defer cancel()
	until(ctx, happened)
}
