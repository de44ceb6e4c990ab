package inventory

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
)

const planned = `
vars: {limits: {memory: 4}}
facts: {rack: {row: 1}, disks: [a, b]}
config: {ssh: {user: root}}
groups:
  - name: web
    vars: {tier: front}
    targets:
      - {name: web1, uri: h1, alias: blue, features: [own], config: {ssh: {port: 2022, private-key: id}}}
      - {name: web2, uri: h2, vars: {slot: 2}}
  - name: db
    vars: {tier: back}
    features: [storage]
    config: {ssh: {user: dba}}
    targets: [{name: db1, vars: {token: {_plugin: env_var, var: RIVET_UNSET}}}]
    groups: [{name: replicas, targets: [db2]}]
`

// changes reads changes as they are stored, written in YAML for short.
func changes(t testing.TB, list string) (read []target.Change) {
	t.Helper()
	text, err := data.Encode(object(t, "list: "+list)["list"])
	require.NoError(t, err)
	require.NoError(t, data.Decode(text, &read))
	return read
}

func changed(t *testing.T, list string) *Inventory {
	t.Helper()
	inventory := load(t, sourceOf(t, planned))
	require.NoError(t, inventory.Apply(t.Context(), changes(t, list)...))
	return inventory
}

func view(t testing.TB, inventory *Inventory, name string) target.View {
	t.Helper()
	found, err := inventory.View(t.Context(), name)
	require.NoError(t, err)
	return found
}

func TestView(t *testing.T) {
	inventory := load(t, sourceOf(t, planned+`targets: [{name: sw, uri: "https://u:pw@sw.test:8443", config: {transport: remote}}]`))
	text, err := json.Marshal(view(t, inventory, "blue"))
	require.NoError(t, err)
	assert.JSONEq(t, fmt.Sprintf(`{
		"name": "web1", "safe_name": "web1", "uri": "h1", "target_alias": ["blue"],
		"host": "h1", "port": 2022, "user": "root", "protocol": "ssh", "transport": "ssh",
		"config": {"ssh": {"user": "root", "port": 2022, "private-key": "id"}},
		"transport_config": {"user": "root", "port": 2022, "private-key": %q, "batch-mode": true, "cleanup": true,
			"connect-timeout": 10, "disconnect-timeout": 5, "load-config": true, "login-shell": "bash", "tty": false},
		"vars": {"limits": {"memory": 4}, "tier": "front"}, "facts": {"rack": {"row": 1}, "disks": ["a", "b"]},
		"features": ["own"], "plugin_hooks": {"puppet_library": {"plugin": "puppet_agent", "stop_service": true}}
	}`, inventory.source.Project.Path("id")), string(text))

	device, local := view(t, inventory, "sw"), view(t, inventory, "localhost")
	assert.Equal(t, []any{target.Remote, "https", "sw.test", 8443, "pw", "https://u@sw.test:8443"},
		[]any{device.Transport, device.Protocol, device.Host, device.Port, device.Password, device.URI})
	assert.Equal(t, []any{"local", "localhost", []string{"puppet-agent"}}, []any{local.Protocol, local.Host, local.Features})
}

func TestChangingData(t *testing.T) {
	inventory := load(t, sourceOf(t, planned))
	before := view(t, inventory, "web1")
	require.NoError(t, inventory.Apply(t.Context(), changes(t, `
- {kind: set_var, targets: [blue], key: limits, value: {cpu: 2}}
- {kind: set_var, targets: [web1], key: tier}
- {kind: add_facts, targets: [web1], facts: {rack: {unit: 9}, disks: [c]}}
- {kind: add_feature, targets: [web1], key: fancy}
- {kind: remove_feature, targets: [web1], key: own}
- {kind: remove_feature, targets: [db2], key: storage}
- {kind: set_config, targets: [web1], path: [ssh, user], value: deploy}
- {kind: set_config, targets: [db2], path: [ssh, user], value: lost}
- {kind: set_config, targets: [db2], path: [ssh], value: {tmpdir: /t}}
- {kind: add_facts, targets: [db1], facts: {disks: []}}`)...))

	facts, err := inventory.Facts(t.Context(), "db1")
	require.NoError(t, err, "neither a change nor reading facts asks for the target's other data")
	assert.Equal(t, object(t, "{rack: {row: 1}, disks: []}"), facts)

	web1, db2 := get(t, inventory, "web1"), get(t, inventory, "db2")
	assert.Equal(t, object(t, "{limits: {cpu: 2}, tier: null}"), web1.Vars)
	assert.Equal(t, object(t, "{rack: {row: 1, unit: 9}, disks: [c]}"), web1.Facts)
	assert.Equal(t, []any{[]string{"fancy"}, "deploy", 2022}, []any{web1.Features, web1.Options.User, web1.Options.Port})
	assert.Equal(t, []any{[]string{"storage"}, "dba", "/t"}, []any{db2.Features, db2.Options.User, db2.Options.Tmpdir})

	assert.Equal(t, object(t, "{limits: {memory: 4}, tier: front}"), before.Vars, "what was read earlier stays")
	assert.Equal(t, object(t, "{rack: {row: 1}, disks: [a, b]}"), before.Facts)
	assert.Equal(t, object(t, "ssh: {user: root, port: 2022, private-key: id}"), before.Config)
	assert.Equal(t, before.Facts, get(t, inventory, "web2").Facts)
}

