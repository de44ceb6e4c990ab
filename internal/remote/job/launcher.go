package job

import (
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Shell runs launchers.
const Shell = "/bin/sh"

// ExecFunction defines rv_exec, an exec that first restores the variables that Carrying packed.
//
// env -S reads their values from the environment, so none shows in a process list. Where env lacks
// it, as BusyBox's does, sh has kept them. Another launcher gets them still packed, and nice stands
// before a program whose path env would take for a variable.
const ExecFunction = `rv_exec() {
if [ -n "${RIVET_CARRIED-}" ] && [ "$1" != ` + Shell + ` ] && /usr/bin/env -S true 2>/dev/null; then
case $1 in *=*) set -- nice -n 0 "$@" ;; esac
exec /usr/bin/env -S "$RIVET_CARRIED" "$@"
fi
exec "$@"
}
`

// Launcher is the Argv of a shell script that ends by starting a program with rv_exec.
func Launcher(script, name string, arguments ...string) []string {
	return append([]string{Shell, "-c", ExecFunction + script, name}, arguments...)
}

var splitQuoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Carrying adds to env those of this process's variables that sh would drop for their names, such
// as TF_VAR_node-size, packed under names that it keeps.
func Carrying(env map[string]string) map[string]string {
	const list = "RIVET_CARRIED"
	packed := map[string]string{}
	var unset, set string
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name != "" && !shellquote.IsName(name) {
			carrier := fmt.Sprint(list, "_", len(packed))
			packed[carrier] = value
			unset += " -u " + carrier
			set += " '" + splitQuoter.Replace(name) + "='${" + carrier + "}"
		}
	}
	if len(packed) > 0 {
		packed[list] = "-u " + list + unset + " --" + set
	}
	maps.Copy(packed, env)
	return packed
}
