package task

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules/modulestest"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

type files = modulestest.Files

// load returns the task m::t.
func load(t *testing.T, tree files) *Task {
	t.Helper()
	set, _ := modulestest.New(t, tree)
	found, err := Find(set, "m::t")
	require.NoError(t, err)
	return found
}

func withMetadata(metadata string) files {
	return files{"m/tasks/t.sh": "#!/bin/sh\n", "m/tasks/t.json": metadata, "m/files/dir/a": ""}
}

func object(t *testing.T, text string) (value data.Map) {
	t.Helper()
	require.NoError(t, data.Decode([]byte(text), &value))
	return value
}

func TestFindAndList(t *testing.T) {
	set, _ := modulestest.New(t, files{
		"m/tasks/init.sh": "", "m/tasks/init.md": "", "m/tasks/init.sh~": "", "m/tasks/sub/deep.sh": "", "m/tasks/Bad.sh": "",
		"m/tasks/bare": "", "m/tasks/hidden.sh": "", "m/tasks/hidden.json": `{"private": true, "odd": 1}`,
		"m/tasks/two.sh": "", "m/tasks/two.rb": "", "m/tasks/nothing.json": "{}", "n/tasks/x.py": "",
	})
	names := func(filters ...string) (names []string) {
		tasks, _ := List(set.Installed(), filters)
		for _, task := range tasks {
			names = append(names, task.Name)
		}
		return names
	}
	assert.Equal(t, []string{"m", "m::bare", "n::x"}, names())
	assert.Equal(t, []string{"m", "n::x"}, names("m", "n::*"))
	_, warnings := List(set, nil)
	require.Len(t, warnings, 2)
	assert.Contains(t, warnings[0], "nothing to run")
	assert.Contains(t, warnings[1], "two.rb, two.sh")

	hidden, err := Find(set, "m::hidden")
	require.NoError(t, err)
	require.Len(t, hidden.Warnings, 1)
	assert.Contains(t, hidden.Warnings[0], `"odd"`)

	for _, name := range []string{"n", "m::sub", "m::sub::deep", "m::../x", "", "absent::x"} {
		_, err := Find(set, name)
		assert.True(t, fault.Is(err, Unknown), "%s: %v", name, err)
	}
}

func TestMetadataAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{"\ufeff{\r\n\"private\": true\r\n}\r\n", `{"private": true, "parameters": null}`} {
		metadata := load(t, withMetadata(text)).Metadata
		assert.True(t, metadata.Private)
		assert.True(t, json.Valid(metadata.Raw))
	}
	assert.JSONEq(t, "{}", string(load(t, withMetadata("\n")).Metadata.Raw))
}

func TestBadMetadataNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		`"private": true,}`:                         "not valid JSON",
		`"supports_noop": "yes"}`:                   "true or false for supports_noop",
		`"parameters": []}`:                         "an object for parameters",
		`"parameters": {"a": {"type": "Array["}}}`:  `parameter "a"`,
		`"input_method": "pipe"}`:                   "must be stdin",
		`"implementations": [{"name": "../t.sh"}]}`: "not an executable",
		`"files": ["m/files/dir"]}`:                 "end it with a slash",
		`"files": ["m/files/dir/a/"]}`:              "without one",
		`"files": ["m/files/none"]}`:                "missing",
		`"files": ["m/files/../tasks/t.sh"]}`:       `without ".."`,
		`"files": ["m/manifests/init.pp"]}`:         "MODULE/files/PATH",
		`"files": ["absent_helper/files/h.rb"]}`:    "starter module install",
	} {
		set, _ := modulestest.New(t, withMetadata("{\n"+text))
		_, err := Find(set, "m::t")
		assert.True(t, fault.Is(err, Invalid), text)
		assert.ErrorContains(t, err, "t.json:2)", text)
		assert.ErrorContains(t, err, want)
	}
}

func typed(t *testing.T) *Task {
	tree := withMetadata(`{"parameters": {
		"n": {"type": "M::Small"}, "mode": {"type": "Enum[a,b]", "default": "a"}, "text": {"type": "Optional[String]"},
		"any": {}, "keys": {"type": "Optional[Sensitive[Hash[String, Integer]]]"}}}`)
	tree["m/types/small.pp"] = "\ufefftype M::Small = Integer[1, 5]\r\n"
	return load(t, tree)
}

func TestParseArguments(t *testing.T) {
	got := typed(t).ParseArguments(map[string]string{"n": "2", "text": "2.10", "any": "[1.0]", "other": "1 2", "mode": ""})
	assert.Equal(t, object(t, `{"n": 2, "text": "2.10", "any": [1.0], "other": "1 2", "mode": ""}`), got)
}

func TestBind(t *testing.T) {
	task := typed(t)
	given := object(t, `{"n": 2, "mode": null, "text": null, "_run_as": "root"}`)
	bound, err := task.Bind(given, false)
	require.NoError(t, err)
	assert.Equal(t, object(t, `{"n": 2, "mode": "a", "text": null}`), bound)
	assert.Nil(t, given["mode"])
	assert.True(t, task.Metadata.Parameters["keys"].Sensitive)

	for params, want := range map[string]string{
		`{}`:                                `"n" is required`,
		`{"n": 6}`:                          "above the maximum",
		`{"n": "canary"}`:                   "it is a String",
		`{"n": 1, "mode": "canary"}`:        "not one of the choices",
		`{"n": 1, "zzz": "canary"}`:         `no parameter "zzz"`,
		`{"n": 1, "keys": {"canary": "x"}}`: `"keys" must be`,
	} {
		_, err := task.Bind(object(t, params), false)
		require.ErrorContains(t, err, want)
		assert.True(t, fault.Is(err, Invalid))
		assert.NotContains(t, err.Error(), "canary")
	}
	_, err = task.Bind(given, true)
	assert.ErrorContains(t, err, "--noop")
}

func TestBindWithoutDeclaredParameters(t *testing.T) {
	open := load(t, withMetadata(`{"supports_noop": true}`))
	_, err := open.Bind(data.Map{"a": "b"}, true)
	assert.NoError(t, err)
	_, err = open.Bind(data.Map{"a=b": ""}, false)
	assert.ErrorContains(t, err, "lower-case letters")
	_, err = open.Bind(open.ParseArguments(map[string]string{"a": "\"\xff\""}), false)
	assert.ErrorContains(t, err, "not UTF-8")

	_, err = load(t, withMetadata(`{"parameters": {}}`)).Bind(data.Map{"a": "b"}, false)
	assert.ErrorContains(t, err, "it takes none")
}

func TestAParameterMayHaveOneOfThePlanLanguagesTypes(t *testing.T) {
	task := load(t, withMetadata(`{"parameters": {"on": {"type": "Boltlib::TargetSpec"}, "via": {"type": "Optional[Variant[Target, TargetSpec]]"}}}`))
	_, err := task.Bind(object(t, `{"on": ["a", ["b"]], "via": "c"}`), false)
	require.NoError(t, err)
	_, err = task.Bind(object(t, `{"on": [1]}`), false)
	assert.ErrorContains(t, err, `"on" must be Boltlib::TargetSpec`)
}
