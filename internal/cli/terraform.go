package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// terraformFlags fill a workflows.Terraform, apart from the values that stay out of history.
type terraformFlags struct {
	settings            workflows.Terraform
	vars, backendConfig []string
}

func (f *terraformFlags) addPlace(flags *pflag.FlagSet) {
	flags.StringVar(&f.settings.Dir, "dir", "", "the configuration's `directory` (default: this one)")
	flags.StringVar(&f.settings.State, "state", "", "the state `file`, relative to --dir")
	flags.StringVar(&f.settings.Workspace, "workspace", "", "the workspace to use, for this run alone")
	flags.StringVar(&f.settings.Binary, "binary", "", "the `program` to run (default: terraform, or else tofu)")
	flags.StringArrayVar(&f.backendConfig, "backend-config", nil, "`KEY=VALUE`, or a file, for init")
	flags.StringArrayVar(&f.vars, "var", nil, "set a variable, `NAME=VALUE`, as -var does")
	flags.StringArrayVar((*[]string)(&f.settings.VarFile), "var-file", nil, "a `file` of variables, relative to --dir; it beats --var")
}

func (f *terraformFlags) addInputs(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(&f.settings.Target), "target", nil, "limit the run to a resource's `address`")
	durationVar(flags, &f.settings.LockTimeout, "lock-timeout", "keep trying this long while the state is locked (default 45s)")
}

func (f *terraformFlags) addStateOut(flags *pflag.FlagSet) {
	flags.StringVar(&f.settings.StateOut, "state-out", "", "write the new state to this `file`, relative to --dir")
}

func (f *terraformFlags) addChange(flags *pflag.FlagSet) {
	f.addStateOut(flags)
	flags.BoolVar(&f.settings.RequireApproval, "require-approval", false, "save the plan, and wait for an answer before applying it")
	flags.IntVar(&f.settings.ApplyRetries, "apply-retries", 0, "try a failed change again this often, each time from a fresh plan")
}

func (f *terraformFlags) addReturnOutput(flags *pflag.FlagSet, view *viewFlags) {
	flags.BoolVar(&f.settings.ReturnOutput, "return-output", false, "print the outputs at the end")
	view.addShowSensitive(flags)
}

func (f *terraformFlags) addApply(flags *pflag.FlagSet, view *viewFlags) {
	f.addChange(flags)
	f.addReturnOutput(flags, view)
	flags.BoolVar(&f.settings.RefreshState, "refresh-state", false, "refresh the state after the apply")
}

// fill moves the private values into the order, and completes f.settings.
func (f *terraformFlags) fill(a *app, order *client.Order) error {
	locate, err := a.locator()
	if err != nil {
		return err
	}
	f.settings.Dir = locate(cmp.Or(f.settings.Dir, "."))
	if strings.Contains(f.settings.Binary, "/") {
		if f.settings.Binary = locate(f.settings.Binary); !strings.Contains(f.settings.Binary, "/") {
			f.settings.Binary = "./" + f.settings.Binary // A bare name would be looked up on PATH.
		}
	}
	vars, err := pairs("--var", f.vars)
	order.Request.Vars, order.Request.BackendConfig = data.Map{}, f.backendConfig
	for name, value := range vars {
		order.Request.Vars[name] = value
	}
	order.Subject = strings.TrimSpace("in " + f.settings.Dir + " " + order.Subject)
	return err
}

// terraformVerb is one of the commands under `terraform`.
type terraformVerb struct {
	*cobra.Command
	run       runFlags
	terraform terraformFlags
	input     workflows.TerraformInput
}

