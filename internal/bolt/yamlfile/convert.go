package yamlfile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/data"
)

// MaxDepth is how many maps and lists may enclose a value.
const MaxDepth = 100

// What all the aliases of a file may stand for, were they written out.
const (
	maxAliasedValues = 5_000_000
	maxAliasedBytes  = 256 << 20
)

// extent measures a value with its aliases written out.
type extent struct{ values, bytes int }

func (e *extent) add(other extent) {
	e.values += other.values
	e.bytes += other.bytes
}

// anchor is converted once and shared, so that expansion is counted and never carried out.
type anchor struct {
	value  any
	size   extent
	height int
}

type converter struct {
	name    string
	warn    Warn
	anchors map[*yaml.Node]anchor

	total, aliased extent
	deepest        int
}

func newConverter(name string, warn Warn) *converter {
	return &converter{name: name, warn: warn, anchors: map[*yaml.Node]anchor{}}
}

func (c *converter) errorAt(node *yaml.Node, format string, args ...any) error {
	return fileError(c.name, "%s:%d: %s", c.name, node.Line, fmt.Sprintf(format, args...)).With("line", node.Line)
}

// value converts a node that depth maps and lists enclose.
func (c *converter) value(node *yaml.Node, depth int) (any, error) {
	if node.Anchor == "" {
		return c.content(node, depth)
	}
	before, deepest := c.total, c.deepest
	c.deepest = depth
	value, err := c.content(node, depth)
	size := extent{c.total.values - before.values, c.total.bytes - before.bytes}
	c.anchors[node] = anchor{value: value, size: size, height: c.deepest - depth}
	c.deepest = max(c.deepest, deepest)
	return value, err
}

func (c *converter) content(node *yaml.Node, depth int) (any, error) {
	if node.Kind == yaml.AliasNode {
		return c.alias(node, depth)
	}
	c.total.add(extent{values: 1, bytes: len(node.Value)})
	if node.Kind == yaml.ScalarNode {
		return c.scalar(node)
	}
	if err := c.descend(node, depth+1); err != nil {
		return nil, err
	}
	if node.Kind == yaml.MappingNode {
		return c.mapping(node, depth+1)
	}
	list := make([]any, len(node.Content))
	for i, item := range node.Content {
		var err error
		if list[i], err = c.value(item, depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c *converter) descend(node *yaml.Node, depth int) error {
	if depth > MaxDepth {
		return tooDeep(c.name, node.Line)
	}
	c.deepest = max(c.deepest, depth)
	return nil
}

func (c *converter) alias(node *yaml.Node, depth int) (any, error) {
	shared, complete := c.anchors[node.Alias]
	if !complete {
		return nil, c.errorAt(node, "an alias is inside its own anchor. Move it out.")
	}
	c.total.add(shared.size)
	c.aliased.add(shared.size)
	if c.aliased.values > maxAliasedValues || c.aliased.bytes > maxAliasedBytes {
		return nil, c.errorAt(node, "aliases expand past the limit of %d values or %d MiB. Put shared data in a group instead.",
			maxAliasedValues, maxAliasedBytes>>20)
	}
	return shared.value, c.descend(node, depth+shared.height)
}

func (c *converter) mapping(node *yaml.Node, depth int) (any, error) {
	result := make(data.Map, len(node.Content)/2)
	var merged []data.Map
	for i := 0; i < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := c.key(keyNode, depth)
		if err != nil {
			return nil, err
		}
		value, err := c.value(node.Content[i+1], depth)
		if err != nil {
			return nil, err
		}
		if keyNode.Tag == "!!merge" {
			sources, ok := mergeSources(value)
			if !ok {
				return nil, c.errorAt(keyNode, "'<<' merges maps only. Give it a map, or a list of maps.")
			}
			merged = append(merged, sources...)
			continue
		}
		if _, repeated := result[key]; repeated {
			c.warn.Printf("%s:%d: the key %q is repeated, and the last value wins. Remove one.", c.name, keyNode.Line, key)
		}
		result[key] = value
	}
	for _, source := range merged {
		for key, value := range source {
			if _, set := result[key]; !set {
				result[key] = value
			}
		}
	}
	return result, nil
}

func mergeSources(value any) ([]data.Map, bool) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	sources := make([]data.Map, len(list))
	for i, item := range list {
		var isMap bool
		if sources[i], isMap = item.(data.Map); !isMap {
			return nil, false
		}
	}
	return sources, true
}

// key spells a key as it would be spelt in JSON.
func (c *converter) key(node *yaml.Node, depth int) (string, error) {
	value, err := c.value(node, depth)
	if err != nil {
		return "", err
	}
	switch key := value.(type) {
	case nil:
		return "", nil
	case string:
		return key, nil
	case bool, json.Number:
		return fmt.Sprint(key), nil
	default:
		return "", c.errorAt(node, "a key cannot be a map or a list. Quote text that starts with '{' or '['.")
	}
}

func (c *converter) scalar(node *yaml.Node) (any, error) {
	if node.Style == 0 {
		return plainScalar(node.Value), nil
	}
	if node.Style&yaml.TaggedStyle == 0 {
		return node.Value, nil
	}
	switch node.Tag {
	case "!!str", "!!timestamp":
		return node.Value, nil
	case "!!binary", "!binary":
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return nil, c.errorAt(node, "a binary value is not valid base64. Encode it again.")
		}
		return string(decoded), nil
	case "!!float":
		if number, ok := plainScalar(node.Value).(json.Number); ok {
			return float(number.String()), nil
		}
	case "!!int", "!!bool", "!!null":
	default:
		c.warn.Printf("%s:%d: an unknown YAML tag is ignored. Quote a value that starts with '!'.", c.name, node.Line)
	}
	return plainScalar(node.Value), nil
}
