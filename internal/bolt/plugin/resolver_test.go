package plugin

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules/modulestest"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

type files = modulestest.Files

// project is a directory that is also its own modulepath.
type project struct {
	Config
	t        *testing.T
	warnings []string
}

func newProject(t *testing.T, tree files) *project {
	p := &project{t: t}
	p.Modules, p.ProjectDir = modulestest.New(t, tree)
	p.Warn = func(message string) { p.warnings = append(p.warnings, message) }
	return p
}

func parse(t *testing.T, text string) any {
	t.Helper()
	document, err := yamlfile.Parse("test", []byte(text), nil)
	require.NoError(t, err)
	return document.Value
}

func (p *project) configure(settings string) { p.Settings = parse(p.t, settings).(data.Map) }

// gives checks a value in a run of its own.
func (p *project) gives(input, want string) {
	p.t.Helper()
	value := parse(p.t, input)
	got, err := NewResolver(p.Config).Resolve(p.t.Context(), value)
	require.NoError(p.t, err)
	assert.Equal(p.t, parse(p.t, want), got)
	assert.Equal(p.t, parse(p.t, input), value, "the input must not change")
}

func (p *project) fails(input string, kind fault.Kind, message string) {
	p.t.Helper()
	_, err := NewResolver(p.Config).Resolve(p.t.Context(), parse(p.t, input))
	require.ErrorContains(p.t, err, message, input)
	assert.Equal(p.t, kind, fault.From(err).Kind, input)
	assert.NotContains(p.t, err.Error(), "canary")
}

func TestEnvVar(t *testing.T) {
	t.Setenv("LIST", "[1]")
	t.Setenv("EMPTY", "")
	t.Setenv("SECRET", "canary")
	p := newProject(t, nil)
	p.gives(`{a: [{_plugin: env_var, var: LIST}, {_plugin: env_var, var: LIST, json: true}]}`, `{a: ["[1]", [1]]}`)
	p.gives(`{_plugin: env_var, var: EMPTY, default: x}`, `""`)
	p.gives(`{_plugin: env_var, var: UNSET, default: false}`, `false`)
	p.gives(`{_plugin: env_var, var: UNSET, optional: true}`, `null`)
	p.gives(`{_plugin: env_var, var: {_plugin: env_var, var: UNSET, default: LIST}}`, `"[1]"`)
	p.fails(`{_plugin: env_var, var: UNSET}`, fault.Validation, "UNSET is not set")
	p.fails(`{_plugin: env_var, var: SECRET, json: true}`, fault.Plugin, "not valid JSON")
}

func TestBadReferences(t *testing.T) {
	p := newProject(t, files{
		"a.yaml": "x: {_plugin: yaml, filepath: b.yaml}", "b.yaml": "[{_plugin: yaml, filepath: a.yaml}]",
		"plain/tasks/resolve_reference.sh": "", "hookless/bolt_plugin.json": "{}", "broken/bolt_plugin.json": `{"hooks": []}`,
		"dangling/bolt_plugin.json": `{"hooks": {"resolve_reference": {"task": "dangling::none"}}}`,
	})
	p.fails(`{_plugin: nope}`, fault.UnknownPlugin, `"nope"`)
	p.fails(`{_plugin: plain}`, fault.UnknownPlugin, manifestName)
	p.fails(`{_plugin: hookless}`, fault.UnsupportedHook, "resolve_reference")
	p.fails(`{_plugin: broken}`, InvalidData, manifestName)
	p.fails(`{_plugin: dangling}`, InvalidData, "dangling::none")
	p.fails(`{_plugin: [a]}`, fault.Validation, "name of a plugin")
	p.fails(`{_plugin: env_var}`, fault.Validation, `needs "var"`)
	p.fails(`{_plugin: env_var, var: [a]}`, fault.Validation, `"var" must be a string`)
	p.fails(`{_plugin: env_var, var: A, _cache: 5}`, fault.Validation, "_cache")
	p.fails(`{_plugin: prompt, message: Password}`, fault.Plugin, "no terminal")
	p.fails(`{_plugin: yaml, filepath: none.yaml}`, fault.Plugin, "none.yaml")
	p.fails(`{_plugin: yaml, filepath: a.yaml}`, ReferenceLoop, "back to itself")

	p.configure(`{yaml: {a: {_plugin: env_var, var: A}}, env_var: {a: {_plugin: yaml, filepath: b.yaml}}}`)
	p.fails(`{_plugin: yaml, filepath: a.yaml}`, fault.Plugin, "plugins.yaml depend on")

	_, err := NewResolver(p.Config).HookTask("env_var", "puppet_library")
	assert.True(t, fault.Is(err, fault.UnsupportedHook))
}

func TestResolveTopSplicesAndStaysLazy(t *testing.T) {
	p := newProject(t, files{"a.yaml": "[b, {_plugin: yaml, filepath: c.yaml}]", "c.yaml": "[{name: c, vars: {_plugin: nope}}]"})
	got, err := NewResolver(p.Config).ResolveTop(t.Context(), parse(t, `[a, {_plugin: yaml, filepath: a.yaml}, d]`))
	require.NoError(t, err)
	assert.Equal(t, parse(t, `[a, b, {name: c, vars: {_plugin: nope}}, d]`), got)
}

func TestAReferenceIsResolvedOnce(t *testing.T) {
	asked := 0
	resolver := NewResolver(Config{Prompt: func(context.Context, string) (string, error) {
		asked++
		return "reply", nil
	}})
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			got, err := resolver.Resolve(t.Context(), data.Map{"_plugin": "prompt", "message": "Password"})
			assert.NoError(t, err)
			assert.Equal(t, "reply", got)
		})
	}
	callers.Wait()
	assert.Equal(t, 1, asked)
}