func TestChangingGroups(t *testing.T) {
	inventory := changed(t, `
- {kind: remove_from_group, targets: [web2], group: web}
- {kind: add_to_group, targets: [web2, new, web2], group: replicas}
- {kind: remove_from_group, targets: [db2], group: db}
- {kind: remove_from_group, targets: [web1], group: web}
- {kind: remove_from_group, targets: [web1], group: db}
- {kind: add_to_group, targets: [web1], group: web}`)
	assert.Equal(t, []string{"web1"}, selected(t, inventory, "web"))
	assert.Equal(t, []string{"db1", "web2", "new"}, selected(t, inventory, "db"))
	assert.ElementsMatch(t, []string{"web1", "web2", "db1", "db2", "new"}, selected(t, inventory, "all"))

	moved := view(t, inventory, "web2")
	assert.Equal(t, object(t, "{limits: {memory: 4}, tier: back, slot: 2}"), moved.Vars)
	assert.Equal(t, []any{"h2", "dba", []string{"storage"}}, []any{moved.Host, moved.User, moved.Features})
	assert.Equal(t, "root", view(t, inventory, "db2").User)
}

func TestDefiningTargets(t *testing.T) {
	inventory := changed(t, `
- {kind: set_var, targets: [web1], key: lost, value: 1}
- {kind: define, definition: {name: web1, uri: "u:pw@h9", target_alias: [green], vars: {kept: {_plugin: data}}}}
- {kind: define, definition: {uri: h3, target_alias: [blue], features: [a], config: {ssh: {user: deploy}}}}
- {kind: define, definition: {name: sw, uri: "https://sw", config: {transport: remote}}}`)
	replaced := view(t, inventory, "green")
	assert.Equal(t, []any{"web1", "h9", 0, "pw", []string{"green"}, []string{}},
		[]any{replaced.Name, replaced.Host, replaced.Port, replaced.Password, replaced.Aliases, replaced.Features})
	assert.Equal(t, object(t, "{limits: {memory: 4}, tier: front, kept: {_plugin: data}}"), replaced.Vars)
	assert.Equal(t, []string{"h3"}, selected(t, inventory, "blu*"))
	assert.Equal(t, "deploy", get(t, inventory, "blue").Options.User)
	assert.Contains(t, selected(t, inventory, "all"), "sw")
}

func TestARefusedChangeChangesNothing(t *testing.T) {
	for change, kind := range map[string]fault.Kind{
		"{kind: add_to_group, targets: [new], group: nope}":                kindInvalid,
		"{kind: add_to_group, targets: [new, web2, db], group: replicas}":  kindInvalid,
		"{kind: add_to_group, targets: [new, 'a:b'], group: replicas}":     fault.Parse,
		"{kind: remove_from_group, targets: [web1], group: all}":           kindInvalid,
		"{kind: remove_from_group, targets: [web1, web2], group: web}":     kindInvalid,
		"{kind: set_config, targets: [web1], path: [ssh, port], value: x}": fault.Validation,
		"{kind: set_config, targets: [web1], value: {ssh: {_plugin: x}}}":  kindInvalid,
		"{kind: set_config, targets: [web1]}":                              fault.Validation,
		"{kind: define}":                                                   kindInvalid,
		"{kind: define, definition: {name: db}}":                           kindInvalid,
		"{kind: define, definition: {name: blue}}":                         kindInvalid,
		"{kind: define, definition: {name: new, target_alias: [blue]}}":    kindInvalid,
		"{kind: define, definition: {name: web1, target_alias: [web2]}}":   kindInvalid,
		"{kind: define, definition: {name: web1, uri: 'https://h'}}":       kindUnknownTransport,
		"{kind: define, definition: {name: web1, uri: 'h:x'}}":             fault.Parse,
		"{kind: from_the_future, targets: [new]}":                          fault.Validation,
	} {
		inventory := load(t, sourceOf(t, planned))
		state := func() []any {
			return []any{selected(t, inventory, "all"), selected(t, inventory, "db"), inventory.Names(), view(t, inventory, "web1")}
		}
		before := state()
		err := inventory.Apply(t.Context(), changes(t, "["+change+"]")...)
		assert.True(t, fault.Is(err, kind), "%s: %v", change, err)
		assert.Equal(t, before, state(), change)
	}
}

func TestAnotherCopyLearnsOfAdHocTargets(t *testing.T) {
	first, second := load(t, sourceOf(t, planned)), load(t, sourceOf(t, planned))
	names := selected(t, first, "web", "u:pw@new")
	learnt := first.Unrecorded(names)
	require.NoError(t, first.Apply(t.Context(), learnt...))
	assert.Empty(t, first.Unrecorded(names))

	require.NoError(t, second.Apply(t.Context(), learnt...))
	assert.Equal(t, selected(t, first, "all"), selected(t, second, "all"))
	assert.Equal(t, "pw", view(t, second, "u@new").Password)
}

func BenchmarkAChangeForEachTarget(b *testing.B) {
	const count = 10_000
	source := sourceOf(b, generated(count, "{name: host%d, vars: {n: %[1]d}}"))
	var all []target.Change
	for n := range count {
		host := []string{fmt.Sprint("host", n)}
		all = append(all, target.Change{Kind: target.AddFacts, Targets: host, Facts: data.Map{"seen": true}},
			target.Change{Kind: target.AddToGroup, Targets: host, Group: "rack0"},
			target.Change{Kind: target.RemoveFromGroup, Targets: host, Group: fmt.Sprint("rack", n/100)})
	}
	b.ReportAllocs()
	for b.Loop() {
		inventory := load(b, source)
		require.NoError(b, inventory.Apply(b.Context(), all...))
		for _, name := range selected(b, inventory, "all") {
			view(b, inventory, name)
		}
	}
}
