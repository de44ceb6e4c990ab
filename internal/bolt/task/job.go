package task

import (
	"bytes"
	_ "embed"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/ruby"
)

const (
	agentRuby = "/opt/puppetlabs/puppet/bin/ruby"

	// maxEnvironment leaves room under macOS's 1 MiB for the rest of the environment.
	maxEnvironment = 896 << 10
)

//go:embed ruby.sh
var rubyLauncher string

// Call is one run of a task for one target.
type Call struct {
	// Params come from Bind. Metaparameters may be added to them.
	Params data.Map
	Noop   bool
	// Target is the target that was named.
	Target *target.Target
	// Host is where the task runs: a device's proxy. Nil means Target.
	Host *target.Target
}

// Job picks the implementation for a call and describes its process. Jobs share the contents of
// their files, which must not be changed.
func (t *Task) Job(call Call) (job.Job, error) {
	if call.Host == nil {
		call.Host = call.Target
	}
	chosen, err := t.choose(call)
	if err != nil {
		return job.Job{}, err
	}
	files, err := chosen.files()
	if err != nil {
		return job.Job{}, err
	}
	workDir := job.NewWorkDir(call.Host.Options)
	process := job.Job{WorkDir: workDir, Files: files, Argv: command(files[0], workDir, call.Host.Options)}

	params := t.withMetaparameters(call)
	if chosen.installed {
		params["_installdir"] = workDir
	}
	if chosen.input == inputBoth || chosen.input == inputStdin {
		if process.Stdin, err = data.Encode(params); err != nil {
			return job.Job{}, fault.New(Invalid, "The parameters of the task %s are not plain data: %v.", t.Name, err)
		}
	}
	if chosen.input == inputBoth || chosen.input == inputEnvironment {
		if process.Env, err = t.environment(params); err != nil {
			return job.Job{}, err
		}
	}
	return process, nil
}

func (t *Task) choose(call Call) (*program, error) {
	var reasons []string
	for _, candidate := range t.programs {
		lacking := slices.DeleteFunc(slices.Clone(candidate.requirements), func(feature string) bool {
			return feature == "shell" || call.Host.HasFeature(feature)
		})
		switch {
		case candidate.remote && !call.Target.IsDevice():
			reasons = append(reasons, candidate.name+" is only for remote targets")
		case !candidate.remote && call.Target.IsDevice():
			reasons = append(reasons, candidate.name+` is not marked "remote"`)
		case len(lacking) > 0:
			reasons = append(reasons, fmt.Sprintf("%s needs %s among the features of %s",
				candidate.name, strings.Join(lacking, " and "), call.Host.Name))
		default:
			return candidate, nil
		}
	}
	if len(reasons) == 0 {
		reasons = []string{"its metadata lists none"}
	}
	return nil, fault.New(NoImplementation, "No suitable implementation of %s for %s: %s.", t.Name, call.Target.Name, strings.Join(reasons, "; "))
}

func (t *Task) withMetaparameters(call Call) data.Map {
	params := make(data.Map, len(call.Params)+1)
	maps.Copy(params, call.Params)
	params["_task"] = t.Name
	if call.Noop {
		params["_noop"] = true
	}
	if call.Target.IsDevice() {
		connection := data.Map{"name": call.Target.Name}
		maps.Copy(connection, call.Target.Remote)
		maps.DeleteFunc(connection, func(_ string, value any) bool { return value == nil })
		params["_target"] = connection
	}
	return params
}

func command(executable job.File, workDir string, options target.Options) []string {
	installed := path.Join(workDir, executable.Path)
	if interpreter := options.Interpreters[path.Ext(installed)]; len(interpreter) > 0 {
		return append(slices.Clone(interpreter), installed)
	}
	if wanted, ok := wantedRuby(executable); ok {
		return job.Launcher(ruby.Finder+rubyLauncher, "rivet-task", wanted, installed)
	}
	return []string{installed}
}

// wantedRuby recognises the scripts that any agent's Ruby can stand in for. Ruby itself applies
// the flags on a shebang line.
func wantedRuby(executable job.File) (string, bool) {
	shebang, ok := bytes.CutPrefix(firstLine(executable.Content), []byte("#!"))
	if !ok {
		return agentRuby, path.Ext(executable.Path) == ".rb"
	}
	words := strings.Fields(string(shebang))
	if len(words) > 1 && words[0] == "/usr/bin/env" {
		words = words[1:]
	}
	if len(words) > 0 && slices.Contains([]string{agentRuby, "/usr/bin/ruby", "ruby"}, words[0]) {
		return words[0], true
	}
	return "", false
}

// environment refuses what the kernel would, since leaving a variable out could change what a
// script does.
func (t *Task) environment(params data.Map) (map[string]string, error) {
	const remedy = `Set "input_method": "stdin" in the task's metadata, and read it from there.`
	env := make(map[string]string, len(params))
	total := 0
	for name, value := range params {
		text, isText := value.(string)
		if !isText {
			encoded, err := data.Encode(value)
			if err != nil {
				return nil, fault.New(Invalid, "The parameter %q of the task %s is not plain data: %v.", name, t.Name, err)
			}
			text = string(encoded)
		}
		size := len("PT_=\x00") + len(name) + len(text)
		if size > job.MaxArgument {
			return nil, fault.New(fault.Limit, "The parameter %q of the task %s is too large for an environment variable (%d KiB). %s",
				name, t.Name, job.MaxArgument>>10, remedy)
		}
		if strings.ContainsRune(text, 0) {
			return nil, fault.New(Invalid, "The parameter %q of the task %s holds a NUL, which an environment variable cannot. %s", name, t.Name, remedy)
		}
		env["PT_"+name] = text
		total += size
	}
	if total > maxEnvironment {
		return nil, fault.New(fault.Limit, "The parameters of the task %s are too large for the environment (%d KiB in all). %s",
			t.Name, maxEnvironment>>10, remedy)
	}
	return env, nil
}
