package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/site"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
)

func boltModuleDir(module modules.Module) string {
	if module.Bundled {
		return "built-in module"
	}
	return module.Dir
}

// boltSection is a heading over indented text, as in each of Bolt's listings.
func boltSection(heading, text string) string {
	return render.Line(heading) + "\n" + render.Indent(text, "  ")
}

func (a *app) printSections(sections ...string) error {
	_, err := fmt.Fprint(a.out, strings.Join(sections, "\n"))
	return err
}

// modulepathOf is for listings. Bolt's leave out what comes with the program.
func (a *app) modulepathOf(content *site.Content) []string {
	if a.asBolt {
		return content.Project.Modulepath
	}
	return content.Modules.Modulepath()
}

// boltListing prints the names of tasks or plans, each with its description.
func (a *app) boltListing(heading string, rows [][2]string, content *site.Content) error {
	if a.wantsJSON() {
		nullable := make([][2]*string, len(rows))
		for i, row := range rows {
			nullable[i] = [2]*string{&row[0], nullIfEmpty(row[1])}
		}
		return render.JSON(a.out, data.Map{strings.ToLower(heading): nullable, "modulepath": a.modulepathOf(content)})
	}
	var aligned strings.Builder
	table := render.NewTable(&aligned)
	for _, row := range rows {
		const maxDescription = 72
		firstLine, _, _ := strings.Cut(row[1], "\n")
		table.Row(row[0], wire.Shorten(firstLine, maxDescription))
	}
	if len(rows) == 0 {
		table.Row("No available " + strings.ToLower(heading))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	return a.printSections(boltSection(heading, aligned.String()), boltSection("Modulepath", strings.Join(a.modulepathOf(content), ":")))
}

func (a *app) boltPlans(plans []plan.Description, content *site.Content) error {
	rows := make([][2]string, len(plans))
	for i, listed := range plans {
		rows[i] = [2]string{listed.Name, listed.Brief()}
	}
	return a.boltListing("Plans", rows, content)
}

func (a *app) boltTasks(tasks []*task.Task, content *site.Content) error {
	rows := make([][2]string, len(tasks))
	for i, listed := range tasks {
		rows[i] = [2]string{listed.Name, listed.Metadata.Description}
	}
	return a.boltListing("Tasks", rows, content)
}

func (a *app) boltTask(found *task.Task) error {
	if a.wantsJSON() {
		return render.JSON(a.out, data.Map{
			"name": found.Name, "files": found.Files(), "metadata": found.Metadata.Raw, "module_dir": boltModuleDir(found.Module),
		})
	}
	usage := "bolt task run " + found.Name + " --targets <targets>"
	if found.Metadata.SupportsNoop {
		usage += " [--noop]"
	}
	var parameters []string
	for _, name := range slices.Sorted(maps.Keys(found.Metadata.Parameters)) {
		parameter := found.Metadata.Parameters[name]
		if parameter.Default != nil || strings.HasPrefix(parameter.Type, "Optional") {
			usage += " [" + name + "=<value>]"
		} else {
			usage += " " + name + "=<value>"
		}
		about := render.Indent(parameter.Description, "")
		if parameter.Default != nil && !parameter.Sensitive {
			about += "Default: " + render.Pretty(parameter.Default)
		}
		parameters = append(parameters, boltSection(name+"  "+cmp.Or(parameter.Type, "Any"), about))
	}
	sections := []string{boltSection(found.Name, cmp.Or(found.Metadata.Description, "No description available.")), boltSection("Usage", usage)}
	if len(parameters) > 0 {
		sections = append(sections, boltSection("Parameters", strings.Join(parameters, "\n")))
	}
	return a.printSections(append(sections, boltSection("Module", boltModuleDir(found.Module)))...)
}

// boltInventory puts the inventory's own targets before any others. Details may be nil.
func (a *app) boltInventory(chosen selection, details []inventory.Detail) error {
	listed, adHoc := chosen.byOrigin()
	detailOf := map[string]inventory.Detail{}
	for i, detail := range details {
		detailOf[chosen.names[i]] = detail
	}
	if !a.wantsJSON() {
		return a.printBoltInventory(chosen, slices.Concat(listed, adHoc), len(adHoc), detailOf)
	}
	list := func(object *render.Object, names []string) {
		object.Set("count", len(names))
		object.List("targets", func(add func(any)) error {
			for _, name := range names {
				if details == nil {
					add(name)
				} else {
					add(detailOf[name])
				}
			}
			return nil
		})
	}
	object := render.NewObject(a.out)
	object.Nest("adhoc", func(part *render.Object) { list(part, adHoc) })
	object.Nest("inventory", func(part *render.Object) {
		list(part, listed)
		part.Set("file", chosen.hosts.Path())
		part.Set("default", a.site.Project.Path("inventory.yaml"))
	})
	list(object, slices.Concat(listed, adHoc))
	return object.Close()
}

func (a *app) printBoltInventory(chosen selection, names []string, adHoc int, detailOf map[string]inventory.Detail) error {
	var sections, lines []string
	for _, name := range names {
		line := render.Line(name)
		if chosen.hosts.IsAdHoc(name) {
			line += " (Not found in inventory file)"
		}
		if detail, wanted := detailOf[name]; wanted {
			text, err := asYAML(detail)
			if err != nil {
				return err
			}
			sections = append(sections, boltSection(line, text))
		}
		lines = append(lines, line)
	}
	if len(sections) == 0 {
		sections = []string{boltSection("Targets", cmp.Or(strings.Join(lines, "\n"), "No targets"))}
	}
	return a.printSections(append(sections, boltSection("Inventory source", chosen.hosts.Path()),
		boltSection("Target count", fmt.Sprintf("%d total, %d from inventory, %d adhoc", len(names), len(names)-adHoc, adHoc)))...)
}

// asYAML goes by way of JSON, for the names and the order of its fields.
func asYAML(value any) (string, error) {
	text, err := data.Encode(value)
	if err == nil {
		text, err = yaml.JSONToYAML(text)
	}
	return string(text), err
}
