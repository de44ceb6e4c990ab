package inventory

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/plugin"
	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

// sourceOf is a project with this inventory.yaml and the real plugins. A warning fails the test.
func sourceOf(t testing.TB, text string) Source {
	t.Helper()
	dir := t.TempDir()
	source := Source{
		Project: &project.Project{Dir: dir},
		Plugins: plugin.NewResolver(plugin.Config{ProjectDir: dir}),
		Warn:    func(message string) { t.Errorf("unexpected warning: %s", message) },
	}
	write(t, source, "inventory.yaml", text)
	return source
}

func write(t testing.TB, source Source, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(source.Project.Path(name), []byte(text), 0o600))
}

func load(t testing.TB, source Source) *Inventory {
	t.Helper()
	inventory, err := Load(t.Context(), source)
	require.NoError(t, err)
	return inventory
}

func fleet(t testing.TB) *Inventory {
	t.Helper()
	text, err := os.ReadFile("testdata/fleet.yaml")
	require.NoError(t, err)
	return load(t, sourceOf(t, string(text)))
}

func get(t testing.TB, inventory *Inventory, name string) *target.Target {
	t.Helper()
	found, err := inventory.Target(t.Context(), name)
	require.NoError(t, err)
	return found
}

func selected(t testing.TB, inventory *Inventory, patterns ...string) []string {
	t.Helper()
	names, err := inventory.Select(patterns)
	require.NoError(t, err)
	return names
}

func object(t testing.TB, text string) data.Map {
	t.Helper()
	document, err := yamlfile.Parse("test", []byte(text), nil)
	require.NoError(t, err)
	return document.Value.(data.Map)
}

// resolveAll loads an inventory and resolves every target, up to the first error.
func resolveAll(t testing.TB, source Source) error {
	inventory, err := Load(t.Context(), source)
	if err != nil {
		return err
	}
	for _, name := range selected(t, inventory, "all") {
		if _, err := inventory.Target(t.Context(), name); err != nil {
			return err
		}
	}
	return nil
}

func TestSources(t *testing.T) {
	source := sourceOf(t, "targets: [default]")
	write(t, source, "other.yaml", "\ufefftargets:\r\n  - other\r\n")
	assert.Equal(t, []string{"all", "default"}, load(t, source).Names())

	source.File = source.Project.Path("other.yaml")
	assert.Equal(t, []string{"all", "other"}, load(t, source).Names())
	assert.Equal(t, source.File, load(t, source).Path())

	source.Text = `{"targets": ["inline"]}`
	assert.True(t, fault.Is(resolveAll(t, source), fault.Usage))
	source.File = ""
	assert.Equal(t, []string{"all", "inline"}, load(t, source).Names())
	source.Text = "targets: [a"
	assert.True(t, fault.Is(resolveAll(t, source), fault.Parse))

	source.Text, source.File = "", source.Project.Path("inventory.yaml")
	require.NoError(t, os.Remove(source.File))
	assert.True(t, fault.Is(resolveAll(t, source), fault.File), "a named file must exist")
	source.File = ""
	assert.Empty(t, selected(t, load(t, source), "all"), "the default file need not")
}

