//go:build linux

package chaos

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// commands runs a command or a script, by every way into every host.
var commands = register(&work{
	name: "command", onHosts: true, changes: waysPerHost*hostsPerRig - window + 1,
	shortest: 200 * time.Millisecond, longest: 2500 * time.Millisecond,
	states:   []state{heldAt("command")},
	killedAs: []fault.Kind{fault.Command},
	begin: func(o *round) []string {
		words := []string{"command", "run", shellquote.Join("sh", "-c", o.rig.project.Read("change.sh"), "change.sh", o.id, o.seconds())}
		if o.asScript {
			words = []string{"script", "run", "./change.sh", o.id, o.seconds()}
		}
		if o.strict {
			words = append(words, "--max-failures", "0")
		}
		return append(words, "--targets", "ways", "--concurrency", strconv.Itoa(o.window()))
	},
	targets: func(o *round) map[string]string {
		targets := map[string]string{}
		for _, each := range o.rig.ways() {
			targets[each.name] = each.host
		}
		return targets
	},
	hasOutput: func(item harness.Item) bool { return item.Value["stdout"] == wholeOutput() },
})

func wholeOutput() string {
	var text strings.Builder
	for i := range 1000 {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}