func newTerraformVerb(a *app, what wire.Command, summary, example string, addOwn func(*terraformVerb, *pflag.FlagSet)) *cobra.Command {
	v := &terraformVerb{}
	v.Command = &cobra.Command{
		Use: strings.TrimPrefix(string(what), "terraform ") + " --dir DIRECTORY", Short: summary, Example: example, Args: takes(),
		RunE: a.performing(&v.run, func(context.Context, []string) (client.Order, error) {
			order := client.Order{Command: what}
			if what == wire.TerraformDestroy && !v.input.Yes && !v.terraform.settings.RequireApproval && (a.keyboard == nil || v.run.detach) {
				return order, fault.New(fault.Usage, "There is no terminal on which to confirm the destroy. Add --yes, or --require-approval to answer later.")
			}
			if err := v.terraform.fill(a, &order); err != nil {
				return order, err
			}
			v.input.Terraform, v.input.Options = v.terraform.settings, v.run.options
			return withInput(order, v.input)
		}),
	}
	v.terraform.addPlace(v.Flags())
	if what != wire.TerraformOutput {
		v.terraform.addInputs(v.Flags())
	}
	addOwn(v, v.Flags())
	v.run.add(v.Command)
	return v.Command
}

func terraformCommand(a *app) *cobra.Command {
	return noun("terraform", "Run Terraform or OpenTofu so that a crash cannot orphan it",
		newTerraformVerb(a, wire.TerraformApply, "Apply a configuration",
			"  starter terraform apply --dir tf --var size=3 --return-output\n  starter terraform apply --dir tf --require-approval",
			func(v *terraformVerb, flags *pflag.FlagSet) { v.terraform.addApply(flags, &v.run.viewFlags) }),
		newTerraformVerb(a, wire.TerraformPlan, "Show what an apply would do",
			"  starter terraform plan --dir tf\n  starter terraform plan --dir tf --fail-on-changes",
			func(v *terraformVerb, flags *pflag.FlagSet) {
				flags.BoolVar(&v.input.FailOnChanges, "fail-on-changes", false, "fail if the plan has changes, as a drift check")
			}),
		newTerraformVerb(a, wire.TerraformRefresh, "Update the state from the real resources",
			"  starter terraform refresh --dir tf --return-output",
			func(v *terraformVerb, flags *pflag.FlagSet) {
				v.terraform.addStateOut(flags)
				v.terraform.addReturnOutput(flags, &v.run.viewFlags)
			}),
		newTerraformVerb(a, wire.TerraformOutput, "Print the outputs",
			"  starter terraform output --dir tf --show-sensitive --format json",
			func(v *terraformVerb, flags *pflag.FlagSet) { v.run.addShowSensitive(flags) }),
		newTerraformVerb(a, wire.TerraformDestroy, "Destroy what a configuration manages, after asking",
			"  starter terraform destroy --dir tf\n  starter terraform destroy --dir tf --yes",
			func(v *terraformVerb, flags *pflag.FlagSet) {
				flags.BoolVar(&v.input.Yes, "yes", false, "do not ask")
				v.terraform.addChange(flags)
			}))
}

func provisionCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var terraform terraformFlags
	var input workflows.ProvisionInput
	command := &cobra.Command{
		Use:   "provision --dir DIRECTORY --targets TARGETS",
		Short: "Make hosts with Terraform, wait for them, prepare them and apply a manifest",
		Long: "Make hosts with Terraform, read the inventory again, wait for SSH, install agents and apply a manifest, as one run.\n" +
			"New hosts must be trusted: give their keys as host-keys in the inventory, or add --accept-new-host-keys.",
		Example: "  starter provision --dir tf -t web --manifest site.pp --accept-new-host-keys\n" +
			"  starter provision --dir tf -t web --require-approval --run-as root",
		Args: takes(),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, _ []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.Provision)
			if err == nil {
				err = terraform.fill(a, &order)
			}
			if err == nil && input.Manifest != "" {
				input.Manifest, err = a.attach(&order, input.Manifest, attachManifest)
			}
			if err != nil {
				return order, err
			}
			flags.runAsCallOption()
			input.Terraform, input.Fleet, input.Options = terraform.settings, flags.fleet, flags.options
			return withInput(order, input)
		}),
	}
	own := command.Flags()
	own.StringVar(&input.Manifest, "manifest", "", "a manifest `file` to apply at the end")
	durationVar(own, &input.WaitForSSH, "wait-for-ssh", "how long new hosts have to accept a login (default 5m)")
	terraform.addPlace(own)
	terraform.addInputs(own)
	terraform.addApply(own, &flags.viewFlags)
	flags.add(a, command)
	flags.addCompiler(command.Flags())
	return command
}