func TestBadInventories(t *testing.T) {
	for _, c := range []struct {
		line string
		kind fault.Kind
		want string
	}{
		{"targets: [a", fault.File, "invalid YAML"},
		{"- a", fault.File, "the file must hold a map"},
		{"targets: a", fault.Validation, "targets must be a list, not text"},
		{"targets: [101]", fault.Validation, "targets[0] must be text or a map, not a whole number. Put it in quotes."},
		{"targets: [~]", fault.Validation, "targets[0] must be text or a map, not empty"},
		{"groups: [{targets: [a]}]", fault.Validation, `groups[0] has no "name"`},
		{"features: [a, a]", fault.Validation, "features[1] repeats"},
		{"targets: [{uri: a, alias: [b, b]}]", fault.Validation, "targets[0].alias[1] repeats"},
		{"config: {ssh: {port: ssh}}", fault.Validation, "config.ssh.port must be a whole number"},
		{"config: {ssh: {port: 70000}}", fault.Validation, "config.ssh.port must be from 0 to 65535"},
		{"config: {ssh: {tty: 'yes'}}", fault.Validation, "config.ssh.tty must be a boolean"},
		{"config: {ssh: {password: 7351}}", fault.Validation, "config.ssh.password must be text"},
		{"config: {ssh: {private-key: {}}}", fault.Validation, `config.ssh.private-key has no "key-data"`},
		{"config: {transport: shh}", fault.Validation, "config.transport must be one of"},
		{"targets: [{uri: a, config: {ssh: {login-shell: powershell, run-as: b}}}]", fault.Validation, `for the target "a", 'login-shell`},
		{"targets: [{uri: a, config: {ssh: {native-ssh: yes, private-key: {key-data: '7351'}}}}]", fault.Validation, `for the target "a", native-ssh`},
		{"version: 1", kindInvalid, "only inventory version 2"},
		{"nodes: [a]", kindInvalid, "'nodes' belongs to inventory version 1"},
		{"target-lookups: []", kindInvalid, "'target-lookups' is not supported"},
		{"targets: [{vars: {}}]", kindInvalid, "a target has no name or uri"},
		{"targets: [hôte]", kindInvalid, `the target name "hôte" is not ASCII`},
		{"targets: [{name: a b}]", kindInvalid, `the target name "a b" holds`},
		{"targets: ['a,b']", kindInvalid, `the target name "a,b" holds`},
		{"targets: [{uri: a, alias: 'b,c'}]", kindInvalid, `the alias name "b,c" holds`},
		{"groups: [{name: a b}]", kindInvalid, `the group name "a b" holds`},
		{"targets: ['ssh://u:7351@a:x']", kindInvalid, `the uri "ssh://u@a:..." is not valid: its port`},
		{"targets: [{name: a, uri: 'u:7351/x@a'}]", kindInvalid, `the uri "u@a" is not valid`},
		{"groups: [{name: a}, {name: a}]", kindInvalid, `the group name "a" is already the name of a group`},
		{"groups: [{name: all}]", kindInvalid, `the group name "all" is already`},
		{"groups: [{name: a, targets: [b]}, {name: b}]", kindInvalid, `the target name "b" is already the name of a group`},
		{"groups: [{name: a, targets: [{uri: b}]}, {name: b}]", kindInvalid, `the group name "b" is already the name of a target`},
		{"targets: [{uri: a, alias: x}, {uri: b, alias: x}]", kindInvalid, `the alias name "x" is already an alias of "a"`},
		{"targets: [{uri: a, alias: b}, {uri: b}]", kindInvalid, `the target name "b" is already an alias`},
		{"targets: ['gopher://u:7351@a']", kindUnknownTransport, `the target "gopher://u@a" has the unknown transport "gopher"`},
		{"targets: {_plugin: absent}", fault.UnknownPlugin, ""},
		{"targets: {_plugin: yaml, filepath: absent.yaml}", fault.Plugin, ""},
		{"targets: {_plugin: env_var, var: RIVET_UNSET, default: [1]}", kindInvalid, "targets[0] must be text or a map"},
		{"targets: [{uri: a, vars: {_plugin: env_var, var: RIVET_UNSET, default: x}}]", kindInvalid, "targets[0].vars must be a map"},
		{"targets: [{uri: a, config: {ssh: {port: {_plugin: env_var, var: RIVET_UNSET, default: '7351'}}}}]", fault.Validation, "targets[0].config.ssh.port must be"},
	} {
		source := sourceOf(t, "---\n"+c.line)
		err := resolveAll(t, source)
		require.ErrorContains(t, err, "inventory.yaml:2: "+c.want, c.line)
		assert.Equal(t, c.kind, fault.From(err).Kind, c.line)
		assert.NotContains(t, strings.ReplaceAll(err.Error(), source.Project.Dir, ""), "7351")
	}
}

func TestErrorsListGroupsInnermostFirst(t *testing.T) {
	err := resolveAll(t, sourceOf(t, "groups:\n- name: outer\n  groups:\n  - name: inner\n    targets:\n    - a\n    - {}"))
	require.ErrorContains(t, err, "inventory.yaml:7: ")
	assert.Equal(t, []string{"inner", "outer", "all"}, fault.From(err).Details["path"])
}