func TestModulePlugin(t *testing.T) {
	p := newProject(t, files{
		"m/bolt_plugin.json":                    "\ufeff" + `{"hooks": {"resolve_reference": {"task": "m::get"}}}`,
		"m/tasks/get.json":                      `{"parameters": {"a": {"default": "task"}, "b": {"default": "task"}, "c": {"type": "String"}}}`,
		"m/tasks/get.sh":                        `test -d "$PT__boltdir/m" && echo "{\"value\": \"$PT_a $PT_b $PT_c\"}"`,
		"m/tasks/validate_resolve_reference.sh": "#!/bin/sh\n" + `test "$PT_c" != refused || { echo "not that" >&2; exit 1; }`,
	})
	p.configure(`m: {b: {_plugin: env_var, var: UNSET, default: settings}, c: settings, for_another_hook: 1}`)
	p.gives(`{_plugin: m, c: reference}`, `task settings reference`)
	p.fails(`{_plugin: m, c: refused}`, fault.Plugin, "not that")
	p.fails(`{_plugin: m, d: canary}`, fault.Validation, `no parameter "d"`)
}

func TestTaskPlugin(t *testing.T) {
	p := newProject(t, files{
		"m/tasks/echo.rb":    "#!/usr/bin/env ruby\nrequire 'json'\nputs({value: JSON.parse($stdin.read)['a']}.to_json)",
		"m/tasks/text.sh":    "#!/bin/sh\necho canary",
		"m/tasks/killed.sh":  "#!/bin/sh\nkill -KILL $$",
		"m/tasks/flood.sh":   "#!/bin/sh\nyes",
		"m/tasks/endless.sh": "#!/bin/sh\n" + `echo "{\"value\": {\"_plugin\": \"task\", \"task\": \"m::endless\", \"n\": $$}}"`,
	})
	p.gives(`{_plugin: task, task: "m::echo", parameters: {a: [1, x]}}`, `[1, x]`)
	p.fails(`{_plugin: task, task: "m::text"}`, fault.Plugin, `the key "value"`)
	p.fails(`{_plugin: task, task: "m::killed"}`, fault.Plugin, "exit code 137")
	p.fails(`{_plugin: task, task: "m::flood"}`, fault.Plugin, "more than 16 MiB")
	p.fails(`{_plugin: task, task: "m::endless"}`, ReferenceLoop, "more than 32")
}

func TestCancelStopsATaskAndIsNotRemembered(t *testing.T) {
	p := newProject(t, files{"m/tasks/init.sh": "#!/bin/sh\n" +
		`cd "$PT__boltdir"; test -e started || { echo "$0" >name; mv name started; sleep 600; }; echo '{"value": "done"}'`})
	resolver, reference := NewResolver(p.Config), parse(t, `{_plugin: task, task: m}`)
	ctx, cancel := context.WithCancel(t.Context())
	var script []byte
	go func() {
		defer cancel()
		for len(script) == 0 && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
			script, _ = os.ReadFile(filepath.Join(p.ProjectDir, "started"))
		}
	}()
	_, err := resolver.Resolve(ctx, reference)
	require.ErrorIs(t, err, context.Canceled)
	assert.NoFileExists(t, strings.TrimSpace(string(script)))

	got, err := resolver.Resolve(t.Context(), reference)
	require.NoError(t, err)
	assert.Equal(t, "done", got)
}

func TestCache(t *testing.T) {
	const reference = `{_plugin: yaml, filepath: a.yaml}`
	p := newProject(t, files{"a.yaml": "old", CacheName: "damaged"})
	cache := filepath.Join(p.ProjectDir, CacheName)
	change := func(value string) { modulestest.Write(t, p.ProjectDir, files{"a.yaml": value}) }
	p.CacheTTL = 600
	p.gives(reference, "old")
	change("new")
	p.gives(reference, "old")
	p.gives(`{_plugin: yaml, filepath: a.yaml, _cache: {ttl: 0}}`, "new")

	t.Setenv("SECRET", "canary")
	p.gives(`{_plugin: env_var, var: SECRET}`, "canary")
	text, err := os.ReadFile(cache)
	require.NoError(t, err)
	assert.NotContains(t, string(text), "canary")
	info, err := os.Stat(cache)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	require.NoError(t, os.Chmod(cache, 0o666))
	p.gives(reference, "new")

	change("fresh")
	p.Fresh = true
	p.gives(reference, "fresh")

	change("later")
	p.Fresh = false
	later := NewResolver(p.Config)
	later.now = func() time.Time { return time.Now().Add(600 * time.Second) }
	got, err := later.Resolve(t.Context(), parse(t, reference))
	require.NoError(t, err)
	assert.Equal(t, "later", got)
}

func TestTheCacheIsBounded(t *testing.T) {
	large := strings.Repeat("x", maxCacheSize/3)
	entries := map[string]cacheEntry{"old": {Result: large, Saved: 1}, "later": {Result: large, Saved: 2}, "new": {Result: large, Saved: 2}}
	require.NoError(t, makeRoom(entries, "new"))
	assert.Equal(t, []string{"later", "new"}, slices.Sorted(maps.Keys(entries)))

	entries["huge"] = cacheEntry{Result: strings.Repeat(large, 4)}
	assert.ErrorContains(t, makeRoom(entries, "huge"), "limit of 32 MiB")
}
