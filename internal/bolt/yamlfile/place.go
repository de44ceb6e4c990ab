package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
)

// Place is a position in a document. It is cheap to make: the line is found only when asked for.
type Place struct {
	document *Document
	parent   *Place
	key      string
	index    int // of a list item, or byKey
}

const byKey = -1

// Root is the place of the document's value.
func (d *Document) Root() *Place { return &Place{document: d} }

// Elsewhere is the root of values that come from no file, such as flags.
func Elsewhere(name string) *Place { return &Place{document: &Document{name: name}} }

// Key is the place of a key of the map at p.
func (p *Place) Key(key string) *Place {
	return &Place{document: p.document, parent: p, key: key, index: byKey}
}

// Item is the place of an item of the list at p.
func (p *Place) Item(index int) *Place {
	return &Place{document: p.document, parent: p, index: index}
}

// Path spells the way from the root, as in "targets[0].config".
func (p *Place) Path() string {
	switch {
	case p.parent == nil:
		return ""
	case p.index != byKey:
		return fmt.Sprintf("%s[%d]", p.parent.Path(), p.index)
	}
	quoted := strconv.Quote(p.key) // keeps control characters off the terminal
	return strings.TrimPrefix(p.parent.Path()+"."+quoted[1:len(quoted)-1], ".")
}

// String is "file:line". A place that the file lacks, as inside a plugin's result, gets the line
// of the nearest value around it.
func (p *Place) String() string {
	if p.document.lines == nil {
		return p.document.name
	}
	return fmt.Sprintf("%s:%d", p.document.name, p.document.lines().find(p).line)
}

// located is a value's node, if the file has it, and the line to show for it.
type located struct {
	node *yaml.Node
	line int
}

type lineIndex struct {
	root  located
	mutex sync.Mutex
	keys  map[*yaml.Node]map[string]located
}

func newLineIndex(text []byte) *lineIndex {
	index := &lineIndex{root: located{line: 1}, keys: map[*yaml.Node]map[string]located{}}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err == nil && len(root.Content) > 0 {
		index.root = located{root.Content[0], root.Content[0].Line}
	}
	return index
}

func (x *lineIndex) find(place *Place) located {
	if place.parent == nil {
		return x.root
	}
	around := x.find(place.parent)
	switch node := followAlias(around.node); {
	case node == nil:
	case node.Kind == yaml.SequenceNode && place.index != byKey && place.index < len(node.Content):
		return located{node.Content[place.index], node.Content[place.index].Line}
	case node.Kind == yaml.MappingNode && place.index == byKey:
		x.mutex.Lock()
		defer x.mutex.Unlock()
		if found, ok := x.keysOf(node)[place.key]; ok {
			return found
		}
	}
	return located{line: around.line}
}

// keysOf indexes a map's keys, merged ones too, or those of a list of maps to be merged.
func (x *lineIndex) keysOf(node *yaml.Node) map[string]located {
	if keys, known := x.keys[node]; known {
		return keys
	}
	keys := map[string]located{}
	var merged []*yaml.Node
	if node.Kind == yaml.SequenceNode {
		merged = node.Content
	}
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if key, value := node.Content[i], node.Content[i+1]; key.Tag == "!!merge" {
			merged = append(merged, value)
		} else {
			keys[key.Value] = located{value, key.Line}
		}
	}
	for _, source := range merged {
		for key, found := range x.keysOf(followAlias(source)) {
			if _, set := keys[key]; !set {
				keys[key] = found
			}
		}
	}
	x.keys[node] = keys
	return keys
}

func followAlias(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
