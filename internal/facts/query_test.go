package facts_test

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// declared stands in for an inventory that gives every target the same facts.
type declared data.Map

func (d declared) Facts(context.Context, string) (data.Map, error) { return d, nil }

type fleet struct {
	facts.Fleet

	t     testing.TB
	steps int
}

func newFleet(t testing.TB) *fleet {
	records, err := store.Open(t.Context(), store.Config{Project: "demo", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, records.Close()) })
	_, err = records.CreateRun(t.Context(), record.Run{ID: "run", Root: "run"})
	require.NoError(t, err)
	return &fleet{t: t, Fleet: facts.Fleet{Store: records, Key: "inventory.yaml", Inventory: declared{"site": "paris", "role": "none"}}}
}

func (f *fleet) gathering(name string, at time.Time, text string) store.StepResult {
	f.steps++
	return store.StepResult{Position: f.steps, Step: wire.StepFacts, Facts: &store.Gathering{
		FactKey: store.FactKey{Inventory: f.Key, Target: name}, At: at,
		Facts: json.RawMessage(text), Version: f.Store.Fingerprint(facts.Outline([]byte(text))),
	}}
}

func (f *fleet) gather(name string, at time.Time, text string) {
	require.NoError(f.t, f.Store.SaveSteps(f.t.Context(), "run", f.gathering(name, at, text)))
}

