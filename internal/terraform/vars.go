package terraform

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// Var is an input variable. Value means what it means to -var: literal text, unless the variable
// is declared as a list, a map or the like, when it is an HCL expression.
type Var struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// VarsFromData converts a workflow's "var" input, in order of name. A null variable is left
// out, because -var would give a string variable the word "null".
func VarsFromData(values data.Map) ([]Var, error) {
	// JSON is HCL, but for templates and two escapes. The first pair keeps \\b from matching \b.
	toHCL := strings.NewReplacer(`\\`, `\\`, `\b`, `\u0008`, `\f`, `\u000c`, `${`, `\u0024{`, `%{`, `\u0025{`)
	var vars []Var
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch value := values[name].(type) {
		case nil:
		case string:
			vars = append(vars, Var{name, value})
		default:
			text, err := data.Encode(value)
			if err != nil {
				return nil, fault.New(KindValidation, "The Terraform variable %q is not JSON data.", name)
			}
			vars = append(vars, Var{name, toHCL.Replace(string(text))})
		}
	}
	return vars, validateVars(vars)
}

func validateVars(vars []Var) error {
	for i, variable := range vars {
		// A bad name is not repeated, since it may be a misplaced value.
		if !hclsyntax.ValidIdentifier(variable.Name) {
			return fault.New(KindValidation, "Terraform variable number %d has no valid name. Write NAME=VALUE, with letters, digits, - and _ in NAME.", i+1)
		}
		if strings.ContainsRune(variable.Value, 0) || !utf8.ValidString(variable.Value) {
			return fault.New(KindValidation, "The Terraform variable %q is not text. Encode it, with Base64 for example.", variable.Name)
		}
	}
	return nil
}
