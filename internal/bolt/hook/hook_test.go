package hook

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/task"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/executable"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

type files = map[string]string

func writeFiles(t *testing.T, dir string, contents files) {
	t.Helper()
	for name, content := range contents {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, executable.Write(func() error { return os.WriteFile(path, []byte(content), 0o755) }))
	}
}

func decode(t *testing.T, text string) data.Map {
	t.Helper()
	var value data.Map
	require.NoError(t, data.Decode([]byte(text), &value))
	return value
}

func newFinder(t *testing.T, moduleFiles files, pluginSettings string) *Finder {
	t.Helper()
	dir := t.TempDir()
	writeFiles(t, dir, moduleFiles)
	set, err := modules.Find(modules.Search{Modulepath: []string{dir}})
	require.NoError(t, err)
	return NewFinder(set, plugin.NewResolver(plugin.Config{ProjectDir: dir, Modules: set, Settings: decode(t, pluginSettings)}))
}

func hooked(t *testing.T, config string) *target.Target {
	t.Helper()
	return &target.Target{Name: "web1", Transport: target.SSH, PluginHooks: map[string]data.Map{library: decode(t, config)}}
}

// jobFor passes the hook through its stored form, as a run does.
func jobFor(t *testing.T, finder *Finder, host *target.Target) (Hook, job.Job) {
	t.Helper()
	found, err := finder.Find(t.Context(), host)
	require.NoError(t, err)
	stored, err := data.Encode(found)
	require.NoError(t, err)
	var hook Hook
	require.NoError(t, data.Decode(stored, &hook))
	process, err := finder.Job(hook, host)
	require.NoError(t, err)
	return hook, process
}

func installerModule(name string) files {
	return files{
		name + "/bolt_plugin.json": `{"hooks": {"puppet_library": {"task": "` + name + `::install"}}}`,
		name + "/tasks/install.sh": "#!/bin/sh\n",
		name + "/tasks/install.json": `{"parameters": {"a": {"type": "String", "default": "task"},
			"b": {"type": "String", "default": "task"}, "c": {"type": "String", "default": "task"}}}`,
	}
}

func TestDefaultHook(t *testing.T) {
	hook, process := jobFor(t, newFinder(t, nil, `{}`), &target.Target{Name: "web1"})
	assert.Equal(t, Hook{Task: "puppet_agent::install", Builtin: "puppet_agent", Params: data.Map{"stop_service": true}}, hook)
	assert.Equal(t, "true", process.Env["HOOK_STOP_SERVICE"])
}

func TestModuleHookLayersItsParameters(t *testing.T) {
	finder := newFinder(t, installerModule("site"), `{"site": {"b": "settings", "c": "settings", "for_another_hook": 1}}`)
	hook, process := jobFor(t, finder, hooked(t, `{"plugin": "site", "c": "hook", "_run_as": "admin"}`))
	assert.Equal(t, "admin", hook.RunAs)
	assert.JSONEq(t, `{"_task": "site::install", "a": "task", "b": "settings", "c": "hook"}`, string(process.Stdin))
}

func TestTaskHook(t *testing.T) {
	hook, process := jobFor(t, newFinder(t, installerModule("site"), `{}`),
		hooked(t, `{"plugin": "task", "task": "site::install", "parameters": {"a": "given"}}`))
	assert.Equal(t, "site::install", hook.Task)
	assert.Equal(t, "given", process.Env["PT_a"])
}

func TestBuiltinTakesPluginSettings(t *testing.T) {
	finder := newFinder(t, nil, `{"puppet_agent": {"collection": "puppet7", "retry": 1, "other": true}}`)
	_, process := jobFor(t, finder, hooked(t, `{"plugin": "puppet_agent", "retry": 2}`))
	assert.Subset(t, process.Env, map[string]string{"HOOK_COLLECTION": "puppet7", "HOOK_RETRY": "2"})
}

