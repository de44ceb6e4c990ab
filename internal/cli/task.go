package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func taskCommand(a *app) *cobra.Command {
	return noun("task", "Run and list Bolt tasks", taskRunCommand(a), taskShowCommand(a))
}

func taskRunCommand(a *app) *cobra.Command {
	var flags fleetFlags
	var input workflows.RunTaskInput
	var params paramFlags
	command := &cobra.Command{
		Use:   "run TASK [NAME=VALUE...] --targets TARGETS",
		Short: "Run a task",
		Example: "  starter task run package action=status name=nginx -t web\n" +
			"  starter task run site::deploy --params @release.json -t web --canary 1",
		Args:              takes("TASK", "NAME=VALUE..."),
		ValidArgsFunction: completeTasks(a, &flags.targetFlags),
		RunE: a.performing(&flags.runFlags, func(ctx context.Context, arguments []string) (client.Order, error) {
			order, err := flags.draft(ctx, a, wire.RunTask)
			if err != nil {
				return order, err
			}
			given, err := params.read(a, arguments[1:])
			if err != nil {
				return order, err
			}
			order.Request.Pairs, order.Request.Params = given.pairs, given.object
			input.Task, input.Fleet, input.Options = arguments[0], flags.fleet, flags.options
			order.Subject = input.Task + " " + order.Subject
			return withInput(order, input)
		}),
	}
	params.add(command.Flags())
	command.Flags().BoolVar(&input.Noop, "noop", false, "ask the task to change nothing")
	flags.add(a, command)
	return command
}

func taskShowCommand(a *app) *cobra.Command {
	var flags targetFlags
	var filter string
	command := &cobra.Command{
		Use:               "show [TASK]",
		Short:             "List the tasks, or describe one",
		Example:           "  starter task show\n  starter task show package",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTasks(a, &flags),
		RunE: func(command *cobra.Command, arguments []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			if len(arguments) == 0 {
				return a.listTasks(content, filter)
			}
			found, err := task.Find(content.Modules, arguments[0])
			if err != nil {
				return err
			}
			if a.asBolt {
				return a.boltTask(found)
			}
			if a.wantsJSON() {
				return render.JSON(a.out, data.Map{"name": found.Name, "metadata": found.Metadata.Raw, "module_dir": found.Module.Dir})
			}
			describeTask(a.out, found)
			return nil
		},
	}
	flags.addModulepath(command.Flags())
	command.Flags().StringVar(&filter, "filter", "", "list only the tasks whose names hold this `text`")
	return command
}

func (a *app) listTasks(content *site.Content, filter string) error {
	tasks, warnings := task.List(content.Modules, content.Project.Tasks)
	for _, warning := range warnings {
		a.warn(warning)
	}
	tasks = slices.DeleteFunc(tasks, func(listed *task.Task) bool { return !strings.Contains(listed.Name, filter) })
	if a.asBolt {
		return a.boltTasks(tasks, content)
	}
	if a.wantsJSON() {
		rows := make([][2]string, len(tasks))
		for i, listed := range tasks {
			rows[i] = [2]string{listed.Name, listed.Metadata.Description}
		}
		return render.JSON(a.out, data.Map{"tasks": rows, "modulepath": content.Modules.Modulepath()})
	}
	table := render.NewTable(a.out)
	for _, listed := range tasks {
		const maxDescription = 90
		firstLine, _, _ := strings.Cut(listed.Metadata.Description, "\n")
		table.Row(listed.Name, wire.Shorten(firstLine, maxDescription))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "%s on the modulepath %s\n", wire.Plural(len(tasks), "task"), render.Line(strings.Join(content.Modules.Modulepath(), ":")))
	return nil
}

func describeTask(out io.Writer, found *task.Task) {
	fmt.Fprintf(out, "%s\n%s", found.Name, render.Indent(found.Metadata.Description, "  "))
	if found.Metadata.SupportsNoop {
		fmt.Fprintln(out, "  Supports --noop.")
	}
	if len(found.Metadata.Parameters) > 0 {
		fmt.Fprintln(out, "\nParameters")
	}
	for _, name := range slices.Sorted(maps.Keys(found.Metadata.Parameters)) {
		parameter := found.Metadata.Parameters[name]
		fmt.Fprintf(out, "  %s  %s", render.Line(name), render.Line(cmp.Or(parameter.Type, "Data")))
		if parameter.Sensitive {
			fmt.Fprint(out, ", sensitive")
		} else if parameter.Default != nil {
			fmt.Fprint(out, ", default ", render.Value(parameter.Default))
		}
		fmt.Fprint(out, "\n", render.Indent(parameter.Description, "      "))
	}
	fmt.Fprintf(out, "\nModule\n  %s\n", render.Line(found.Module.Dir))
}
