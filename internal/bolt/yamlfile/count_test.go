package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/textfile"
)

var counted = map[string]int{
	"a: 1\nb:\n  - x\n  - y: 1\n    z: []\n":              6,
	`{"a":[1,2,{"b":"c, d: [e"}],"f":{}}`:                 6,
	"a: it's, [not], so\nb: [x, y,]":                      4,
	"a: |\n  - x: [\n\n  \"y\nb: >-\n  # z\nc: [1]":       4,
	"- a: |\n    - x\n  b: [1, 2]\n- |\n - y\n":           6,
	"a: one\n  \"two\n  - three\nb: [1, 2]":               4,
	"a: 'it''s [\n  - x'\nb: \"\\\" [, \\\\\"\nc: [1, 2]": 5,
	"a: &x [1, 2]\nb: [*x,*x]\nc: !!set {d, e}":           9,
	"[a: 1, http://h:22/#x]":                              3,
	"a: 1 # it's: [\r\nb: 2\r\n":                          3,
	"text\n---\n- a\n- b\n":                               2,
	"- a\u2028- b\r- c":                                   3,
}

func TestCountTellsTextFromStructure(t *testing.T) {
	for text, want := range counted {
		assert.Equal(t, want, countValues([]byte(text), 100), text)
	}
}

func entries(node *yaml.Node) int {
	count := map[yaml.Kind]int{yaml.SequenceNode: len(node.Content), yaml.MappingNode: len(node.Content) / 2}[node.Kind]
	for _, child := range node.Content {
		count += entries(child)
	}
	return count
}

// No way of writing a value hides it from the count.
func FuzzCountMissesNothing(f *testing.F) {
	for text := range counted {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text, err := textfile.UTF8(raw)
		if err != nil || bytes.Contains(text, []byte("\ufeff")) {
			return
		}
		count, built := countValues(text, len(text)), 0
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			var root yaml.Node
			if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return
			}
			built += entries(&root)
		}
		require.GreaterOrEqual(t, count, built)
	})
}

func TestTooManyValuesAreRefusedUnparsed(t *testing.T) {
	// The slip at the start would be the parser's first complaint.
	_, err := Parse("f.yaml", []byte("a: @\nb: ["+strings.Repeat("0,", data.MaxValues)+"]"), nil)
	require.ErrorContains(t, err, "f.yaml holds more than the limit of 2500000 values")
	assert.True(t, fault.Is(err, fault.File))
}

func BenchmarkRefusingTinyEntries(b *testing.B) {
	text := []byte("targets:\n" + strings.Repeat("- a\n", 15_000_000))
	b.ReportAllocs()
	for b.Loop() {
		_, err := Parse("f.yaml", text, nil)
		require.Error(b, err)
	}
}
