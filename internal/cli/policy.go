package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/policy"
	"github.com/rivet/rivet/internal/bolt/scaffold"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/render"
)

func policyCommand(a *app) *cobra.Command {
	return noun("policy", "Apply, start and list the project's policies", policyApplyCommand(a), policyNewCommand(a), policyShowCommand(a))
}

func policyApplyCommand(a *app) *cobra.Command {
	var flags applyFlags
	command := &cobra.Command{
		Use:     "apply POLICY[,POLICY...] --targets TARGETS",
		Short:   "Prepare the targets, and apply classes that the project lists",
		Example: "  starter policy apply site::base,site::web -t web --noop",
		Args: func(command *cobra.Command, given []string) error {
			if len(given) > 1 {
				return errors.New("there are too many arguments. Join policies with commas, and put -t before targets")
			}
			return takes("POLICY")(command, given)
		},
		ValidArgsFunction: firstArgument(completing(a, func(context.Context) ([]string, error) {
			at, err := a.project()
			if err != nil {
				return nil, err
			}
			return at.Project.Policies, nil
		})),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			// Of all the flags, only this one bears on where a class is. The rest may ask for passwords.
			content, err := (&targetFlags{modulepath: flags.modulepath}).readContent(ctx, a)
			if err != nil {
				return client.Order{}, err
			}
			code, err := policy.Manifest(content.Project, content.Modules, strings.Split(strings.TrimRight(arguments[0], ","), ","))
			if err != nil {
				return client.Order{}, err
			}
			return flags.order(ctx, a, func(order *client.Order) error {
				order.Request.Code, order.Subject = code, arguments[0]+" "+order.Subject
				return nil
			})
		}),
	}
	flags.add(a, command)
	return command
}

func policyNewCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "new NAME", Short: "Start a class, and list it as a policy",
		Example: "  starter policy new site::base", Args: takes("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, arguments []string) error {
			at, err := a.project()
			if err != nil {
				return err
			}
			path, err := scaffold.Policy(at.Project, arguments[0])
			if err != nil {
				return err
			}
			return a.reportNew("policy", arguments[0], path, "Apply it with: starter policy apply "+arguments[0]+" --targets TARGETS")
		},
	}
}

func policyShowCommand(a *app) *cobra.Command {
	var flags targetFlags
	command := &cobra.Command{
		Use: "show", Short: "List the policies", Args: takes(),
		RunE: func(command *cobra.Command, _ []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			policies, err := policy.List(content.Project)
			if err != nil {
				return err
			}
			if a.wantsJSON() {
				return render.JSON(a.out, data.Map{"policies": policies, "modulepath": a.modulepathOf(content)})
			}
			if slices.Sort(policies); a.asBolt {
				return a.printSections(boltSection("Policies", cmp.Or(strings.Join(policies, "\n"), "No available policies")),
					boltSection("Modulepath", strings.Join(a.modulepathOf(content), ":")))
			}
			for _, name := range policies {
				fmt.Fprintln(a.out, render.Line(name))
			}
			return nil
		},
	}
	flags.addModulepath(command.Flags())
	return command
}
