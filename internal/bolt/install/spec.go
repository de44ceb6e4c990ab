package install

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/bolt/schema"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

const nameRule = "a module's name, such as puppetlabs/stdlib. The owner has letters and digits, " +
	"and the name starts with a lower-case letter and has only those, digits and underscores"

// spec is a module that the project asks for.
type spec struct {
	// name is empty for a git module that leaves it to its metadata.
	name     forge.Name
	versions forge.Range
	// git is empty for a Forge module.
	git, ref string
	// alone is `resolve: false`: its dependencies are not installed for it.
	alone bool
}

func (s spec) String() string {
	if s.git != "" {
		return fmt.Sprintf("%s at %s", shownURL(s.git), s.ref)
	}
	return fmt.Sprint(s.name, " ", s.versions)
}

// lockedIn finds the line of a Puppetfile that satisfies the spec. As in Bolt, any ref of the right repository does.
func (s spec) lockedIn(lock []entry) (entry, bool) {
	for _, e := range lock {
		if s.git != "" && e.git == s.git && cmp.Or(s.name.Module, e.name.Module) == e.name.Module ||
			s.git == "" && e.version != nil && e.name.Is(s.name) && s.versions.Holds(e.version) {
			return e, true
		}
	}
	return entry{}, false
}

// named reads a Forge module's name from the command line.
func named(text string) (spec, error) {
	name, ok := forge.ParseName(text)
	if !ok || name.Owner == "" {
		return spec{}, fault.New(fault.Validation, "%q is not %s. For a version or a git module, edit `modules` in %s.", text, nameRule, projectFileName)
	}
	return spec{name: name}, nil
}

// readSpecs reads a project's `modules`.
func readSpecs(value any, at *yamlfile.Place) (specs []spec, err error) {
	items, isList := value.([]any)
	if !isList && value != nil {
		return nil, schema.Invalid(at, "must be a list.")
	}
	for i, item := range items {
		fields, isMap := item.(data.Map)
		if !isMap {
			fields = data.Map{"name": item}
		}
		one, err := readSpec(fields, at.Item(i))
		if err != nil {
			return nil, err
		}
		specs = append(specs, one)
	}
	return specs, distinct(specs)
}

func readSpec(fields data.Map, at *yamlfile.Place) (s spec, err error) {
	text := schema.Of(schema.String)
	known, required := schema.Fields{"name": text, "resolve": schema.Of(schema.Boolean), "version_requirement": text}, "name"
	if _, isGit := fields["git"]; isGit {
		delete(known, "version_requirement")
		known["git"], known["ref"], required = text, text, "ref"
	}
	keys := slices.Sorted(maps.Keys(known))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if known[key] == nil {
			return s, schema.Invalid(at.Key(key), "is not a key of this kind of module, which takes %s.%s", strings.Join(keys, ", "), schema.Suggest(key, keys))
		}
	}
	if err := (schema.Checker{}).Check(fields, &schema.Type{Kind: schema.Map, Fields: known, Required: required}, at); err != nil {
		return s, err
	}

	get := func(key string) string { return schema.Get[string](fields, key) }
	s = spec{git: get("git"), ref: get("ref"), alone: fields["resolve"] == false}
	var ok bool
	if s.name, ok = forge.ParseName(get("name")); fields["name"] != nil && (!ok || s.git == "" && s.name.Owner == "") {
		return s, schema.Invalid(at, "names %q, which is not %s.", get("name"), nameRule)
	}
	if s.versions, err = forge.ParseRange(get("version_requirement")); err != nil {
		return s, schema.Invalid(at.Key("version_requirement"), "is wrong: %v.", err)
	}
	if required == "name" {
		return s, nil
	}
	if err := checkGit(s.git, s.ref); err != nil {
		return s, schema.Invalid(at, "is wrong: %v.", err)
	}
	if s.alone && fields["name"] == nil {
		return s, schema.Invalid(at, "has `resolve: false`, so it needs a name. Add one.")
	}
	s.name.Owner = ""
	return s, nil
}

// distinct refuses two modules that would need the same directory.
func distinct(specs []spec) error {
	seen := map[string]spec{}
	for _, s := range specs {
		if earlier, taken := seen[s.name.Module]; taken && s.name.Module != "" {
			return fault.New("bolt/duplicate-spec-name-error", "The project lists two modules named %s: %s and %s. Remove one.", s.name.Module, earlier, s)
		}
		seen[s.name.Module] = s
	}
	return nil
}