func TestSlipsWarnAndAreIgnored(t *testing.T) {
	source := sourceOf(t, `config: {ssh: {user: first}}
config: {ssh: {usr: a, user: last}, remote: {anything: 1}}
targets:
  - {uri: a, fact: {x: 1}}
  - {uri: a, vars: {x: 1}}
  - a
name: top`)
	var warnings []string
	source.Warn = func(message string) { warnings = append(warnings, strings.TrimPrefix(message, source.Project.Dir+"/")) }
	inventory := load(t, source)
	assert.Equal(t, []string{"a"}, selected(t, inventory, "all"))
	a := get(t, inventory, "a")
	assert.Equal(t, "last", a.Options.User)
	assert.Empty(t, a.Vars)
	assert.Equal(t, []string{
		`inventory.yaml:2: the key "config" is repeated, and the last value wins. Remove one.`,
		`inventory.yaml:2: the unknown key config.ssh.usr is ignored. Did you mean "user"?`,
		`inventory.yaml:4: the unknown key targets[0].fact is ignored. Did you mean "facts"?`,
		`inventory.yaml:7: the top-level group is always named "all", so its name is ignored.`,
		`inventory.yaml:5: the target "a" is already in the group "all", so this entry is ignored.`,
	}, warnings)
}

func TestPluginsSupplyStructureAtOnceAndDataOnDemand(t *testing.T) {
	t.Setenv("RIVET_USER", "ada")
	t.Setenv("RIVET_PORT", "2222")
	source := sourceOf(t, `
config: {ssh: {tmpdir: /lower}}
groups:
  - name: {_plugin: env_var, var: RIVET_USER}
    config: {_plugin: yaml, filepath: config.yaml}
    features: [a, {_plugin: env_var, var: RIVET_UNSET, default: [b, a]}]
    targets: [first, {_plugin: yaml, filepath: targets.yaml}, {_plugin: env_var, var: RIVET_UNSET, optional: true}]
  - name: unused
    vars:
      token: {_plugin: env_var, var: RIVET_UNSET}
    targets: [broken]`)
	write(t, source, "config.yaml", `
ssh:
  user: {_plugin: env_var, var: RIVET_USER}
  port: {_plugin: env_var, var: RIVET_PORT, json: true}
  tmpdir: {_plugin: env_var, var: RIVET_UNSET, optional: true}`)
	write(t, source, "targets.yaml", `
- second
- {name: third, uri: {_plugin: env_var, var: RIVET_USER}}
- {name: lazy, facts: {x: {_plugin: env_var, var: RIVET_UNSET}}}`)
	source.Project.InventoryConfig = object(t, "winrm: {password: {_plugin: env_var, var: RIVET_UNSET}}")
	inventory := load(t, source)

	assert.Equal(t, []string{"third", "lazy", "first", "second"}, selected(t, inventory, "ada"))
	third := get(t, inventory, "third")
	assert.Equal(t, target.Options{Host: "ada", User: "ada", Port: 2222, Tmpdir: "/lower"}, third.Options)
	assert.Equal(t, []string{"a", "b"}, third.Features)

	for name, place := range map[string]string{"broken": "inventory.yaml:10: ", "lazy": "inventory.yaml:7: ", "winrm://w": "bolt-defaults.yaml: "} {
		_, err := inventory.Target(t.Context(), name)
		require.ErrorContains(t, err, place)
		assert.ErrorContains(t, err, "RIVET_UNSET")
	}
}

func TestPluginSuppliesTheWholeInventory(t *testing.T) {
	source := sourceOf(t, "{_plugin: yaml, filepath: real.yaml}")
	write(t, source, "real.yaml", "groups: [{name: g, targets: [a]}]")
	assert.Equal(t, []string{"a", "all", "g"}, load(t, source).Names())
}

// generated spreads targets over groups of 100, giving each the entry that format makes of its number.
func generated(count int, format string) string {
	var text strings.Builder
	text.WriteString("config: {ssh: {user: deploy}}\ngroups:\n")
	for n := range count {
		if n%100 == 0 {
			fmt.Fprintf(&text, "- name: rack%d\n  facts: {rack: %[1]d}\n  targets:\n", n/100)
		}
		fmt.Fprintf(&text, "  - "+format+"\n", n)
	}
	return text.String()
}

func TestTargetLimit(t *testing.T) {
	inventory := load(t, sourceOf(t, generated(maxTargets, "host%d")))
	assert.Equal(t, maxTargets, len(selected(t, inventory, "all")))
	_, err := inventory.Select([]string{"one-more"})
	assert.True(t, fault.Is(err, fault.Limit), err)

	_, err = Load(t.Context(), sourceOf(t, generated(maxTargets+1, "host%d")))
	assert.True(t, fault.Is(err, fault.Limit), err)
}

func BenchmarkLargestFleet(b *testing.B) {
	source := sourceOf(b, generated(maxTargets, "{name: host%d, uri: 'ssh://host%[1]d.example.net:22', vars: {n: %[1]d}}"))
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, resolveAll(b, source))
	}
}
