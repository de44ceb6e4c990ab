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

func applyCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var input workflows.ApplyInput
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
			if input.Noop && input.RequireApproval {
				return client.Order{}, fault.New(fault.Usage, "--require-approval begins with a noop run of its own. Leave out --noop.")
			}
			order, err := flags.draft(ctx, a, wire.Apply)
			if order.Request.Code = code; err == nil && code == "" {
				input.Manifest, err = a.attach(&order, arguments[0], attachManifest)
			}
			if err != nil {
				return order, err
			}
			input.Fleet, input.Options = flags.fleet, flags.options
			return withInput(order, input)
		}),
	}
	command.Flags().StringVarP(&code, "execute", "e", "", "Puppet `code` to apply")
	command.Flags().BoolVar(&input.Noop, "noop", false, "show what would change; change and install nothing")
	command.Flags().BoolVar(&input.RequireApproval, "require-approval", false, "show a noop run, wait for an answer, and apply those same catalogs")
	command.Flags().BoolVar(&input.FailOnChanges, "fail-on-changes", false, "fail if anything would change, with --noop; without it, if anything did")
	command.Flags().BoolVar(&input.NoDiff, "no-diff", false, "show no diffs of files, which may hold secrets")
	addRequiredModules(command, &input.RequiredModules)
	flags.add(a, command)
	flags.addCompiler(command.Flags())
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
