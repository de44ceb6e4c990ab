package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/install"
	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

func moduleCommand(a *app) *cobra.Command {
	return noun("module", "Install and list Puppet modules", moduleAddCommand(a), moduleInstallCommand(a), moduleShowCommand(a))
}

func moduleAddCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:               "add OWNER/NAME",
		Short:             "Add a Forge module to the project, and install it",
		Example:           "  starter module add puppetlabs/ntp",
		Args:              takes("OWNER/NAME"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, arguments []string) error {
			at, err := a.project()
			if err != nil {
				return err
			}
			return a.withInstaller(command.Context(), at.Project, func(ctx context.Context, installer *install.Installer) error {
				result, err := installer.Add(ctx, arguments[0])
				if err != nil {
					return err
				}
				return a.reportInstall(installer, result)
			})
		},
	}
}

func moduleInstallCommand(a *app) *cobra.Command {
	var force, resolve, noResolve bool
	command := &cobra.Command{
		Use:   "install",
		Short: "Install the project's modules, and those that Bolt bundles",
		Long: "Installs the modules of bolt-project.yaml and their dependencies in .modules, at the versions of the Puppetfile,\n" +
			"which it writes if there is none. It also fetches the modules that Bolt bundles, once for each user.",
		Example: "  starter module install\n  starter module install --force",
		Args: func(_ *cobra.Command, given []string) error {
			if len(given) > 0 {
				return fmt.Errorf("`install` takes no module. To add one to the project, run `starter module add %s`", given[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			at, err := a.project()
			if err != nil {
				return err
			}
			mode := install.Locked
			if noResolve || !resolve {
				mode = install.NoResolve
			} else if force {
				mode = install.Force
			}
			return a.withInstaller(command.Context(), at.Project, func(ctx context.Context, installer *install.Installer) error {
				return a.installAll(ctx, installer, mode)
			})
		},
	}
	flags := command.Flags()
	flags.BoolVar(&force, "force", false, "choose the newest versions that fit, and overwrite the Puppetfile")
	flags.BoolVar(&noResolve, "no-resolve", false, "install the Puppetfile as it is, whatever the project lists")
	flags.BoolVar(&resolve, "resolve", true, "the opposite of --no-resolve")
	flags.Lookup("resolve").Hidden = true
	return command
}

func (a *app) installAll(ctx context.Context, installer *install.Installer, mode install.Mode) error {
	result, err := installer.Install(ctx, mode)
	if err != nil {
		return err
	}
	fetched, err := installer.Bundle(ctx, modules.UserBundle(), modules.Bundle())
	if err != nil {
		return fault.New(fault.Cancelled, "The project's modules are installed, but fetching those that Bolt bundles was interrupted.")
	}
	if fetched > 0 {
		a.installProgress(fmt.Sprintf("Fetched %s into %s", wire.Plural(fetched, "bundled module"), modules.UserBundle()))
	}
	return a.reportInstall(installer, result)
}

// installNamed installs Forge modules, and writes the Puppetfile, in a project that need have no
// file yet. It prints nothing on stdout.
func (a *app) installNamed(ctx context.Context, in *project.Project, names []string) error {
	return a.withInstaller(ctx, in, func(ctx context.Context, installer *install.Installer) error {
		_, err := installer.InstallNamed(ctx, names)
		return err
	})
}

func (a *app) withInstaller(ctx context.Context, in *project.Project, use func(context.Context, *install.Installer) error) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	content, err := site.Read(in, site.Reading{Warn: a.warn, Prompt: a.askSecret, Fresh: a.clearCache})
	if err != nil {
		return err
	}
	cache := site.UserCacheDir()
	if cache == "" {
		if cache, err = os.MkdirTemp("", "rivet-modules"); err != nil {
			return fault.New(fault.File, "There is nowhere to keep downloads: %v. Set XDG_CACHE_HOME to a directory that you can write to.", err)
		}
		defer os.RemoveAll(cache)
	}
	installer, err := install.New(ctx, install.Config{
		ProjectDir: in.Dir, Settings: in.ModuleInstall, Resolve: content.Plugins.Resolve,
		CacheDir: filepath.Join(cache, "modules"), Progress: a.installProgress, Warn: a.warn,
	})
	if err != nil {
		return err
	}
	defer installer.Close()
	return use(ctx, installer)
}

func (a *app) installProgress(message string) { fmt.Fprintln(a.errOut, render.Line(message)) }

func (a *app) reportInstall(installer *install.Installer, result install.Result) error {
	if a.wantsJSON() {
		if result.Skipped != "" {
			a.installProgress(result.Skipped)
		}
		object := render.NewObject(a.out)
		object.Set("success", true)
		object.Set("puppetfile", installer.Puppetfile())
		object.Set("moduledir", installer.ModuleDir())
		return object.Close()
	}
	table := render.NewTable(a.out)
	for _, change := range result.Changes {
		switch {
		case change.To == "":
			table.Row("removed", change.Name, change.From)
		case change.From == "" || change.From == change.To:
			table.Row("installed", change.Name, change.To)
		default:
			table.Row("changed", change.Name, change.From+" to "+change.To)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.out, render.Line(cmp.Or(result.Skipped, installer.ModuleDir()+" has the modules of "+installer.Puppetfile())))
	return err
}
