package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
)

func moduleShowCommand(a *app) *cobra.Command {
	var flags targetFlags
	var filter string
	command := &cobra.Command{
		Use:     "show [MODULE]",
		Short:   "List the modules, or describe one",
		Example: "  starter module show\n  starter module show puppetlabs/stdlib",
		Args:    cobra.MaximumNArgs(1),
		ValidArgsFunction: firstArgument(completing(a, func(ctx context.Context) (names []string, err error) {
			content, err := flags.readContent(ctx, a)
			if err != nil {
				return nil, err
			}
			for _, module := range content.Modules.All() {
				names = append(names, module.Name)
			}
			return names, nil
		})),
		RunE: func(command *cobra.Command, arguments []string) error {
			content, err := flags.readContent(command.Context(), a)
			if err != nil {
				return err
			}
			if len(arguments) == 0 {
				return a.listModules(content, filter)
			}
			return a.showOneModule(command.Context(), content, arguments[0])
		},
	}
	flags.addModulepath(command.Flags())
	command.Flags().StringVar(&filter, "filter", "", "list only the modules whose names hold this `text`")
	return command
}

// listedModule has Bolt's JSON.
type listedModule struct {
	Name    string  `json:"name"`
	Version *string `json:"version"`
	Group   string  `json:"internal_module_group,omitempty"`

	note string
}

func (a *app) metadataOf(module modules.Module) (name string, metadata modules.Metadata) {
	metadata, err := modules.ReadMetadata(module.Dir)
	if err != nil {
		a.warn(err.Error())
	}
	return cmp.Or(strings.Replace(metadata.Name, "-", "/", 1), module.Name), metadata
}

func (a *app) listModule(content *site.Content, shelf modules.Shelf, module modules.Module) listedModule {
	name, metadata := a.metadataOf(module)
	listed := listedModule{Name: name, Version: nullIfEmpty(metadata.Version)}
	if module.Bundled {
		listed.Group = "Packaged Modules"
	} else if shelf.Dir == content.Project.Path(".modules") {
		listed.Group = "Project Dependencies"
	}
	if used, _ := content.Modules.Get(module.Name); used.Dir != module.Dir && !used.Builtin {
		listed.note = "hidden by " + used.Dir
	} else if module.Builtin {
		listed.note = "built in"
	}
	return listed
}

func (a *app) listModules(content *site.Content, filter string) error {
	shelves := content.Modules.Shelves()
	lists := make([][]listedModule, len(shelves))
	for i, shelf := range shelves {
		lists[i] = []listedModule{}
		for _, module := range shelf.Modules {
			if listed := a.listModule(content, shelf, module); strings.Contains(listed.Name, strings.Replace(filter, "-", "/", 1)) {
				lists[i] = append(lists[i], listed)
			}
		}
	}
	if a.wantsJSON() {
		object := render.NewObject(a.out)
		for i, shelf := range shelves {
			object.Set(shelf.Dir, lists[i])
		}
		return object.Close()
	}
	count := 0
	for i, shelf := range shelves {
		if count += len(lists[i]); len(lists[i]) == 0 {
			continue
		}
		var rows [][]string
		for _, listed := range lists[i] {
			rows = append(rows, []string{listed.Name, *cmp.Or(listed.Version, new("-")), listed.note})
		}
		printSection(a.out, shelf.Dir, rows)
	}
	_, err := fmt.Fprintln(a.out, wire.Plural(count, "module"))
	return err
}

func printSection(out io.Writer, title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintln(out, render.Line(title))
	table := render.NewTable(out)
	for _, row := range rows {
		table.Row(append([]string{"  " + row[0]}, row[1:]...)...)
	}
	_ = table.Flush() // The next write fails too.
	fmt.Fprintln(out)
}

// shownModule has Bolt's JSON. A task or a plan is its name and its description.
type shownModule struct {
	Name     string          `json:"name"`
	Metadata json.RawMessage `json:"metadata"`
	Path     string          `json:"path"`
	Plans    [][2]*string    `json:"plans"`
	Tasks    [][2]*string    `json:"tasks"`
}

func (a *app) showOneModule(ctx context.Context, content *site.Content, asked string) error {
	const unknown fault.Kind = "bolt/unknown-module"
	wanted, valid := forge.ParseName(asked)
	module, found := content.Modules.Get(wanted.Module)
	if !valid {
		return fault.New(unknown, "Could not find the module %q. Name one as OWNER/NAME or NAME; `starter module show` lists them.", asked)
	} else if !found {
		return fault.New(unknown, "Could not find the module %q. %s", asked, content.Modules.Missing(wanted.Module))
	}
	name, metadata := a.metadataOf(module)
	if own, _ := forge.ParseName(name); wanted.Owner != "" && !own.Is(wanted) && !module.Builtin {
		return fault.New(unknown, "Could not find the module %q. The one in %s is %s.", asked, module.Dir, name)
	}
	shown := shownModule{Name: name, Metadata: metadata.Raw, Path: module.Dir, Plans: [][2]*string{}, Tasks: [][2]*string{}}
	if shown.Metadata == nil {
		shown.Metadata = json.RawMessage("{}")
	}

	within := []string{module.Name, module.Name + "::*"}
	tasks, warnings := task.List(content.Modules, within)
	for _, warning := range warnings {
		a.warn(warning)
	}
	for _, listed := range tasks {
		shown.Tasks = append(shown.Tasks, [2]*string{&listed.Name, nullIfEmpty(listed.Metadata.Description)})
	}
	plans, err := a.publicPlans(ctx, content, plan.Names(content.Modules, within))
	if err != nil {
		return err
	}
	for _, listed := range plans {
		shown.Plans = append(shown.Plans, [2]*string{&listed.Name, nullIfEmpty(listed.Brief())})
	}
	if a.wantsJSON() {
		return render.JSON(a.out, shown)
	}
	return describeModule(a.out, shown, metadata)
}

func describeModule(out io.Writer, shown shownModule, metadata modules.Metadata) error {
	fmt.Fprintf(out, "%s\n%s\n", render.Line(strings.TrimSpace(shown.Name+" "+metadata.Version)), render.Indent(metadata.Summary, "  "))
	briefly := func(named [][2]*string) (rows [][]string) {
		for _, one := range named {
			const maxDescription = 90
			firstLine, _, _ := strings.Cut(*cmp.Or(one[1], new("")), "\n")
			rows = append(rows, []string{*one[0], wire.Shorten(firstLine, maxDescription)})
		}
		return rows
	}
	var systems, dependencies [][]string
	for _, system := range metadata.Systems {
		systems = append(systems, []string{system.Name, strings.Join(slices.Collect(data.Texts(system.Releases)), ", ")})
	}
	for _, dependency := range metadata.Dependencies {
		dependencies = append(dependencies, []string{dependency.Name, dependency.Versions()})
	}
	printSection(out, "Tasks", briefly(shown.Tasks))
	printSection(out, "Plans", briefly(shown.Plans))
	printSection(out, "Operating systems", systems)
	printSection(out, "Dependencies", dependencies)
	_, err := fmt.Fprintf(out, "Path\n  %s\n", render.Line(shown.Path))
	return err
}
