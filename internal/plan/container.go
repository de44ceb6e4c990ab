package plan

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Variables reach the engine on stdin, which keeps them off its command line and out of its own
// environment. A value of several lines cannot go that way, so the engine passes on its own.
const (
	containerVariables = "RIVET_CONTAINER_VARIABLES"
	runContainer       = `engine=docker
if command -v podman >/dev/null && ! docker version >/dev/null 2>&1; then engine=podman; fi
printf %s "$` + containerVariables + `" | "$engine" run --env-file /dev/stdin `
)

type containerArguments struct {
	Env     map[string]string `json:"env"`
	Words   []string          `json:"words"`
	Ports   []string          `json:"ports"`
	Volumes map[string]string `json:"volumes"`
	Workdir string            `json:"workdir"`
	Remove  bool              `json:"rm"`
}

// fillContainer makes run_container a command on this machine, so that the journal covers it.
func fillContainer(e *evaluation, d *draft, given containerArguments) error {
	var flags []string
	env := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		switch value := given.Env[name]; {
		case name == "" || name[0] == '#' || strings.ContainsAny(name, "= \t\r\n"):
			return fault.New(fault.Validation, "%q in the option 'env_vars' of run_container cannot be the name of a variable.", name)
		case strings.ContainsAny(value, "\r\n"):
			env[name], flags = value, append(flags, "--env", name)
		default:
			env[containerVariables] += name + "=" + value + "\n"
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(given.Volumes)) {
		source := dir
		if strings.Contains(dir, "/") { // Otherwise it names one of the engine's volumes.
			source = e.root.Site.Project.Path(dir)
			if _, err := os.Stat(source); err != nil {
				if err := os.MkdirAll(source, 0o755); err != nil {
					return fault.New(fault.File, "Could not make the directory of a volume: %v.", err)
				}
			}
		}
		flags = append(flags, "--volume", source+":"+given.Volumes[dir])
	}
	for _, port := range given.Ports {
		flags = append(flags, "--publish", port)
	}
	if given.Remove {
		flags = append(flags, "--rm")
	}
	if given.Workdir != "" {
		flags = append(flags, "--workdir", given.Workdir)
	}
	d.title, d.request.Part.Object, d.request.Part.RunAs = "run container '"+d.Object+"'", "", ""
	d.request.Code, d.request.Env = runContainer+shellquote.Join(slices.Concat(flags, []string{"--", d.Object}, given.Words)...), env
	return nil
}
