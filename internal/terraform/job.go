package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Step is one of the things that Terraform is run for.
type Step string

// The steps. Get installs modules, and Pull prints the state. Recheck is PlanDestroy without the
// lock, so that it may be cut off.
const (
	Get         Step = "get"
	Init        Step = "init"
	Plan        Step = "plan"
	PlanDestroy Step = "plan-destroy"
	Recheck     Step = "plan-destroy-again"
	Show        Step = "show"
	Apply       Step = "apply"
	ApplyPlan   Step = "apply-plan"
	Destroy     Step = "destroy"
	Refresh     Step = "refresh"
	Output      Step = "output"
	Pull        Step = "state-pull"
)

const (
	generalArguments = "TF_CLI_ARGS"
	// maxVariable is Linux's limit on one environment variable, less room for its name.
	maxVariable = 128<<10 - 64
)

// command is Terraform's name for the step.
func (s Step) command() string {
	command, _, _ := strings.Cut(string(s), "-")
	return command
}

func (s Step) errorKind() fault.Kind {
	if s == Get {
		s = Init
	}
	return fault.Kind("terraform/" + s.command() + "-error")
}

// Job describes the step's process, to be run with the caller's environment. Nothing in this file
// reads the disk or the environment.
func (i Invocation) Job() (job.Job, error) {
	public, private := i.arguments()
	env := i.environment()
	if len(private) > 0 {
		// Putting the inherited arguments first lets ours win, as they would on a command line.
		value := strings.TrimSpace(i.inherited + " " + shellquote.Join(private...))
		if len(value) > maxVariable {
			return job.Job{}, fault.New(KindValidation,
				"The values for 'terraform %s' come to %d KiB, and must stay under 128 KiB. Put the large ones in a file, given with --var-file or --backend-config.",
				i.Step.command(), (len(value)+1023)>>10)
		}
		own := generalArguments + "_" + i.command()
		if i.Step == Pull {
			own += "_pull"
		}
		env[own], env[generalArguments] = value, ""
	}
	return job.Job{Argv: append([]string{i.Binary, i.command()}, public...), Env: env, Dir: i.Dir}, nil
}

// refreshesByApply is for the remote backend, which has no refresh.
func (i Invocation) refreshesByApply() bool {
	return i.Step == Refresh && i.Declared.Kind == "remote" && i.RunsRemotely()
}

func (i Invocation) command() string {
	if i.refreshesByApply() {
		return Apply.command()
	}
	return i.Step.command()
}

// environment names the run's backend and workspace, whatever the directory or the worker have.
func (i Invocation) environment() map[string]string {
	env := map[string]string{"TF_IN_AUTOMATION": "1", "TF_DATA_DIR": i.SharedData, "TF_WORKSPACE": i.Workspace}
	maps.Copy(env, i.Env)
	if i.OwnData != "" && i.Step != Get {
		env["TF_DATA_DIR"] = i.OwnData
	}
	switch {
	case i.OwnData == "":
		env["TF_WORKSPACE"] = cmp.Or(i.Workspace, defaultWorkspace)
	case i.Step == Init && !i.Declared.hosted():
		// Terraform creates a workspace on first use, and init refuses one that does not exist yet.
		// But HCP Terraform may have no default one.
		env["TF_WORKSPACE"] = ""
	}
	return env
}

// arguments returns those that may show in a process list, and those that may not.
func (i Invocation) arguments() (public, private []string) {
	quiet := []string{"-no-color", "-input=false"}
	change := []string{"-no-color", "-auto-approve", "-input=false"}
	asJSON := []string{"-no-color", "-json"}
	state := flags("-state", i.State)
	states := slices.Concat(state, flags("-state-out", i.StateOut))
	vars, varFiles := i.variableArguments()
	scope := slices.Concat(flags("-target", i.Targets...), varFiles)
	plan := slices.Concat(quiet, []string{"-detailed-exitcode"}, flags("-out", i.PlanFile), state, scope)

	if i.refreshesByApply() {
		return slices.Concat([]string{"-refresh-only"}, change, scope), vars
	}
	if i.Step == Init {
		return slices.Concat(quiet, i.initFlags(), varFiles), append(i.backendArguments(), vars...)
	}
	return map[Step][]string{
		Get:         append([]string{"-no-color"}, varFiles...),
		Plan:        plan,
		PlanDestroy: append([]string{"-destroy"}, plan...),
		Recheck:     append([]string{"-destroy", "-lock=false"}, plan...),
		Show:        slices.Concat(asJSON, varFiles, []string{i.PlanFile}),
		Apply:       slices.Concat(change, states, scope),
		ApplyPlan:   slices.Concat(change, states, varFiles, []string{i.PlanFile}),
		Destroy:     slices.Concat(change, states, scope),
		Refresh:     slices.Concat(quiet, states, scope),
		Output:      slices.Concat(asJSON, state, varFiles),
		Pull:        append([]string{"pull", "-no-color"}, varFiles...),
	}[i.Step], vars
}

func (i Invocation) initFlags() (found []string) {
	if i.NeedsGet() {
		found = append(found, "-get=false")
	}
	// Unless the run follows the directory's record, one that an earlier run left counts for nothing.
	if i.Declared.Kind != "" && i.Declared.Kind != "cloud" && (len(i.BackendConfig) > 0 || len(i.Record) == 0) {
		found = append(found, "-reconfigure")
	}
	return found
}

func (i Invocation) backendArguments() []string {
	given := slices.Clone(i.BackendConfig)
	for index, setting := range given {
		if _, isFile := i.BackendFiles[setting]; isFile {
			given[index] = i.backendFile(index)
		}
	}
	return flags("-backend-config", given...)
}

// variableArguments returns a step's -var and -var-file. Terraform puts private arguments first,
// so a variable file beats a variable.
func (i Invocation) variableArguments() (private, public []string) {
	if !i.takesVariables() {
		return nil, nil
	}
	for _, variable := range i.Vars {
		private = append(private, "-var="+variable.Name+"="+variable.Value)
	}
	return private, flags("-var-file", i.VarFiles...)
}

// takesVariables is careful because older releases refuse variables on the steps that read a
// Terraform plan or a state. A configuration that needs them there does not work with those anyway.
func (i Invocation) takesVariables() bool {
	switch i.Step {
	case Get:
		return i.module.earlyVariables || i.module.openTofu
	case Show:
		return i.module.earlyVariables
	case Output, Pull:
		return i.module.openTofu && i.module.earlyVariables
	case ApplyPlan:
		return i.module.earlyVariables || i.module.ephemeralVariables
	}
	return true
}

func flags(name string, values ...string) (arguments []string) {
	for _, value := range values {
		if value != "" {
			arguments = append(arguments, name+"="+value)
		}
	}
	return arguments
}
