// Package schema checks the shape of users' settings. Its messages give the file, line and
// setting, and never the value, which may be a secret.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// Kind is a set of the forms that a value may take.
type Kind uint8

// The forms of a value.
const (
	String Kind = 1 << iota
	Integer
	Boolean
	List
	Map
	decimal

	Any = String | Integer | Boolean | List | Map | decimal
)

// Fields are the known keys of a map.
type Fields map[string]*Type

// Type describes a setting. A key whose value is null counts as unset.
type Type struct {
	Kind Kind
	// Plugin allows a _plugin reference in place of this value or of any inside it.
	Plugin bool

	Enum     []string // for a String; nil allows any
	Min, Max int      // for an Integer; a zero Max is the largest 32-bit number

	Items  *Type // for a List; nil allows any
	Unique bool  // for a List of strings

	// A key of a Map that is not among Fields has the type Others. Without Others it draws a
	// warning, unless there are no Fields either.
	Fields   Fields
	Others   *Type
	Required string
}

// Of is a type with no rule but its forms.
func Of(kind Kind) *Type { return &Type{Kind: kind} }

// OneOf is a choice of words.
func OneOf(words ...string) *Type { return &Type{Kind: String, Enum: words} }

// Strings is a list of text.
func Strings() *Type { return &Type{Kind: List, Items: Of(String)} }

// IsReference reports whether a plugin is to supply the value.
func IsReference(value any) bool {
	object, _ := value.(data.Map)
	_, found := object["_plugin"]
	return found
}

// Checker holds what differs between the uses of a Type.
type Checker struct {
	// Unknown is told of keys that the type does not know.
	Unknown yamlfile.Warn

	plugins bool
}

// Check returns a bolt/validation-error for the first part of value that does not fit.
func (c Checker) Check(value any, want *Type, at *yamlfile.Place) error {
	if want == nil || want.Kind == Any {
		return nil
	}
	c.plugins = c.plugins || want.Plugin
	if IsReference(value) {
		if !c.plugins {
			return Invalid(at, "cannot come from a plugin. Write the value itself.")
		}
		return nil
	}
	if got := kindOf(value); got&want.Kind == 0 {
		return Invalid(at, "must be %s, not %s. %s", want.Kind, got, remedy(want.Kind, got))
	}
	switch value := value.(type) {
	case string:
		if want.Enum != nil && !slices.Contains(want.Enum, value) {
			return Invalid(at, "must be one of %s.%s", strings.Join(want.Enum, ", "), Suggest(value, want.Enum))
		}
	case json.Number:
		return checkRange(value, want, at)
	case []any:
		return c.checkList(value, want, at)
	case data.Map:
		return c.checkMap(value, want, at)
	}
	return nil
}

// Invalid is a bolt/validation-error whose sentence starts with the setting's place and name.
func Invalid(at *yamlfile.Place, format string, args ...any) error {
	return fault.New(fault.Validation, "%s: %s %s", at, at.Path(), fmt.Sprintf(format, args...))
}

func checkRange(value json.Number, want *Type, at *yamlfile.Place) error {
	number, err := strconv.Atoi(value.String())
	most := want.Max
	if most == 0 {
		most = math.MaxInt32
	}
	if err != nil || number < want.Min || number > most {
		return Invalid(at, "must be from %d to %d.", want.Min, most)
	}
	return nil
}

func (c Checker) checkList(list []any, want *Type, at *yamlfile.Place) error {
	seen := map[string]bool{}
	for i, item := range list {
		if err := c.Check(item, want.Items, at.Item(i)); err != nil {
			return err
		}
		if text, isText := item.(string); isText && want.Unique {
			if seen[text] {
				return Invalid(at.Item(i), "repeats an earlier item. Remove one.")
			}
			seen[text] = true
		}
	}
	return nil
}

func (c Checker) checkMap(object data.Map, want *Type, at *yamlfile.Place) error {
	if want.Required != "" && object[want.Required] == nil {
		return Invalid(at, "has no %q. Add one.", want.Required)
	}
	if want.Fields == nil && want.Others == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		field, known := want.Fields[key]
		if !known {
			field = want.Others
		}
		switch {
		case field == nil:
			c.warnUnknown(key, want, at.Key(key))
		case object[key] != nil:
			if err := c.Check(object[key], field, at.Key(key)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c Checker) warnUnknown(key string, want *Type, at *yamlfile.Place) {
	if c.Unknown != nil {
		known := slices.Sorted(maps.Keys(want.Fields))
		c.Unknown.Printf("%s: the unknown key %s is ignored.%s", at, at.Path(), Suggest(key, known))
	}
}

// Suggest returns " Did you mean ...?" for a near miss, and otherwise nothing.
func Suggest(word string, known []string) string {
	suggestion, best := "", min(3, len(word)/2+1)
	for _, candidate := range known {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= best {
			continue
		}
		if distance := levenshtein.Distance(strings.ToLower(word), candidate, nil); distance < best {
			suggestion, best = fmt.Sprintf(" Did you mean %q?", candidate), distance
		}
	}
	return suggestion
}

func kindOf(value any) Kind {
	switch value := value.(type) {
	case string:
		return String
	case bool:
		return Boolean
	case json.Number:
		if strings.ContainsAny(value.String(), ".eE") {
			return decimal
		}
		return Integer
	case []any:
		return List
	case data.Map:
		return Map
	}
	return 0
}

func (k Kind) String() string {
	var forms []string
	for bit, form := range []string{"text", "a whole number", "a boolean", "a list", "a map", "a decimal number"} {
		if k&(1<<bit) != 0 {
			forms = append(forms, form)
		}
	}
	if forms == nil {
		return "empty"
	}
	return strings.Join(forms, " or ")
}

func remedy(want, got Kind) string {
	switch {
	case got == 0:
		return "Fill it in or remove it."
	case want&String != 0 && got&(List|Map) == 0:
		return "Put it in quotes."
	case want&Integer != 0:
		return "Write digits without quotes."
	case want&Boolean != 0:
		return "Write true or false without quotes."
	case want&List != 0:
		return "Start each item with '- ', or write [a, b]."
	case want&Map != 0:
		return "Write indented 'key: value' lines."
	}
	return "Give a single value, in quotes if it holds ': ' or brackets."
}
