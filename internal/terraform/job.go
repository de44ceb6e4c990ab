package terraform

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/remote/shellquote"
)

// Step is one invocation of Terraform.
type Step string

// The steps. Plan and PlanDestroy save to a plan file if given one; Show and ApplyPlan read it.
const (
	Init        Step = "init"
	Plan        Step = "plan"
	PlanDestroy Step = "plan-destroy"
	Show        Step = "show"
	Apply       Step = "apply"
	ApplyPlan   Step = "apply-plan"
	Destroy     Step = "destroy"
	Refresh     Step = "refresh"
	Output      Step = "output"
)

// maxVariable is Linux's limit on one environment variable, less room for its name.
const maxVariable = 128<<10 - 64

// command is Terraform's name for the step.
func (s Step) command() string {
	command, _, _ := strings.Cut(string(s), "-")
	return command
}

func (s Step) errorKind() fault.Kind { return fault.Kind("terraform/" + s.command() + "-error") }

// Job describes the process for a step, to be run with the caller's environment. For a step that
// saves a plan it first creates planFile as private, a mode that Terraform then keeps.
func (c Config) Job(step Step, planFile string) (job.Job, error) {
	if planFile == "" && (step == Show || step == ApplyPlan) {
		return job.Job{}, fmt.Errorf("the Terraform step %q needs a plan file", step)
	}
	planFile = absolute(c.Dir, planFile)
	arguments, private, err := c.arguments(step, planFile)
	if err != nil {
		return job.Job{}, err
	}
	env, err := privateArguments(step.command(), private)
	if err != nil {
		return job.Job{}, err
	}
	env["TF_IN_AUTOMATION"] = "1"
	// Each step selects the workspace for itself alone, and Terraform creates it on first use.
	// Init refuses a workspace that does not exist yet, but HCP Terraform may have no default one.
	if c.Workspace != "" && (step != Init || c.readModule().backend.hosted()) {
		env["TF_WORKSPACE"] = c.Workspace
	}
	if step.command() == "plan" && planFile != "" {
		if err := createPrivate(planFile); err != nil {
			return job.Job{}, fault.New(fault.File, "Could not create the plan file: %v.", err)
		}
	}
	return job.Job{Argv: append([]string{c.Binary, step.command()}, arguments...), Env: env, Dir: c.Dir}, nil
}

// arguments returns those that may show in a process list, and those that may not.
func (c Config) arguments(step Step, planFile string) (public, private []string, err error) {
	quiet := []string{"-no-color", "-input=false"}
	change := []string{"-no-color", "-auto-approve", "-input=false"}
	asJSON := []string{"-no-color", "-json"}
	state := flags("-state", c.State)
	states := slices.Concat(state, flags("-state-out", c.StateOut))
	vars, varFiles := c.variableArguments(step)
	scope := slices.Concat(flags("-target", c.Targets...), varFiles)
	plan := slices.Concat(quiet, []string{"-detailed-exitcode"}, flags("-out", planFile), state, scope)

	switch step {
	case Init:
		if c.redirectsBackend() {
			quiet = append(quiet, "-reconfigure")
		}
		return append(quiet, varFiles...), append(flags("-backend-config", c.BackendConfig...), vars...), nil
	case Plan:
		return plan, vars, nil
	case PlanDestroy:
		return append([]string{"-destroy"}, plan...), vars, nil
	case Show:
		return slices.Concat(asJSON, varFiles, []string{planFile}), vars, nil
	case Apply, Destroy:
		return slices.Concat(change, states, scope), vars, nil
	case ApplyPlan:
		return slices.Concat(change, states, varFiles, []string{planFile}), vars, nil
	case Refresh:
		return slices.Concat(quiet, states, scope), vars, nil
	case Output:
		return slices.Concat(asJSON, state, varFiles), vars, nil
	}
	return nil, nil, fmt.Errorf("unknown Terraform step %q", step)
}

// variableArguments returns a step's -var and -var-file. Terraform puts private arguments first,
// so a variable file beats a variable.
func (c Config) variableArguments(step Step) (private, public []string) {
	if !c.takesVariables(step) {
		return nil, nil
	}
	for _, variable := range c.Vars {
		private = append(private, "-var="+variable.Name+"="+variable.Value)
	}
	return private, flags("-var-file", c.VarFiles...)
}

// takesVariables is careful because older releases refuse variables on the steps that read a plan
// or a state. A configuration that needs them there does not work with those releases anyway.
func (c Config) takesVariables(step Step) bool {
	switch step {
	case Show:
		return c.readModule().earlyVariables
	case Output:
		return c.isOpenTofu() && c.readModule().earlyVariables
	case ApplyPlan:
		module := c.readModule()
		return module.earlyVariables || module.ephemeralVariables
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

// privateArguments returns the environment that adds arguments to a command.
func privateArguments(command string, arguments []string) (map[string]string, error) {
	if len(arguments) == 0 {
		return map[string]string{}, nil
	}
	// Terraform reads the general variable after the command's own. Moving it ahead of our
	// arguments lets them win, as they would on a command line.
	const general = "TF_CLI_ARGS"
	own := general + "_" + command
	value := strings.TrimSpace(os.Getenv(own) + " " + os.Getenv(general) + " " + shellquote.Join(arguments...))
	if len(value) > maxVariable {
		return nil, fault.New(KindValidation,
			"The values for 'terraform %s' come to %d KiB, and must stay under 128 KiB. Put the large ones in a file, given with --var-file or --backend-config.",
			command, (len(value)+1023)>>10)
	}
	return map[string]string{own: value, general: ""}, nil
}

// createPrivate does not truncate, since a retry may find Terraform already writing the file.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(0o600), file.Close())
}
