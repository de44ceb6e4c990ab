package project

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// tree writes files under a new directory, whose "home" is the user's.
func tree(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for name, text := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("BOLT_PROJECT", "")
	return root
}

func TestSearchOrder(t *testing.T) {
	root := tree(t, map[string]string{
		"plain/bolt-project.yaml": "", "plain/a/b/file": "",
		"both/bolt-project.yaml": "", "both/Boltdir/file": "", "none/file": "",
	})
	require.NoError(t, os.Symlink(root+"/plain/a", root+"/link"))
	for _, c := range []struct{ cwd, flag, env, want string }{
		{cwd: "plain/a/b", want: "plain"},
		{cwd: "link", want: "plain"},
		{cwd: "both", want: "both/Boltdir"},
		{cwd: "none", want: "home/.puppetlabs/bolt"},
		{cwd: "plain", flag: "../none", want: "none"},
		{cwd: "plain", flag: "../both", want: "both/Boltdir"},
		{cwd: "plain", flag: "../none", env: "../both", want: "both"},
	} {
		t.Chdir(filepath.Join(root, c.cwd))
		project, err := Find(c.env, c.flag, nil)
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(root, c.want), project.Dir, "%+v", c)
	}
}

func TestUnusableDirectories(t *testing.T) {
	root := tree(t, map[string]string{"open/bolt-project.yaml": ""})
	_, err := Find("", root+"/absent", nil)
	assert.True(t, fault.Is(err, kindNotFound), err)

	require.NoError(t, os.Chmod(root+"/open", 0o777))
	_, err = Find("", root+"/open", nil)
	assert.True(t, fault.Is(err, kindWorldWritable), err)

	_, err = Find(root+"/open", "", nil)
	assert.NoError(t, err)
}

func TestDefaults(t *testing.T) {
	root := tree(t, map[string]string{projectFile: "---\n"})
	project, err := load(root, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, &Project{
		Dir: root, Modulepath: []string{root + "/modules", root + "/.modules"}, HieraConfig: root + "/hiera.yaml",
		Concurrency: 100, CompileConcurrency: runtime.NumCPU(), Format: "human", SaveRerun: true, RerunFile: root + "/.rerun.json",
		Output: Output{Color: true, Spinner: true},
	}, project)
	assert.Equal(t, []string{"/m", root + "/.modules"}, project.WithModulepath([]string{root + "/.modules", "/m"}).Modulepath)
}

