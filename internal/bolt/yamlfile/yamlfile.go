// Package yamlfile reads a project's YAML files into user data, within limits, giving values the
// meaning that they have for Bolt (YAML 1.1 as Ruby reads it).
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/textfile"
)

// Warn receives a sentence about input that was accepted but may be a mistake. Nil discards it.
type Warn func(message string)

// Printf formats a warning and sends it.
func (w Warn) Printf(format string, args ...any) {
	if w != nil {
		w(fmt.Sprintf(format, args...))
	}
}

const maxWarnings = 25

// Limited passes on each distinct warning once, and only the first few: one slip in a generated
// file is otherwise repeated for every target.
func (w Warn) Limited() Warn {
	seen := map[string]bool{}
	return func(message string) {
		if seen[message] || len(seen) > maxWarnings {
			return
		}
		seen[message] = true
		if len(seen) > maxWarnings {
			message = "Further warnings about this file are not shown."
		}
		w.Printf("%s", message)
	}
}

// Document is the first YAML document of a file.
type Document struct {
	// Value is in the form of package data, and nil for an empty file. Aliases share their
	// anchor's value, so copy before changing any part.
	Value any

	name  string
	lines func() *lineIndex
}

// Load reads and parses a file.
func Load(path string, warn Warn) (*Document, error) {
	raw, err := textfile.ReadBytes(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, raw, warn)
}

// Parse reads YAML text, which messages call name. Its errors are of kind bolt/file-error and
// never quote a value.
func Parse(name string, text []byte, warn Warn) (*Document, error) {
	text, err := textfile.Named(name, text)
	if err != nil {
		return nil, err
	}
	if err := CheckCount(name, text); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root yaml.Node
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, syntaxError(name, text, err)
	}
	// The syntax tree is many times the size of the text and only messages need it, so it is
	// dropped here and parsed again on demand.
	document := &Document{name: name, lines: sync.OnceValue(func() *lineIndex { return newLineIndex(text) })}
	if len(root.Content) == 0 {
		return document, nil
	}
	if document.Value, err = newConverter(name, warn.Limited()).value(root.Content[0], 0); err != nil {
		return nil, err
	}
	if hasMore(decoder) {
		warn.Printf("%s: only the first YAML document is read. Remove the '---' line that starts the second.", name)
	}
	return document, nil
}

func hasMore(decoder *yaml.Decoder) bool {
	var next yaml.Node
	if err := decoder.Decode(&next); err != nil {
		return !errors.Is(err, io.EOF)
	}
	return len(next.Content) > 0 && next.Content[0].Tag != "!!null"
}

// Map returns the settings of a file that must hold a map. An empty file has none.
func (d *Document) Map() (data.Map, error) {
	switch value := d.Value.(type) {
	case nil:
		return data.Map{}, nil
	case data.Map:
		return value, nil
	default:
		return nil, fileError(d.name, "%s: the file must hold a map. Write it as 'key: value' lines.", d.Root())
	}
}