func TestModuleOrBuiltin(t *testing.T) {
	broken := installerModule("puppet_agent")
	broken["puppet_agent/tasks/install.json"] = `{"files": ["facts/tasks/bash.sh"]}`
	for name, test := range map[string]struct {
		plugin, builtin  string
		project, bundled files
	}{
		"the project's module wins":       {plugin: "puppet_agent", project: installerModule("puppet_agent")},
		"a module that is no plugin":      {plugin: "package", builtin: "package", project: files{"package/tasks/init.sh": ""}},
		"a plugin without the hook":       {plugin: "package", builtin: "package", project: files{"package/bolt_plugin.json": "{}", "package/tasks/init.sh": ""}},
		"Bolt's module":                   {plugin: "puppet_agent", bundled: installerModule("puppet_agent")},
		"Bolt's module, which cannot run": {plugin: "puppet_agent", builtin: "puppet_agent", bundled: broken},
	} {
		t.Run(name, func(t *testing.T) {
			bolt := t.TempDir()
			writeFiles(t, bolt, files{"bin/bolt": ""})
			writeFiles(t, filepath.Join(bolt, "gems/bolt-4.0.0/modules"), test.bundled)
			t.Setenv("PATH", filepath.Join(bolt, "bin"))
			hook, _ := jobFor(t, newFinder(t, test.project, `{}`), hooked(t, `{"plugin": "`+test.plugin+`"}`))
			assert.Equal(t, test.builtin, hook.Builtin)
		})
	}
	t.Run("the project's broken module is reported", func(t *testing.T) {
		_, err := newFinder(t, broken, `{}`).Find(t.Context(), hooked(t, `{"plugin": "puppet_agent"}`))
		assert.ErrorContains(t, err, "facts")
	})
}

func TestBadHooks(t *testing.T) {
	moduleFiles := installerModule("site")
	moduleFiles["site/tasks/windows.ps1"] = ""
	moduleFiles["site/tasks/windows.json"] = `{"implementations": [{"name": "windows.ps1", "requirements": ["powershell"]}]}`
	finder := newFinder(t, moduleFiles, `{}`)
	for _, test := range []struct {
		config string
		kind   fault.Kind
		says   string
	}{
		{`{"plugin": "nope"}`, fault.UnknownPlugin, "nope"},
		{`{"version": "8.1.0"}`, fault.UnknownPlugin, "names no plugin"},
		{`{"plugin": "env_var"}`, fault.UnsupportedHook, "env_var"},
		{`{"plugin": "package", "_run_as": 0}`, fault.Validation, "_run_as"},
		{`{"plugin": "task"}`, fault.Validation, "needs 'task"},
		{`{"plugin": "task", "task": "site::nope"}`, fault.Plugin, "site::nope"},
		{`{"plugin": "task", "task": "site::install", "parameters": {"zone": 1}}`, fault.Plugin, "zone"},
		{`{"plugin": "task", "task": "site::install", "parameters": []}`, fault.Validation, "'parameters'"},
		{`{"plugin": "task", "task": "site::windows"}`, task.NoImplementation, "powershell"},
		{`{"plugin": "site", "zone": 1}`, task.Invalid, "zone"},
		{`{"plugin": "puppet_agent", "release": "8"}`, task.Invalid, `no parameter "release"`},
		{`{"plugin": "puppet_agent", "version": 8.1}`, task.Invalid, "in quotes"},
		{`{"plugin": "puppet_agent", "collection": "../puppet8"}`, task.Invalid, "'collection'"},
		{`{"plugin": "puppet_agent", "collection": "puppetcore8"}`, task.Invalid, "API key"},
		{`{"plugin": "puppet_agent", "password": "canary\n"}`, task.Invalid, "'password'"},
		{`{"plugin": "puppet_agent", "apt_source": "me:canary@mirror"}`, task.Invalid, "a URL"},
		{`{"plugin": "puppet_agent", "retry": -1}`, task.Invalid, "whole number"},
		{`{"plugin": "openvox_bootstrap", "stop_service": "true"}`, task.Invalid, "true or false"},
		{`{"plugin": "package", "package": "--purge"}`, task.Invalid, "package name"},
	} {
		t.Run(test.config, func(t *testing.T) {
			_, err := finder.Find(t.Context(), hooked(t, test.config))
			require.ErrorContains(t, err, test.says)
			assert.Equal(t, test.kind, fault.From(err).Kind)
			assert.NotContains(t, err.Error(), "canary")
		})
	}
}

func TestCredentialsGoOnlyWhereTheyAreNeeded(t *testing.T) {
	finder := newFinder(t, nil, `{}`)
	_, public := jobFor(t, finder, hooked(t, `{"plugin": "puppet_agent", "password": "canary"}`))
	assert.NotContains(t, public.Env, "HOOK_PASSWORD")

	_, core := jobFor(t, finder, hooked(t, `{"plugin": "puppet_agent", "collection": "puppetcore8", "password": "canary"}`))
	assert.Equal(t, "canary", core.Env["HOOK_PASSWORD"])
	assert.NotContains(t, strings.Join(core.Argv, " "), "canary")
}
