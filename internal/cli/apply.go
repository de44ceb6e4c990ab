package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func applyPrepCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var input workflows.ApplyPrepInput
	command := &cobra.Command{
		Use:   "apply-prep --targets TARGETS",
		Short: "Install the Puppet agent where it is missing, and gather facts",
		Example: "  starter apply-prep --targets web\n  starter apply-prep -t web,db --run-as root --catch-errors\n" +
			"  starter apply-prep -t @hosts.txt --required-modules stdlib --format json",
		Args: takes(),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, _ []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.ApplyPrep)
			if err != nil {
				return order, err
			}
			flags.runAsCallOption()
			input.Fleet, input.Options = flags.fleet, flags.options
			return withInput(order, input)
		}),
	}
	addRequiredModules(command, &input.RequiredModules)
	durationVar(command.Flags(), &input.WaitForSSH, "wait-for-ssh", "first give each target this long to accept a login")
	flags.add(a, command)
	return command
}

func addRequiredModules(command *cobra.Command, into *workflows.List) {
	command.Flags().StringSliceVar((*[]string)(into), "required-modules", nil, "send only these `modules` to the targets; the facts are then not stored")
}

// applyFlags belong to the commands that apply a manifest.
type applyFlags struct {
	fleetFlags
	input workflows.ApplyInput
}

func (f *applyFlags) add(a *app, command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.input.Noop, "noop", false, "show what would change; change and install nothing")
	flags.BoolVar(&f.input.RequireApproval, "require-approval", false, "show a noop run, wait for an answer, and apply those same catalogs")
	flags.BoolVar(&f.input.FailOnChanges, "fail-on-changes", false, "fail if anything would change, with --noop; without it, if anything did")
	flags.BoolVar(&f.input.NoDiff, "no-diff", false, "show no diffs of files, which may hold secrets")
	addRequiredModules(command, &f.input.RequiredModules)
	f.fleetFlags.add(a, command)
	f.addCompiler(flags)
}

// order drafts an apply, to which supply adds the code.
func (f *applyFlags) order(ctx context.Context, a *app, supply func(*client.Order) error) (client.Order, error) {
	if f.input.Noop && f.input.RequireApproval {
		return client.Order{}, fault.New(fault.Usage, "--require-approval begins with a noop run of its own. Leave out --noop.")
	}
	order, err := f.draft(ctx, a, wire.Apply)
	if err == nil {
		err = supply(&order)
	}
	if err != nil {
		return order, err
	}
	f.input.Fleet, f.input.Options = f.fleet, f.options
	return withInput(order, f.input)
}

func applyCommand(a *app) *cobra.Command {
	var flags applyFlags
	var code string
	command := &cobra.Command{
		Use:   "apply (MANIFEST | -e CODE) --targets TARGETS",
		Short: "Prepare the targets, and apply a Puppet manifest",
		Example: "  starter apply site.pp -t web --noop\n  starter apply site.pp -t web --canary 1 --batch-size 25% --max-failures 2\n" +
			"  starter apply -e 'include profile::base' -t all --noop --fail-on-changes",
		Args: cobra.MaximumNArgs(1),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			if (len(arguments) == 0) == (code == "") {
				return client.Order{}, fault.New(fault.Usage, "Give either a manifest's file, or its code with -e.")
			}
			return flags.order(ctx, a, func(order *client.Order) (err error) {
				if order.Request.Code = code; code == "" {
					flags.input.Manifest, err = a.attach(order, arguments[0], attachManifest)
				}
				return err
			})
		}),
	}
	command.Flags().StringVarP(&code, "execute", "e", "", "Puppet `code` to apply")
	flags.add(a, command)
	return command
}

// attachManifest fixes the manifest's text for the run, wherever its workers are.
func attachManifest(order *client.Order, path string) error {
	code, err := textfile.Read(path)
	order.Request.Object, order.Request.Code = path, string(code)
	if !strings.HasSuffix(order.Request.Code, "\n") {
		order.Request.Code += "\n" // An empty file is a manifest too.
	}
	order.Subject = path + " " + order.Subject
	return rememberSource(order, path, err)
}
