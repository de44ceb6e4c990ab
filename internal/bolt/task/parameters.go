package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// ParseArguments reads k=v arguments: each is JSON if that fits its type, and otherwise text.
func (t *Task) ParseArguments(pairs map[string]string) data.Map {
	params := make(data.Map, len(pairs))
	for name, text := range pairs {
		params[name] = text
		var parsed any
		if !utf8.ValidString(text) || data.Decode([]byte(text), &parsed) != nil {
			continue
		}
		if declared, ok := t.types[name]; !ok || declared.Check(parsed) == nil {
			params[name] = parsed
		}
	}
	return params
}

// Bind returns the parameters that the task will get: checked, with defaults in place of absent
// or null values, and without the names that begin with "_", which are options of the call.
// Its messages quote no value.
func (t *Task) Bind(params data.Map, noop bool) (data.Map, error) {
	bound := data.Map{}
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !strings.HasPrefix(name, "_") {
			bound[name] = params[name]
			problems = append(problems, t.checkGiven(name, params[name]))
		}
	}
	for _, name := range t.parameterNames() {
		if fallback := t.Metadata.Parameters[name].Default; bound[name] == nil && fallback != nil {
			bound[name] = fallback
		}
		problems = append(problems, t.checkDeclared(name, bound))
	}
	if problems = slices.DeleteFunc(problems, func(problem string) bool { return problem == "" }); len(problems) > 0 {
		return nil, fault.New(Invalid, "Invalid parameters for the task %s: %s.", t.Name, strings.Join(problems, "; "))
	}
	if noop && !t.Metadata.SupportsNoop {
		return nil, fault.New(Invalid, "The task %s does not support --noop: its metadata lacks \"supports_noop\": true.", t.Name)
	}
	return bound, nil
}

func (t *Task) parameterNames() []string { return slices.Sorted(maps.Keys(t.Metadata.Parameters)) }

func (t *Task) checkGiven(name string, value any) (problem string) {
	if _, declared := t.types[name]; !declared && t.Metadata.Parameters != nil {
		return fmt.Sprintf("it has no parameter %q (it takes %s)", name, cmp.Or(strings.Join(t.parameterNames(), ", "), "none"))
	}
	if !modules.ValidName(name) {
		return fmt.Sprintf("the name %q must be lower-case letters, digits and underscores, beginning with a letter", name)
	}
	if text, ok := value.(string); ok && !utf8.ValidString(text) {
		return fmt.Sprintf("%q is not UTF-8 text (encode binary data, say as Base64)", name)
	}
	return ""
}

func (t *Task) checkDeclared(name string, bound data.Map) (problem string) {
	parameter := t.Metadata.Parameters[name]
	value, given := bound[name]
	err := t.types[name].Check(value)
	_, isMap := value.(data.Map)
	_, isList := value.([]any)
	switch {
	case err == nil:
		return ""
	case !given:
		return fmt.Sprintf("%q is required, and must be %s", name, parameter.Type)
	case parameter.Sensitive && (isMap || isList): // the reason could name its keys
		return fmt.Sprintf("%q must be %s", name, parameter.Type)
	}
	return fmt.Sprintf("%q must be %s, but %v", name, parameter.Type, err)
}
