package facts_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
)

func parse(t testing.TB, text string) (values data.Map) {
	require.NoError(t, data.Decode([]byte(text), &values))
	return values
}

// collection returns one of two collections that Facter 4 made on a Debian host, seconds apart.
func collection(t testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name + ".json")
	require.NoError(t, err)
	return string(text)
}

func TestAnUnchangedHostDiffersOnlyInVolatileFacts(t *testing.T) {
	first, second := json.RawMessage(collection(t, "first")), json.RawMessage(collection(t, "second"))
	assert.NotEmpty(t, facts.Diff(parse(t, string(first)), parse(t, string(second))))
	assert.True(t, facts.Alike(first, second))
	assert.Equal(t, string(facts.Outline(first)), string(facts.Outline(second)))

	larger := bytes.ReplaceAll(second, []byte(`"23.54 GiB"`), []byte(`"47.08 GiB"`))
	assert.False(t, facts.Alike(first, larger), "total memory is not volatile")
	assert.NotEqual(t, facts.Outline(first), facts.Outline(larger))
	assert.True(t, facts.Alike([]byte(`{"a": 1, "b": 2}`), []byte(`{"b":2,"a":1}`)))
}

func TestStableKeepsSizesAndLeavesItsArgument(t *testing.T) {
	const text = `{"uptime": "1 day", "memory": "a custom fact", "mountpoints": {
		"/srv/a.b": {"size": "9 GiB", "used": "1 GiB", "available_bytes": 8, "capacity": "11%"}, "/run/user/0": {"size": "1 GiB"}}}`
	values := parse(t, text)
	assert.Equal(t, parse(t, `{"memory": "a custom fact", "mountpoints": {"/srv/a.b": {"size": "9 GiB"}}}`), facts.Stable(values))
	assert.Equal(t, parse(t, text), values)
}

func TestDiffNamesEachChangeInOrder(t *testing.T) {
	assert.Equal(t, []facts.Change{
		{Fact: "gone", Kind: facts.Removed},
		{Fact: "id", Kind: facts.Changed, Old: json.Number("9007199254740992"), New: json.Number("9007199254740993")},
		{Fact: "list", Kind: facts.Changed, Old: []any{"a"}, New: []any{"a", "b"}, Added: []any{"b"}, Removed: []any{}},
		{Fact: "os.new", Kind: facts.Added, New: true},
		{Fact: "os.release", Kind: facts.Changed, Old: "12", New: json.Number("12")},
	}, facts.Diff(
		parse(t, `{"gone": null, "id": 9007199254740992, "list": ["a"], "os": {"name": "x", "release": "12"}}`),
		parse(t, `{"id": 9007199254740993, "list": ["a", "b"], "os": {"name": "x", "release": 12, "new": true}}`)))
}

func TestListsAreDiffedByItem(t *testing.T) {
	for after, want := range map[string]string{
		`["a", "a", {"k": 1}, 2]`:      `{"added": [2], "removed": ["2"]}`,
		`["a", {"k": 2}, "2"]`:         `{"added": [{"k": 2}], "removed": ["a", {"k": 1}]}`,
		`["2", "a", {"k": 1}, "a"]`:    `{"added": [], "removed": []}`,
		`"no longer a list, so whole"`: `{"added": null, "removed": null}`,
	} {
		changes := facts.Diff(parse(t, `{"list": ["a", "a", {"k": 1}, "2"]}`), parse(t, `{"list": `+after+`}`))
		require.Len(t, changes, 1)
		got, err := data.Encode(data.Map{"added": changes[0].Added, "removed": changes[0].Removed})
		require.NoError(t, err)
		assert.JSONEq(t, want, string(got), after)
	}
}

func someFacts(depth int) *rapid.Generator[data.Map] {
	value := rapid.SampledFrom([]any{nil, false, "1", json.Number("1"), []any{"1"}})
	if depth > 0 {
		value = rapid.OneOf(value, someFacts(depth-1).AsAny())
	}
	return rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), value, 0, 3)
}

func TestApplyingADiffGivesTheLaterFacts(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		before, after := someFacts(3).Draw(t, "before"), someFacts(3).Draw(t, "after")
		for _, change := range facts.Diff(before, after) {
			path, parent := strings.Split(change.Fact, "."), before
			for _, key := range path[:len(path)-1] {
				parent = parent[key].(data.Map)
			}
			key := path[len(path)-1]
			old, had := parent[key]
			require.Equal(t, old, change.Old)
			require.Equal(t, had, change.Kind != facts.Added)
			if parent[key] = change.New; change.Kind == facts.Removed {
				delete(parent, key)
			}
		}
		require.Equal(t, after, before)
		require.Empty(t, facts.Diff(before, after))
	})
}

func TestLookup(t *testing.T) {
	values := parse(t, `{"os": {"name": "Debian"}, "null": null, "disks": [{"id": "a"}],
		"nics": {"eth0": {"ip": "plain"}, "eth0.100": {"ip": "tagged"}}}`)
	for path, want := range map[string]any{
		"os.name": "Debian", "null": nil, "disks.0.id": "a", "nics.eth0.ip": "plain", "nics.eth0.100.ip": "tagged",
	} {
		got, found := facts.Lookup(values, path)
		assert.True(t, found, path)
		assert.Equal(t, want, got, path)
	}
	for _, path := range []string{"", "missing", "os.", "os.name.more", "disks.1", "disks.-1", "disks.id", "null.x"} {
		_, found := facts.Lookup(values, path)
		assert.False(t, found, path)
	}
}
