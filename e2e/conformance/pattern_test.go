package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// mismatches says where a JSON value departs from a pattern. docs/testing.md has the patterns.
func mismatches(at string, want, got any) (found []string) {
	isMet := reflect.DeepEqual(want, got)
	switch want := want.(type) {
	case string:
		if expression, isSearch := strings.CutPrefix(want, "~"); isSearch {
			isMet = got != nil && holds(got, expression)
		}
	case map[string]any:
		if exact, ok := want["="]; ok {
			isMet = reflect.DeepEqual(exact, got)
		} else if expression, ok := want["!"].(string); ok {
			isMet = got != nil && !holds(got, expression)
		} else if all, ok := want["&"].([]any); ok {
			for _, each := range all {
				found = append(found, mismatches(at, each, got)...)
			}
			return found
		} else {
			return mismatchedKeys(at, want, got)
		}
	}
	if isMet {
		return nil
	}
	return differs(at, want, got)
}

func mismatchedKeys(at string, want map[string]any, got any) (found []string) {
	keys := slices.Sorted(maps.Keys(want))
	values, isMap := got.(map[string]any)
	if list, isList := got.([]any); isList {
		var names []string
		if values, names = byName(list); !slices.Equal(keys, names) {
			return differs(at, keys, names)
		}
	} else if !isMap {
		return differs(at, want, got)
	}
	for _, key := range keys {
		found = append(found, mismatches(at+"."+key, want[key], values[key])...)
	}
	return found
}

// byName keys a list of results or targets.
func byName(list []any) (values map[string]any, sorted []string) {
	values = map[string]any{}
	for _, item := range list {
		fields, _ := item.(map[string]any)
		target, _ := fields["target"].(string)
		name, _ := fields["name"].(string)
		values[cmp.Or(target, name)], sorted = item, append(sorted, cmp.Or(target, name))
	}
	slices.Sort(sorted)
	return values, sorted
}

func differs(at string, want, got any) []string {
	return []string{fmt.Sprintf("%s: want %.300s, got %.1000s", at, oneLine(want), oneLine(got))}
}

func holds(value any, expression string) bool {
	text, isText := value.(string)
	if !isText {
		text = oneLine(value)
	}
	return regexp.MustCompile("(?s)" + expression).MatchString(text)
}

// oneLine is JSON with a space after each comma and colon.
func oneLine(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	_ = encoder.Encode(value) // It came from JSON.
	return strings.NewReplacer(",\n", ", ", "\n", "", "\t", "").Replace(text.String())
}

func TestPatternsCanFail(t *testing.T) {
	decode := func(text string) (value any) {
		require.NoError(t, json.Unmarshal([]byte(text), &value))
		return value
	}
	for _, c := range []struct {
		pattern, met string
		unmet        []string
	}{
		{`{"a": 1}`, `{"a": 1, "b": 2}`, []string{`{"a": 2}`, `{"a": "1"}`, `{}`, `null`, `"a"`}},
		{`{"a": null}`, `{}`, []string{`{"a": 0}`, `null`}},
		{`{"=": {"a": 1}}`, `{"a": 1}`, []string{`{"a": 1, "b": 2}`}},
		{`[1, 2]`, `[1, 2]`, []string{`[2, 1]`, `[1, 2, 3]`}},
		{`"~a.b"`, `"-a\nb-"`, []string{`"ab"`}},
		{`"~.*"`, `""`, []string{`null`}},
		{`"~\"a\": \\[1, \"<\""`, `{"a":[1,"<"]}`, []string{`{"a":[1]}`}},
		{`{"!": "secret"}`, `{"a": "hidden"}`, []string{`{"a": "a secret"}`, `null`}},
		{`{"&": ["~a", {"!": "b"}]}`, `"a"`, []string{`"ab"`, `"c"`}},
		{`{"h1": {"n": 1}}`, `[{"target": "h1", "n": 1}]`, []string{
			`[]`, `[{"name": "h1", "n": 2}]`, `[{"name": "h1", "n": 1}, {"name": "h2"}]`, `[{"name": "h1", "n": 1}, {"name": "h1", "n": 1}]`,
		}},
	} {
		assert.Empty(t, mismatches("", decode(c.pattern), decode(c.met)))
		for _, unmet := range c.unmet {
			assert.NotEmpty(t, mismatches("", decode(c.pattern), decode(unmet)), "%s against %s", c.pattern, unmet)
		}
	}
}
