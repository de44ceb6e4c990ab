// Package puppettype checks users' data against the Puppet types that task parameters declare.
package puppettype

import (
	"errors"
	"fmt"
	"strings"
)

// Type is a parsed type. It is safe for concurrent use.
type Type struct {
	check     checker
	sensitive bool
}

// Aliases returns the source of the file that defines a type alias such as Stdlib::Port.
type Aliases func(name string) (source string, err error)

// Parse reads a type. An alias that cannot be loaded is an error only for a value that reaches
// it, as in Puppet, so an optional parameter does not need its module until it is used.
func Parse(source string, aliases Aliases) (*Type, error) {
	parsed, err := (&scanner{rest: source}).whole()
	if err != nil {
		return nil, err
	}
	c := &compiler{load: aliases, aliases: map[string]*checker{}}
	check, err := c.compile(parsed)
	if err != nil {
		return nil, err
	}
	return &Type{check: check, sensitive: c.sensitive}, nil
}

// Check says why a value is not of this type. The reason quotes no value, though it may name
// the keys that lead to one.
func (t *Type) Check(value any) error { return t.check(value, nil) }

// Sensitive reports whether any part of the type is Sensitive.
func (t *Type) Sensitive() bool { return t.sensitive }

// checker tests a value. Entered lists the aliases already being tried on this same value.
type checker func(value any, entered []string) error

// unusableError is a type that could not decide, as opposed to a value that does not fit.
type unusableError struct{ error }

type compiler struct {
	load      Aliases
	aliases   map[string]*checker
	sensitive bool
}

func (c *compiler) compile(e expression) (checker, error) {
	if e.form != formType {
		return nil, errors.New("expected a type, which begins with a capital letter, such as String")
	}
	build := c.builder(strings.ToLower(e.text))
	if build == nil {
		return c.alias(e.text), nil
	}
	check, err := build(e.items)
	if err != nil {
		return nil, fmt.Errorf("in %s: %w", e.text, err)
	}
	return check, nil
}

func (c *compiler) compileAll(expressions []expression) ([]checker, error) {
	checks := make([]checker, len(expressions))
	for i, e := range expressions {
		var err error
		if checks[i], err = c.compile(e); err != nil {
			return nil, err
		}
	}
	return checks, nil
}

// builder makes a built-in type from its arguments.
type builder func(arguments []expression) (checker, error)

func (c *compiler) builder(name string) builder {
	switch name {
	case "any", "data", "richdata":
		return plain(anything)
	case "scalar", "scalardata":
		return plain(ofKind(kindString, kindInteger, kindFloat, kindBoolean))
	case "undef":
		return plain(ofKind(kindUndef))
	case "boolean":
		return boolean
	case "integer":
		return number(kindInteger)
	case "float":
		return number(kindFloat)
	case "numeric":
		return number(kindInteger, kindFloat)
	case "string":
		return sized(kindString)
	case "collection":
		return sized(kindArray, kindHash)
	case "enum":
		return enum
	case "pattern":
		return pattern
	case "optional":
		return c.optional
	case "notundef":
		return c.notUndef
	case "sensitive":
		c.sensitive = true
		return c.wrapped
	case "variant":
		return c.variant
	case "array":
		return c.array
	case "tuple":
		return c.tuple
	case "hash":
		return c.hash
	case "struct":
		return c.structure
	case "binary", "callable", "default", "deferred", "error", "object", "regexp", "semver", "semverrange",
		"timespan", "timestamp", "type", "uri":
		// JSON has no such values, but a Variant may list them beside types that it has.
		return func([]expression) (checker, error) { return ofKind(), nil }
	}
	return nil
}
