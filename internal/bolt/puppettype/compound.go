package puppettype

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/rivet/rivet/internal/data"
)

// wrapped is the one argument of Optional, NotUndef or Sensitive. A string stands for itself.
func (c *compiler) wrapped(arguments []expression) (checker, error) {
	switch {
	case len(arguments) == 0:
		return anything, nil
	case len(arguments) > 1:
		return nil, errors.New("it takes one type; use Variant for several")
	case arguments[0].form == formString:
		return enum(arguments)
	}
	return c.compile(arguments[0])
}

func (c *compiler) optional(arguments []expression) (checker, error) {
	inner, err := c.wrapped(arguments)
	return func(value any, entered []string) error {
		if value == nil {
			return nil
		}
		return inner(value, entered)
	}, err
}

func (c *compiler) notUndef(arguments []expression) (checker, error) {
	inner, err := c.wrapped(arguments)
	return func(value any, entered []string) error {
		if value == nil {
			return errors.New("it is null")
		}
		return inner(value, entered)
	}, err
}

func (c *compiler) variant(arguments []expression) (checker, error) {
	alternatives, err := c.compileAll(arguments)
	return anyOf(alternatives), err
}

func anyOf(alternatives []checker) checker {
	if len(alternatives) == 1 {
		return alternatives[0]
	}
	return func(value any, entered []string) error {
		var undecided error
		for _, check := range alternatives {
			err := check(value, entered)
			if err == nil {
				return nil
			}
			if _, ok := errors.AsType[unusableError](err); ok {
				undecided = err
			}
		}
		if undecided != nil {
			return undecided
		}
		return fmt.Errorf("it is %s that fits none of the alternatives", kindOf(value))
	}
}

// members compiles a collection's leading types, and returns the size arguments after them.
func (c *compiler) members(arguments []expression) (types []checker, size []expression, err error) {
	count := slices.IndexFunc(arguments, func(e expression) bool { return e.form == formNumber || e.is("default") })
	if count < 0 {
		count = len(arguments)
	}
	types, err = c.compileAll(arguments[:count])
	return types, arguments[count:], err
}

func (c *compiler) array(arguments []expression) (checker, error) {
	types, size, err := c.members(arguments)
	if err != nil {
		return nil, err
	}
	if len(types) > 1 {
		return nil, errors.New("it takes one type; use Variant for several")
	}
	return sequence(types, size)
}

func (c *compiler) tuple(arguments []expression) (checker, error) {
	types, size, err := c.members(arguments)
	if err != nil {
		return nil, err
	}
	if len(size) == 0 && len(types) > 0 {
		exact := expression{form: formNumber, text: strconv.Itoa(len(types))}
		size = []expression{exact, exact}
	}
	return sequence(types, size)
}

// sequence checks items by position. The last type covers all further items.
func sequence(types []checker, size []expression) (checker, error) {
	check, err := sized(kindArray)(size)
	if err != nil || len(types) == 0 {
		return check, err
	}
	return refine(check, func(items []any) error {
		for i, item := range items {
			if err := types[min(i, len(types)-1)](item, nil); err != nil {
				return fmt.Errorf("at index %d, %w", i, err)
			}
		}
		return nil
	}), nil
}

func (c *compiler) hash(arguments []expression) (checker, error) {
	types, size, err := c.members(arguments)
	if err != nil {
		return nil, err
	}
	check, err := sized(kindHash)(size)
	if err != nil || len(types) == 0 {
		return check, err
	}
	if len(types) != 2 {
		return nil, errors.New("it takes a key type and a value type")
	}
	return refine(check, func(entries data.Map) error {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if err := types[0](key, nil); err != nil {
				return fmt.Errorf("the key %q does not fit: %w", key, err)
			}
			if err := types[1](entries[key], nil); err != nil {
				return fmt.Errorf("under %q, %w", key, err)
			}
		}
		return nil
	}), nil
}

// field is one key of a Struct. Unless its key is wrapped, it may be absent if it admits undef.
type field struct {
	name               string
	check              checker
	optional, required bool
}

func (c *compiler) structure(arguments []expression) (checker, error) {
	if len(arguments) == 0 {
		arguments = []expression{{form: formHash}}
	}
	if len(arguments) > 1 || arguments[0].form != formHash {
		return nil, errors.New("it takes one hash, as in Struct[{name => String}]")
	}
	var fields []field
	for pair := range slices.Chunk(arguments[0].items, 2) {
		next, err := c.field(pair[0], pair[1])
		if err != nil {
			return nil, err
		}
		fields = slices.DeleteFunc(fields, func(f field) bool { return f.name == next.name })
		fields = append(fields, next)
	}
	return refine(ofKind(kindHash), func(entries data.Map) error { return checkFields(fields, entries) }), nil
}

func (c *compiler) field(key, value expression) (field, error) {
	var f field
	if key.form == formType && len(key.items) == 1 {
		f.optional, f.required = key.text == "Optional", key.text == "NotUndef"
		key = key.items[0]
	}
	if key.form != formString {
		return f, errors.New("a key must be a string, alone or in Optional or NotUndef")
	}
	var err error
	f.name = key.text
	f.check, err = c.compile(value)
	return f, err
}

func checkFields(fields []field, entries data.Map) error {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.name == key }) {
			return fmt.Errorf("it has the unknown key %q", key)
		}
	}
	for _, f := range fields {
		value, present := entries[f.name]
		err := f.check(value, nil)
		if present && err != nil {
			return fmt.Errorf("under %q, %w", f.name, err)
		}
		if !present && !f.optional && (f.required || err != nil) {
			return fmt.Errorf("it lacks the key %q", f.name)
		}
	}
	return nil
}