func TestLayers(t *testing.T) {
	root := tree(t, map[string]string{
		"system.yaml": `
concurrency: 5
format: json
disable-warnings: [a]
plugins: {vault: {url: system, auth: {method: token}}}
plugin-hooks: {puppet_library: {plugin: system, extra: 1}}
inventory-config:
  ssh: {user: system, tmpdir: /system, password: {_plugin: env_var, var: A}}`,
		"user.yaml": `
concurrency: 6
inventory-config:
  ssh: {user: user, password: {_plugin: prompt, message: B}}`,
		"etc/hiera.yaml": "", "trusted": "",
		projectFile: `
name: fleet
concurrency: 7
save-rerun: no
modulepath: site:~/shared:/abs
hiera-config: etc/hiera.yaml
trusted-external-command: trusted
apply-settings: {show_diff: yes}
future: {script_interpreter: true, file_paths: true}
plugin-cache: {ttl: 60}
tasks: ["fleet::*"]
disable-warnings: [b]
plugins: {vault: {auth: {user: me}}}
plugin-hooks: {puppet_library: {plugin: project}}
analytics: false
log: {console: {level: info}}
module-install: {forge: {}}
modules: [puppetlabs-stdlib, {name: puppetlabs-apt}]
policies: []
plans: []
spinner: false
color: false
stream: true`,
	})
	project, err := load(root, []string{root + "/system.yaml", root + "/user.yaml"}, func(message string) { t.Error(message) })
	require.NoError(t, err)
	assert.Len(t, project.Output.Idle, 5)
	project.Output.Idle = nil
	modulepath := []string{root + "/site", root + "/home/shared", "/abs", root + "/.modules"}
	assert.Equal(t, &Project{
		Dir: root, Name: "fleet", Modulepath: modulepath,
		HieraConfig: root + "/etc/hiera.yaml", TrustedExternalCommand: root + "/trusted", ApplySettings: data.Map{"show_diff": true},
		Concurrency: 7, CompileConcurrency: runtime.NumCPU(), Format: "json", RerunFile: root + "/.rerun.json",
		Tasks: []string{"fleet::*"}, Plans: []string{}, Policies: []string{}, ModuleInstall: data.Map{"forge": data.Map{}}, ScriptInterpreter: true, DisabledWarnings: []string{"a", "b"}, PluginCacheTTL: 60,
		Plugins:     data.Map{"vault": data.Map{"url": "system", "auth": data.Map{"user": "me"}}},
		PluginHooks: data.Map{"puppet_library": data.Map{"plugin": "project"}},
		InventoryConfig: data.Map{"ssh": data.Map{
			"user": "user", "tmpdir": "/system", "password": data.Map{"_plugin": "prompt", "message": "B"},
		}},
		Output: Output{Stream: true, ConsoleLevel: "info"},
	}, project)
	assert.Equal(t, modules.Search{ProjectName: "fleet", ProjectDir: root, Modulepath: modulepath}, project.Search())
}

func TestIgnoredKeysWarn(t *testing.T) {
	text := "concurency: 1\ninventory-config: {transport: local}\n"
	root := tree(t, map[string]string{
		"home/.puppetlabs/etc/bolt/bolt-defaults.yaml": "name: other",
		"loud/" + projectFile:                          text,
		"quiet/" + projectFile:                         text + "disable-warnings: [unknown_option]",
	})
	var warnings []string
	project, err := Find("", root+"/loud", func(message string) { warnings = append(warnings, message) })
	require.NoError(t, err)
	assert.Empty(t, project.Name)
	assert.Empty(t, project.InventoryConfig)
	require.Len(t, warnings, 3)
	assert.Contains(t, warnings[0], "bolt-defaults.yaml:1: name is ignored here")
	assert.Contains(t, warnings[1], "bolt-project.yaml:2: inventory-config is ignored here")
	assert.Contains(t, warnings[2], `bolt-project.yaml:1: the unknown key concurency is ignored. Did you mean "concurrency"?`)

	_, err = Find("", root+"/quiet", func(message string) { t.Error(message) })
	require.NoError(t, err)
}

func TestBadSettings(t *testing.T) {
	for _, c := range []struct {
		line string
		kind fault.Kind
		want string
	}{
		{"name: My-Project", fault.Validation, "name must start with a lowercase letter"},
		{"concurrency: many", fault.Validation, "concurrency must be a whole number, not text"},
		{"concurrency: 0", fault.Validation, "concurrency must be from 1 to"},
		{"concurrency: {_plugin: env_var}", fault.Validation, "concurrency cannot come from a plugin"},
		{fmt.Sprint("compile-concurrency: ", 2*runtime.NumCPU()), fault.Validation, "compile-concurrency must be less than"},
		{"format: jsn", fault.Validation, `format must be one of human, json, rainbow. Did you mean "json"?`},
		{"modulepath: [modules, ./.modules/]", fault.Validation, "modulepath lists .modules"},
		{"hiera-config: absent.yaml", fault.File, "hiera-config names"},
		{"- a list", fault.File, "the file must hold a map"},
	} {
		_, err := load(tree(t, map[string]string{projectFile: "---\n" + c.line}), nil, nil)
		assert.ErrorContains(t, err, "bolt-project.yaml:2: "+c.want)
		assert.True(t, fault.Is(err, c.kind), err)
	}
}
