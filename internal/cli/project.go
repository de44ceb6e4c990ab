package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/scaffold"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/homedir"
	"github.com/rivet/rivet/internal/render"
)

func projectCommand(a *app) *cobra.Command {
	var forgeModules []string
	initialize := &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Make this directory a project, named after it unless NAME is given",
		Example: "  starter project init\n  starter project init site --modules puppetlabs/ntp,puppetlabs/apache",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			return a.initProject(command.Context(), strings.Join(arguments, ""), forgeModules)
		},
	}
	initialize.Flags().StringSliceVar(&forgeModules, "modules", nil, "install these Forge `modules`, joined by commas, and what they need")
	return noun("project", "Start a project", initialize)
}

func (a *app) initProject(ctx context.Context, name string, forgeModules []string) error {
	here, err := os.Getwd()
	if err != nil {
		return err
	}
	made, err := scaffold.NewProject(homedir.Expand(here, a.projectDir), name, forgeModules)
	if err != nil {
		return err
	}
	if len(forgeModules) > 0 {
		defaults, err := project.Open(made.Dir, a.warn) // They may name a mirror.
		if err == nil {
			err = a.installNamed(ctx, defaults, forgeModules)
		}
		if err != nil {
			return err
		}
	}
	if err := made.Write(a.warn); err != nil {
		return err
	}
	if found, err := project.Find(a.settings.Project, made.Dir, nil); err != nil {
		a.warn(fault.From(err).Msg)
	} else if !sameFile(found.Dir, made.Dir) {
		a.warn("Other commands use the project in " + found.Dir + " until you unset BOLT_PROJECT.")
	}
	return a.reportNew("project", made.Name, made.Dir, "List its targets in inventory.yaml, and start a plan with: starter plan new "+made.Name+"::NAME")
}

func planNewCommand(a *app) *cobra.Command {
	var flags targetFlags
	var wanted scaffold.Plan
	command := &cobra.Command{
		Use: "new NAME", Short: "Start a plan in the project",
		Example: "  starter plan new site::deploy --pp\n  starter plan new site::backup --script site/scripts/backup.sh",
		Args:    takes("NAME"), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			wanted.Name = arguments[0]
			path, err := wanted.Write(content.Project, content.Modules)
			if err != nil {
				return err
			}
			return a.reportNew("plan", wanted.Name, path, "Run it with: starter plan run "+wanted.Name+" --targets TARGETS")
		},
	}
	command.Flags().BoolVar(&wanted.Puppet, "pp", false, "write it in the Puppet language, and not in YAML")
	command.Flags().StringVar(&wanted.Script, "script", "", "have it run a script, named as `MODULE/scripts/FILE`")
	flags.addModulepath(command.Flags())
	return command
}

func (a *app) reportNew(what, name, path, next string) error {
	if a.wantsJSON() {
		return render.JSON(a.out, data.Map{"name": name, "path": path})
	}
	_, err := fmt.Fprintf(a.out, "Created %s '%s' at '%s'\n%s\n", what, name, render.Line(path), a.hint(next))
	return err
}
