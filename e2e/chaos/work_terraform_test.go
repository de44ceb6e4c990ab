//go:build linux

package chaos

import (
	"encoding/json"
	"path/filepath"
	"time"
)

const terraformTarget = "localhost"

var _ = register(&work{
	name: "terraform", onController: true, changes: 2, shortest: 2 * time.Second, longest: 8 * time.Second,
	states: terraformStates,
	begin: func(o *round) []string {
		return append([]string{"terraform", "apply", "--return-output"}, o.terraformFlags("infra", o.id)...)
	},
	targets: theController,
	inspect: func(o *round) {
		o.checkState("infra/terraform.tfstate", o.id)
		if output, _ := o.printed.Value["run"].(map[string]any); o.printed.Status == "completed" && output["value"] != o.id {
			o.violate(successRan, "the outputs are %v", o.printed.Value)
		}
	},
})

var terraformStates = []state{
	{name: "queued", shows: "Waiting for run", arrange: func(o *round) func() { return o.occupyState("infra") }},
	{name: "approval", shows: "Waiting for approval", flags: []string{"--require-approval"}},
	heldAt("terraform"),
}

func theController(*round) map[string]string {
	return map[string]string{terraformTarget: terraformTarget}
}

func (o *round) terraformFlags(dir, run string) []string {
	return []string{"--dir", dir, "--var", "run=" + run, "--var", "seconds=" + o.seconds(), "--var", "witness=" + o.rig.witness.dir}
}

// occupyState returns once another run is applying a configuration. It goes on until release.
func (o *round) occupyState(dir string, flags ...string) (release func()) {
	id := o.id + "-first"
	release = o.rig.witness.hold(id, "terraform")
	ended := o.alongside(id, append(append([]string{"terraform", "apply"}, o.terraformFlags(dir, id)...), append(flags, "--var", "seconds=0")...))
	until(o.patience, func() bool { return ended() || o.rig.witness.hasReached(id, "terraform") })
	return release
}

// checkState makes sure that a run's change, if it began, is the last in the state, and is whole.
func (o *round) checkState(path, run string) {
	if locks, _ := filepath.Glob(filepath.Join(o.rig.project.Dir, filepath.Dir(path), ".*.lock.info")); len(locks) > 0 {
		o.violate(stateIsWhole, "%v is left", locks)
	}
	if count(o.rig.witness.changes(run), terraformTarget) == 0 {
		return
	}
	var state struct {
		Outputs   struct{ Run struct{ Value string } }
		Resources []struct{ Instances []struct{ Status string } }
	}
	text := o.rig.project.Read(path)
	if json.Unmarshal([]byte(text), &state) != nil || len(state.Resources) != 1 || len(state.Resources[0].Instances) != 1 {
		o.violate(stateIsWhole, "%s is %s", path, text)
	} else if isApplied := state.Outputs.Run.Value == run && state.Resources[0].Instances[0].Status == ""; !isApplied && !o.wasCancelled() {
		o.violate(stateIsWhole, "%s should hold the change of %s, but is %s", path, run, text)
	}
}
