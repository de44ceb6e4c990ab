package puppettype

import (
	"fmt"
	"slices"
	"strings"
)

// alias refers to its definition through a pointer, so that a type can contain itself.
func (c *compiler) alias(name string) checker {
	key := strings.ToLower(name)
	definition, known := c.aliases[key]
	if !known {
		definition = new(checker)
		c.aliases[key] = definition
		var err error
		if *definition, err = c.define(name); err != nil {
			*definition = func(any, []string) error {
				return unusableError{fmt.Errorf("the type %s could not be loaded: %w", name, err)}
			}
		}
	}
	return func(value any, entered []string) error {
		if slices.Contains(entered, key) {
			return fmt.Errorf("the type %s is defined as itself", name)
		}
		return (*definition)(value, append(slices.Clip(entered), key))
	}
}

func (c *compiler) define(name string) (checker, error) {
	source, err := c.load(name)
	if err != nil {
		return nil, err
	}
	s := &scanner{rest: source}
	if !s.take("type") || !strings.EqualFold(s.token(nameToken), name) || !s.take("=") {
		return nil, fmt.Errorf("its file must begin with 'type %s ='", name)
	}
	parsed, err := s.whole()
	if err != nil {
		return nil, err
	}
	return c.compile(parsed)
}
