//go:build linux

package chaos

import (
	"fmt"
	"strings"
	"time"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppet"
)

// Each host has two changes: its install hook, and an exec.
var _ = register(&work{
	name: "apply", onHosts: true, changes: 2 * hostsPerRig, shortest: 500 * time.Millisecond, longest: 2 * time.Second,
	states:  puppetStates,
	begin:   func(o *round) []string { return append([]string{"apply", o.manifest()}, o.hostFlags()...) },
	targets: eachHost, killedAs: puppetKilledAs, hasOutput: hasPuppetReport,
})

var (
	puppetStates   = []state{heldAt("install"), heldAt("facts"), heldAt("compile"), heldAt("apply")}
	puppetKilledAs = []fault.Kind{puppet.KindApply, puppet.KindInvalidReport, puppet.KindResourceFailure, fault.Task}
)

func (o *round) manifest() (file string) {
	o.rig.project.Write(o.id+".pp", fmt.Sprintf(`
		generate('%s/note', '%s', 'compile')
		exec { 'change': command => "/witness/note %[2]s apply ${trusted['certname']} %s" }
	`, o.rig.witness.dir, o.id, o.seconds()))
	return o.id + ".pp"
}

func hasPuppetReport(item harness.Item) bool {
	summary, _ := item.Value["_output"].(string)
	return item.Target == terraformTarget || strings.Contains(summary, "changed: 1, failed: 0")
}