func TestFiltersMatch(t *testing.T) {
	t.Setenv("CANARY", "secret")
	values := parse(t, `{"os": {"family": "Debian"}, "cores": 8, "load": 0.5, "whole": 2.0, "zero": 0, "off": false,
		"id": 9007199254740993, "huge": 123456789012345678901234567890, "disks": [{"size": 1}, {"size": 9}]}`)
	for text, want := range map[string]bool{
		`.os.family == "Debian" and .cores > 4`: true, `.cores > 10`: false, `.load < 1`: true, `.whole == 2`: true,
		`.cores * 2 + .load == 16.5`: true, `.cores | type == "number"`: true, `[.disks[].size] | add == 10`: true,
		`.id == 9007199254740993`: true, `.id == 9007199254740992`: false,
		`.huge + 1 == 123456789012345678901234567891`: true, `.huge == 123456789012345678901234567891`: false,
		`.zero`: true, `.os`: true, `.off`: false, `.missing.deeper`: false, `empty`: false,
		`select(.cores == 8)`: true, `.disks[].size > 5`: true, `.disks[].size > 50`: false,
		`.os.family | test("^deb"; "i")`: true, `env.CANARY`: false, `$ENV.CANARY`: false,
	} {
		filter, err := facts.ParseFilter(text)
		require.NoError(t, err, text)
		got, err := filter.Matches(t.Context(), values)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

// A query reads only the facts that it needs.
func TestAQueryJudgesAsItsFilterDoesOnAllTheFacts(t *testing.T) {
	const text = `{"os": {"family": "Debian", "site": 1}, "key": "family", "at": 1, "list": [4, 5, 6], "role": {"a": 1}, "a\u0062": true}`
	f := newFleet(t)
	f.gather("web", time.Now(), text)
	for _, filter := range []string{
		`.os.family == "Debian"`, `.site == "paris"`, `.role.a`, `.ab`, `."os".family`, `.["os"]`, `.os[.key] == "Debian"`, `.os."\(.key)"`,
		`.list[.at] == 5`, `.list[.at:] == [5, 6]`, `.list[:.at] == [4]`, `"\(.key)" == "family"`, `[.at, .key] == [1, "family"]`,
		`.missing // .at`, `(.at + .list[0]) == 5`, `. | .os`, `(., .at) | .os?`, `has("os")`, `length == 7`, `[..] | length > 12`, `[.[]] | length == 7`,
		`.at as $at | .list[$at] == 5`, `def f: .os; f`, `if .at then .os else false end`, `{os} | .os`, `try .os`, `-.at == -1`,
		`(.x = .at) | .x and .os`, `.os | .site == 1`, `@json "\(.at)" == "1"`, `reduce .list[] as $n (0; . + $n) == 15`,
	} {
		kept, err := f.Narrow(t.Context(), []string{"web"}, filter, func(warning string) { t.Error(filter, warning) })
		require.NoError(t, err)
		assert.Len(t, kept, 1, filter)
	}

	filter, err := facts.ParseFilter(".at")
	require.NoError(t, err)
	filter.Keep("os.family")
	var seen []string
	_, err = f.Select(t.Context(), []string{"web"}, filter, func(known facts.Known) error {
		seen = slices.Sorted(maps.Keys(known.Merged))
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"at", "os", "role", "site"}, seen)
}

func TestBadFiltersAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		`.a ==`: "at character 5", `.os.family == Debian`: "Debian", `.a == 'x'`: "at character 7", `input`: "input", `include "m"; .`: "module",
	} {
		_, err := facts.ParseFilter(text)
		assert.True(t, fault.Is(err, fault.Usage), text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestNarrowSaysWhatItCouldNotJudge(t *testing.T) {
	f := newFleet(t)
	f.gather("web", time.Now(), `{"role": "web"}`)
	f.gather("db", time.Now(), `{"role": "db"}`)
	f.gather("odd", time.Now(), `{"role": 7}`)
	var warnings []string
	kept, err := f.Narrow(t.Context(), []string{"db", "new", "odd", "web", "newer"}, `.site == "paris" and (.role | startswith("w"))`,
		func(warning string) { warnings = append(warnings, warning) })
	require.NoError(t, err)
	assert.Equal(t, []string{"web"}, kept)
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "2 of the targets had no stored facts")
	assert.Regexp(t, `failed on 1 of the targets.* On odd: startswith`, warnings[1])
}

func TestAnEndlessFilterIsStopped(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.gather("web", time.Now(), `{}`)
	_, err := f.Narrow(t.Context(), []string{"web"}, `until(false; .)`, nil)
	assert.True(t, fault.Is(err, fault.Limit), err)
}

func TestCompareChosenFacts(t *testing.T) {
	f, now := newFleet(t), time.Now()
	for i, text := range []string{
		`{"os": {"release": "11"}, "kernel": "a", "memory": {"system": {"total": "1", "used": "1"}}, "uptime": "1"}`,
		`{"os": {"release": "12"}, "kernel": "a", "memory": {"system": {"total": "1", "used": "2"}}, "uptime": "2"}`,
		`{"os": {"release": "12"}, "kernel": "b", "memory": {"system": {"total": "1", "used": "3"}}, "uptime": "3"}`,
	} {
		f.gather("web", now.Add(time.Duration(i-3)*time.Hour), text)
	}
	compare := func(since time.Time, names ...string) facts.Comparison {
		comparison, err := f.Compare(t.Context(), "web", facts.Scope{Since: since, Facts: names})
		require.NoError(t, err)
		return comparison
	}

	last := compare(time.Time{}, "os", "os.release", "typo")
	assert.Equal(t, []facts.Change{{Fact: "os.release", Kind: facts.Changed, Old: "11", New: "12"}}, last.Changes, "a later change of another fact does not hide it")
	assert.Equal(t, now.Add(-2*time.Hour).Unix(), last.ChangedAt.Unix())
	assert.Equal(t, []string{"os", "os.release"}, last.Found)
	assert.Empty(t, compare(now.Add(-90*time.Minute), "os").Changes)
	assert.Empty(t, compare(time.Time{}, "memory").Changes)
	assert.Len(t, compare(time.Time{}, "uptime").Changes, 1, "a volatile fact shows if it is named")
}

func TestCompare(t *testing.T) {
	f, now := newFleet(t), time.Now()
	hoursAgo := func(hours time.Duration) time.Time { return now.Add(-hours * time.Hour) }
	f.gather("web", hoursAgo(9), `{"kernel": "a", "uptime": "1"}`)
	f.gather("web", hoursAgo(7), `{"kernel": "b", "uptime": "2"}`)
	f.gather("web", hoursAgo(5), `{"kernel": "c", "uptime": "3"}`)
	f.gather("web", hoursAgo(1), `{"kernel": "c", "uptime": "4"}`)
	f.gather("web", hoursAgo(3), `{"kernel": "from a slower, older run"}`)
	compare := func(name string, since time.Time, withVolatile bool) facts.Comparison {
		comparison, err := f.Compare(t.Context(), name, facts.Scope{Since: since, WithVolatile: withVolatile})
		require.NoError(t, err)
		return comparison
	}
	change := func(fact, old, current string) []facts.Change {
		return []facts.Change{{Fact: fact, Kind: facts.Changed, Old: old, New: current}}
	}

	last := compare("web", time.Time{}, false)
	assert.Equal(t, change("kernel", "b", "c"), last.Changes)
	assert.Equal(t, hoursAgo(5).Unix(), last.ChangedAt.Unix())
	assert.Equal(t, hoursAgo(1).Unix(), last.To.Unix())
	assert.Equal(t, change("kernel", "a", "c"), compare("web", hoursAgo(8), false).Changes)
	assert.Equal(t, change("kernel", "a", "c"), compare("web", hoursAgo(99), false).Changes)
	assert.Empty(t, compare("web", hoursAgo(4), false).Changes)
	assert.Equal(t, change("uptime", "3", "4"), compare("web", hoursAgo(4), true).Changes)
	assert.Zero(t, compare("unknown", time.Time{}, false).To)

	_, err := f.Store.Prune(t.Context(), store.Retention{Age: 6 * time.Hour, ScheduledRuns: 1})
	require.NoError(t, err)
	assert.Equal(t, change("kernel", "b", "c"), compare("web", hoursAgo(99), false).Changes)
}
