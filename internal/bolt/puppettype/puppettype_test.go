package puppettype

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
)

type example struct {
	Type          string
	Fits, Misfits []any
}

func examples(t testing.TB) (all []example) {
	text, err := os.ReadFile("testdata/types.json")
	require.NoError(t, err)
	require.NoError(t, data.Decode(text, &all))
	return all
}

func aliases(name string) (string, error) {
	source, ok := map[string]string{
		"M::Word":  "# A comment.\r\ntype M::Word = Pattern[\r\n  /\\A[a-z#]+\\z/, # another\r\n] /* done */\r\n",
		"M::Tree":  "type M::Tree = Variant[M::Word, Array[M::Tree]]",
		"M::Loop":  "type M::Loop = Variant[M::Loop, M::Loop, String]",
		"M::Token": "type M::Token = Sensitive[String[1]]",
		"M::Wrong": "type M::Other = String",
	}[name]
	if !ok {
		return "", errors.New("no such file")
	}
	return source, nil
}

func parse(t *testing.T, source string) *Type {
	t.Helper()
	parsed, err := Parse(source, aliases)
	require.NoError(t, err)
	return parsed
}

func TestBuiltInTypes(t *testing.T) {
	for _, example := range examples(t) {
		parsed := parse(t, example.Type)
		for _, value := range example.Fits {
			assert.NoError(t, parsed.Check(value), "%s with %#v", example.Type, value)
		}
		for _, value := range example.Misfits {
			assert.Error(t, parsed.Check(value), "%s with %#v", example.Type, value)
		}
	}
}

func TestAliases(t *testing.T) {
	assert.NoError(t, parse(t, "M::Tree").Check([]any{"a#", []any{[]any{"b"}}}))
	assert.Error(t, parse(t, "M::Tree").Check([]any{[]any{"B"}}))
	assert.NoError(t, parse(t, "M::Loop").Check("a"))
	assert.Error(t, parse(t, "M::Loop").Check(true))
	assert.ErrorContains(t, parse(t, "M::Wrong").Check("a"), "type M::Wrong =")

	assert.True(t, parse(t, "Optional[M::Token]").Sensitive())
	assert.NoError(t, parse(t, "M::Token").Check("a"))
	assert.False(t, parse(t, "M::Word").Sensitive())

	assert.NoError(t, parse(t, "Optional[M::Absent]").Check(nil))
	assert.ErrorContains(t, parse(t, "Variant[M::Absent, Boolean]").Check("a"), "M::Absent could not be loaded: no such file")
}

func TestMalformedTypes(t *testing.T) {
	for source, want := range map[string]string{
		"":                           "expected a type",
		"string":                     "capital letter",
		"Array[String":               "expected ',' or ']' at the end",
		"String String":              "nothing more",
		"Integer[5, 1]":              "minimum is above",
		"Integer['1']":               "must be a number",
		"Enum[1, 2]":                 "quotes",
		"Pattern[/(/]":               "not valid",
		"Hash[String]":               "key type and a value type",
		"Optional[String, Integer]":  "use Variant",
		"Struct[{a}]":                "'=>'",
		"Struct[{a => }]":            "expected a type",
		strings.Repeat("Array[", 99): "nested",
	} {
		_, err := Parse(source, aliases)
		assert.ErrorContains(t, err, want, source)
	}
}

func TestMismatchLocatesButDoesNotQuoteTheValue(t *testing.T) {
	err := parse(t, "Hash[String, Array[Enum[a]]]").Check(data.Map{"k": []any{"a", "canary"}})
	assert.EqualError(t, err, `under "k", at index 1, it is not one of the choices`)
}

func TestRunawayPatternIsStopped(t *testing.T) {
	err := parse(t, `Pattern[/\A(a|aa|\w)+(?=\1)\z/]`).Check(strings.Repeat("a", 200) + "!")
	assert.EqualError(t, err, "the pattern backtracks too much to be checked")
}

// FuzzParse checks that no type panics, and that Optional adds null and nothing else.
func FuzzParse(f *testing.F) {
	for _, example := range examples(f) {
		value, err := data.Encode(example.Fits[0])
		require.NoError(f, err)
		f.Add(example.Type, value)
	}
	f.Fuzz(func(t *testing.T, source string, text []byte) {
		var value any
		parsed, err := Parse(source, aliases)
		if err != nil || data.Decode(text, &value) != nil {
			return
		}
		optional, err := Parse("Optional["+source+"\n]", aliases)
		if err != nil {
			require.ErrorContains(t, err, "nested")
			return
		}
		require.Equal(t, value == nil || parsed.Check(value) == nil, optional.Check(value) == nil)
	})
}
