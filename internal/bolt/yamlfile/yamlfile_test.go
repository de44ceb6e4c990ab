package yamlfile

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

func parse(t *testing.T, text string) (json string, warnings []string) {
	t.Helper()
	document, err := Parse("f.yaml", []byte(text), func(message string) { warnings = append(warnings, message) })
	require.NoError(t, err)
	encoded, err := data.Encode(document.Value)
	require.NoError(t, err)
	return string(encoded), warnings
}

func TestScalarsMeanWhatRubyReads(t *testing.T) {
	scalars := strings.Fields(`yes No ON oFF y n true FALSE ~ null NULL nul "yes" 'no' "12" 0 -0 +7 0755 089 0o17 0x1F -0x1f 0b101
		1_000 1,000 1__0 1_ 123456789012345678901234567890 2.0 1.10 .5 -.5 1. 1_0.5 1e3 1.5e+3 1.5e3 . +
		12:30 1:2:3 1:30.5 22:80 10.0.0.1 10.0.0.1:22 1.2.3 0.0 00 yesterday`)
	scalars = append(scalars, "!!str 5", "!!str yes", `!!int "5"`, "!!float 5", "!!binary aGk=", "|\n  yes", "",
		"{1: a, no: b, 2.5: c}")
	text := "- " + strings.Join(scalars, "\n- ") + "\n"

	ruby := exec.CommandContext(t.Context(), "ruby", "testdata/to_json.rb")
	ruby.Stdin, ruby.Stderr = strings.NewReader(text), os.Stderr
	answer, err := ruby.Output()
	require.NoError(t, err)
	var want []any
	require.NoError(t, data.Decode(answer, &want))

	document, err := Parse("f.yaml", []byte(text), nil)
	require.NoError(t, err)
	for index, scalar := range scalars {
		assert.Equal(t, want[index], document.Value.([]any)[index], scalar)
	}
}

func TestAcceptedForms(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a: é\r\n")
	require.NoError(t, err)
	for text, want := range map[string]string{
		"":                                      `null`,
		"# nothing\n":                           `null`,
		"---\n":                                 `null`,
		"---\na: 1\n---\n":                      `{"a":1}`,
		"\ufeffa: |\r\n  x\r\n  y\r\n":          `{"a":"x\ny\n"}`,
		utf16:                                   `{"a":"é"}`,
		"{\n\t\"a\": [1]\n}":                    `{"a":[1]}`,
		"[2024-01-02, .inf, .nan]":              `["2024-01-02",".inf",".nan"]`,
		"a: 2024-01-02 03:04:05":                `{"a":"2024-01-02 03:04:05"}`,
		"[&a {x: 1, y: 1}, {x: 2, <<: *a}]":     `[{"x":1,"y":1},{"x":2,"y":1}]`,
		"[&a {x: 1}, {<<: [*a, {x: 2, y: 2}]}]": `[{"x":1},{"x":1,"y":2}]`,
		`{"<<": 1}`:                             `{"<<":1}`,
		nested(MaxDepth, "1"):                   nested(MaxDepth, "1"),
	} {
		got, warnings := parse(t, text)
		assert.Equal(t, want, got, text)
		assert.Empty(t, warnings, text)
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct{ text, value, warning string }{
		{"a: {x: 1}\nb: 2\na: {y: 3}", `{"a":{"y":3},"b":2}`, `f.yaml:3: the key "a" is repeated`},
		{"a: 1\n---\na: 2", `{"a":1}`, "only the first YAML document"},
		{"a: 1\npassword: !hunter2\n", `{"a":1,"password":null}`, "f.yaml:2: an unknown YAML tag"},
	} {
		value, warnings := parse(t, c.text)
		assert.Equal(t, c.value, value)
		require.Len(t, warnings, 1)
		assert.Contains(t, warnings[0], c.warning)
		assert.NotContains(t, warnings[0], "hunter2")
	}
	_, warnings := parse(t, strings.Repeat("a: 1\n", 1000))
	assert.Len(t, warnings, maxWarnings+1)
}

func nested(depth int, inner string) string {
	return strings.Repeat("[", depth) + inner + strings.Repeat("]", depth)
}

func doubling(seed string, times int) string {
	text := "a0: &a0 " + seed + "\n"
	for n := 1; n <= times; n++ {
		text += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", n, n, n-1, n-1)
	}
	return text
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"unclosed list":     {"a: 1\nb: [x\n", "f.yaml:2: invalid YAML"},
		"first line":        {"b: [x\n", "f.yaml:1: invalid YAML"},
		"slip in a block":   {"a: 1\nb:\n  - x: 1\n    y: 1\n  - x: 2\n   y: 2\nc: 1\n", "f.yaml:6: invalid YAML"},
		"no-break space":    {"a:\u00a01\nb: 2\n", "Line 1 has a no-break space"},
		"Markdown":          {"```yaml\na: 1\n```\n", "Remove the Markdown fences"},
		"stray symbol":      {"a: @x\n", "f.yaml:1: invalid YAML: found character that cannot start"},
		"stray colon":       {"a: 1\nb: hunter2: x\n", "f.yaml:2: invalid YAML"},
		"tab":               {"a:\n\tb: 1\n", "f.yaml:2: invalid YAML: the line is indented with a tab. Indent with spaces."},
		"tab after a value": {"x: 1\na:\n  b: c\n\td: 1\n", "f.yaml:4: invalid YAML: the line is indented with a tab"},
		"unquoted star":     {"a: 1\npassword: *hunter2\n", "f.yaml:2: invalid YAML: an alias refers to no anchor"},
		"Windows path":      {"a: 1\n" + `b: "C:\Users"`, "backslashes in single quotes"},
		"Latin-1":           {"a: 1\nb: caf\xe9\n", "f.yaml: line 2 is not UTF-8"},
		"control character": {"a: 1\nb: \x1b\n", "f.yaml:2: invalid YAML: control characters"},
		"circular alias":    {"a: &a [*a]", "inside its own anchor"},
		"map as a key":      {"a: {{ name }}", "Quote text"},
		"merging text":      {"<<: text", "merges maps only"},
		"too deep":          {nested(MaxDepth+1, ""), "limit of 100"},
		"far too deep":      {nested(50_000, ""), "limit of 100"},
		"deep by alias":     {"- &a " + nested(60, "") + "\n- " + nested(60, "*a"), "f.yaml:2: values are nested deeper"},
		"many values":       {doubling("x", 60), "aliases expand past the limit"},
		"much text":         {doubling(strings.Repeat("x", 1<<20), 9), "aliases expand past the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := Parse("f.yaml", []byte(c.text), nil)
			require.ErrorContains(t, err, c.want)
			assert.True(t, fault.Is(err, fault.File))
			assert.NotContains(t, err.Error(), "hunter2")
		})
	}
}

func TestPlaces(t *testing.T) {
	document, err := Parse("f.yaml", []byte("base: &base\n  port: 1\nlist:\n  - x\n  - <<: *base\n    user: a\n    user: b\n"), nil)
	require.NoError(t, err)
	item := document.Root().Key("list").Item(1)
	assert.Equal(t, "list[1].user", item.Key("user").Path())
	assert.Equal(t, "f.yaml:7", item.Key("user").String())
	assert.Equal(t, "f.yaml:2", item.Key("port").String())
	assert.Equal(t, "f.yaml:5", item.Key("absent").Item(3).String())
	assert.Equal(t, "flags", Elsewhere("flags").Key("user").String())
}
