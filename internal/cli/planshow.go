package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

func planShowCommand(a *app) *cobra.Command {
	var flags targetFlags
	var filter string
	command := &cobra.Command{
		Use:               "show [PLAN]",
		Short:             "List the plans, or describe one",
		Example:           "  starter plan show\n  starter plan show site::deploy",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completePlans(a, &flags),
		RunE: func(command *cobra.Command, arguments []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			if len(arguments) == 0 {
				return a.listPlans(command.Context(), content, filter)
			}
			return a.showOnePlan(command.Context(), content, strings.ToLower(arguments[0]))
		},
	}
	flags.addModulepath(command.Flags())
	command.Flags().StringVar(&filter, "filter", "", "list only the plans whose names hold this `text`")
	return command
}

// completePlans offers private plans too, as only Puppet can tell them, and it is slow to start.
func completePlans(a *app, flags *targetFlags) cobra.CompletionFunc {
	return firstArgument(completing(a, func(ctx context.Context) ([]string, error) {
		content, err := flags.readContent(ctx, a)
		if err != nil {
			return nil, err
		}
		return plan.Names(content.Modules, content.Project.Plans), nil
	}))
}

func (a *app) publicPlans(ctx context.Context, content *site.Content, names []string) ([]plan.Description, error) {
	plans, err := plan.Describe(ctx, a.site, content, names)
	return slices.DeleteFunc(plans, func(listed plan.Description) bool {
		if listed.Error != nil {
			a.warn(fmt.Sprintf("The plan %s is left out. %s", listed.Name, render.WithPlace(listed.Error).Msg))
		}
		return listed.Error != nil || listed.Private
	}), err
}

func (a *app) listPlans(ctx context.Context, content *site.Content, filter string) error {
	names := slices.DeleteFunc(plan.Names(content.Modules, content.Project.Plans), func(name string) bool { return !strings.Contains(name, filter) })
	plans, err := a.publicPlans(ctx, content, names)
	if err != nil {
		return err
	}
	if a.asBolt {
		return a.boltPlans(plans, content)
	}
	if a.wantsJSON() {
		rows := make([][2]*string, len(plans))
		for i, listed := range plans {
			rows[i] = [2]*string{&listed.Name, nullIfEmpty(listed.Brief())}
		}
		return render.JSON(a.out, data.Map{"plans": rows, "modulepath": content.Modules.Modulepath()})
	}
	table := render.NewTable(a.out)
	for _, listed := range plans {
		const maxDescription = 90
		paragraph, _, _ := strings.Cut(listed.Brief(), "\n\n")
		table.Row(listed.Name, wire.Shorten(strings.Join(strings.Fields(paragraph), " "), maxDescription))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "%s on the modulepath %s\n", wire.Plural(len(plans), "plan"), render.Line(strings.Join(content.Modules.Modulepath(), ":")))
	return nil
}

func (a *app) showOnePlan(ctx context.Context, content *site.Content, name string) error {
	plans, err := plan.Describe(ctx, a.site, content, []string{name})
	if err != nil {
		return err
	}
	found := plans[0]
	if found.Error != nil {
		return render.WithPlace(found.Error)
	}
	moduleName, _, _ := strings.Cut(name, "::")
	module, _ := content.Modules.Get(moduleName)
	if a.asBolt {
		module.Dir = boltModuleDir(module)
	}
	if !a.wantsJSON() {
		describePlan(a.out, found, a.hint(usageOf(found)), module.Dir)
		return nil
	}
	object := render.NewObject(a.out)
	object.Set("name", found.Name)
	object.Set("description", nullIfEmpty(found.Brief()))
	object.Set("summary", nullIfEmpty(found.Summary))
	object.Set("docstring", nullIfEmpty(found.Docstring))
	object.Set("private", found.Private)
	object.Set("module_dir", module.Dir)
	object.Nest("parameters", func(parameters *render.Object) {
		for _, parameter := range found.Parameters {
			key := parameter.Name
			parameter.Name = ""
			parameters.Set(key, parameter)
		}
	})
	return object.Close()
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func describePlan(out io.Writer, found plan.Description, usage, moduleDir string) {
	fmt.Fprintf(out, "%s\n%s", found.Name, render.Indent(strings.TrimSpace(found.Summary+"\n\n"+found.Docstring), "  "))
	fmt.Fprintf(out, "\nUsage\n  %s\n", usage)
	if len(found.Parameters) > 0 {
		fmt.Fprintln(out, "\nParameters")
	}
	for _, parameter := range found.Parameters {
		fmt.Fprintf(out, "  %s  %s", render.Line(parameter.Name), render.Line(strings.Join(strings.Fields(parameter.Type), " ")))
		if parameter.Default != nil && !parameter.Sensitive {
			text := string(parameter.Default)
			_ = data.Decode(parameter.Default, &text) // What is not text stays JSON.
			fmt.Fprint(out, ", default ", render.Line(strings.Join(strings.Fields(text), " ")))
		}
		fmt.Fprint(out, "\n", render.Indent(parameter.Description, "      "))
	}
	fmt.Fprintf(out, "\nModule\n  %s\n", render.Line(moduleDir))
}

func usageOf(found plan.Description) string {
	words := []string{"starter plan run", found.Name}
	for _, parameter := range found.Parameters {
		word := parameter.Name + "=VALUE"
		if parameter.Name == "targets" && strings.Contains(parameter.Type, "TargetSpec") {
			word = "--targets TARGETS"
		}
		if parameter.Default != nil {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
