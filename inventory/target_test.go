package inventory

import (
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
)

func detail(t *testing.T, inventory *Inventory, name string) string {
	t.Helper()
	described, err := inventory.Detail(t.Context(), name)
	require.NoError(t, err)
	text, err := data.Encode(described)
	require.NoError(t, err)
	return string(text)
}

func TestChildBeatsParent(t *testing.T) {
	assert.JSONEq(t, `{
		"name": "app1", "uri": "app1.example.net", "alias": ["leader", "a1"], "groups": ["canary", "app", "all"],
		"config": {"transport": "ssh", "ssh": {
			"user": "canary", "port": 2201, "tmpdir": "/var/tmp", "interpreters": {".rb": ["/canary/ruby", "-w"], ".py": "/all/python"},
			"batch-mode": true, "cleanup": true, "connect-timeout": 10, "disconnect-timeout": 5,
			"load-config": true, "login-shell": "bash", "tty": false}},
		"facts": {"site": {"country": "nl", "city": "app"}, "disks": ["vda"]},
		"vars": {"limits": {"memory": 2}, "owner": "all"},
		"features": ["bash", "java"],
		"plugin_hooks": {"puppet_library": {"plugin": "package"}}}`, detail(t, fleet(t), "leader"))
}

func TestEarlierSiblingBeatsADeeperLaterOne(t *testing.T) {
	inventory := fleet(t)
	app3 := get(t, inventory, "app3")
	assert.Equal(t, "app", app3.Options.User)
	assert.Equal(t, 2202, app3.Options.Port)
	assert.Equal(t, "root", app3.Options.RunAs)
	assert.Equal(t, []string{"bash", "zfs", "java"}, app3.Features)
	assert.Contains(t, detail(t, inventory, "app3"), `"groups":["app","backup","storage","all"]`)
}

func TestEntriesBeatAllGroups(t *testing.T) {
	app20 := get(t, fleet(t), "app20")
	assert.Equal(t, "entry", app20.Options.User)
	assert.Equal(t, "entry", app20.Vars["owner"])
	assert.Equal(t, "app20.backup.net", app20.URI, "the later entry gives the uri")
}

func TestSubtreesFoldBeforeTheirParent(t *testing.T) {
	inventory := load(t, sourceOf(t, `
facts: {os: {name: all}}
groups:
  - {name: early, targets: [a], facts: {os: {release: early}}}
  - {name: late, targets: [a], facts: {os: text}}`))
	assert.Equal(t, object(t, "os: {name: all, release: early}"), get(t, inventory, "a").Facts)
}

func TestLayersBelowTheInventory(t *testing.T) {
	source := sourceOf(t, `targets: [plain, {uri: own, config: {ssh: {user: inventory}}}, "ssh://uri@own"]`)
	source.Project.InventoryConfig = object(t, "{transport: winrm, ssh: {user: defaults, tmpdir: /defaults}}")
	source.Project.PluginHooks = object(t, "puppet_library: {plugin: {_plugin: env_var, var: RIVET_UNSET, default: package}}")
	source.Overrides = object(t, "{transport: ssh, ssh: {user: flag}}")
	inventory := load(t, source)
	for name, user := range map[string]string{"plain": "flag", "own": "inventory", "ssh://uri@own": "uri"} {
		got := get(t, inventory, name)
		assert.Equal(t, user, got.Options.User)
		assert.Equal(t, "/defaults", got.Options.Tmpdir)
		assert.Equal(t, map[string]data.Map{"puppet_library": {"plugin": "package"}}, got.PluginHooks)
	}
	assert.Contains(t, detail(t, inventory, "ssh://uri@own"), `"user":"flag"`, "config is shown without the uri's parts")
}

func TestEverySSHOptionArrives(t *testing.T) {
	t.Setenv("HOME", "/home/ada")
	source := sourceOf(t, `
config:
  ssh: &shared
    {host: h, port: 2, user: u, password: p, private-key: ~/key, host-key-check: no, host-keys: ssh-ed25519 AAAA,
     accept-new-host-key: yes, connect-timeout: 3, load-config: off, proxyjump: j, tty: on, login-shell: zsh,
     encryption-algorithms: [e], host-key-algorithms: [k], kex-algorithms: [x], mac-algorithms: [m],
     native-ssh: true, ssh-command: [ssh, -v], batch-mode: false, run-as: r, run-as-command: [doas, -u],
     sudo-executable: s, tmpdir: /t, script-dir: d, cleanup: false, interpreters: {py: /my python}}
targets:
  - name: all-set
  - {name: relative, config: {ssh: {<<: *shared, private-key: keys/id, sudo-password: other}}}
  - {name: inline, config: {ssh: {native-ssh: no, private-key: {key-data: KEY}}}}`)
	source.Warn = nil
	inventory := load(t, source)
	no := false
	assert.Equal(t, target.Options{
		Host: "h", Port: 2, User: "u", Password: "p", PrivateKey: "/home/ada/key", HostKeyCheck: &no, HostKeys: []string{"ssh-ed25519 AAAA"},
		AcceptNewHostKey: true, ConnectTimeout: 3, LoadConfig: &no, ProxyJump: "j", TTY: true, LoginShell: "zsh",
		EncryptionAlgorithms: []string{"e"}, HostKeyAlgorithms: []string{"k"}, KexAlgorithms: []string{"x"}, MACAlgorithms: []string{"m"},
		NativeSSH: true, SSHCommand: []string{"ssh", "-v"}, BatchMode: &no, RunAs: "r", RunAsCommand: []string{"doas", "-u"},
		SudoExecutable: "s", SudoPassword: "p", Tmpdir: "/t", ScriptDir: "d", Cleanup: &no, Interpreters: map[string][]string{".py": {"/my python"}},
	}, get(t, inventory, "all-set").Options)

	relative, inline := get(t, inventory, "relative").Options, get(t, inventory, "inline").Options
	assert.Equal(t, []string{source.Project.Dir + "/keys/id", "other"}, []string{relative.PrivateKey, relative.SudoPassword})
	assert.Equal(t, []string{"", "KEY"}, []string{inline.PrivateKey, inline.KeyData})
}

func TestTransports(t *testing.T) {
	inventory := load(t, sourceOf(t, `
config: {transport: ssh}
targets:
  - localhost
  - winrm://w
  - docker://d
  - {name: unbundled, uri: "local://", config: {local: {bundled-ruby: false}}}
  - {name: nameonly}
  - {uri: "https://api", config: {transport: remote}}
  - remote://box`))
	for name, want := range map[string]target.Transport{
		"localhost": target.Local, "winrm://w": "winrm", "docker://d": "docker", "unbundled": target.Local,
		"nameonly": target.SSH, "https://api": target.Remote, "remote://box": target.Remote, "localhost:22": target.SSH,
	} {
		got := get(t, inventory, name)
		assert.Equal(t, want, got.Transport, name)
		assert.Equal(t, name == "localhost", got.HasFeature(target.AgentFeature), name)
		assert.Equal(t, data.Map{"plugin": "puppet_agent", "stop_service": true}, got.PluginHooks["puppet_library"])
	}
	assert.Empty(t, get(t, inventory, "nameonly").Options.Host)
	assert.Contains(t, detail(t, inventory, "nameonly"), `"uri":null,"alias":[]`)
	assert.Equal(t, "localhost", get(t, inventory, "remote://box").Options.RunOn)
}

func TestDeviceConnectionInfo(t *testing.T) {
	device := get(t, load(t, sourceOf(t, `
targets:
  - name: switch
    uri: https://admin:p%40ss@sw.example.net:8443/api
    config: {transport: remote, remote: {run-on: proxy, user: loses, token: t, unset: ~, tls: {verify: no}}}`)), "switch")
	assert.Equal(t, "proxy", device.Options.RunOn)
	assert.Equal(t, object(t, `{name: switch, uri: "https://admin@sw.example.net:8443/api", protocol: https, user: admin,
  password: p@ss, host: sw.example.net, port: 8443, run-on: proxy, token: t, tls: {verify: no}}`), device.Remote)
}

func TestSecretsReachOnlyTheOptions(t *testing.T) {
	inventory := load(t, sourceOf(t, `
config:
  ssh: {password: hunter2, sudo-password: hunter2, private-key: {key-data: hunter2}, proxyjump: "j:hunter2@one,j:hunter2@two"}
targets:
  - ssh://u%40x:hunter2%3A@listed:22
  - {name: "u:hunter2@named", uri: "u:hunter2@named"}
  - u@typed`))
	names := selected(t, inventory, "all", "u:hunter2-typed@typed", "u:hunter2*@adhoc")
	require.Equal(t, []string{"u@named", "ssh://u%40x@listed:22", "u@typed", "u@adhoc"}, names)
	for index, password := range []string{"hunter2", "hunter2:", "hunter2-typed", "hunter2*"} {
		got := get(t, inventory, names[index])
		assert.Equal(t, password, got.Options.Password)
		assert.Equal(t, names[index], got.URI)
		assert.NotContains(t, detail(t, inventory, names[index]), "hunter2")
	}
	assert.Contains(t, detail(t, inventory, "u@typed"), `"proxyjump":"j@one,j@two"`)
}

// Whatever the groups say, folding the layers later gives what folding them at once does.
func TestLayeredFoldsAsTargetDoes(t *testing.T) {
	values := []string{"{}", "{a: 1}", "{a: {b: 1}}", "{a: {c: 2}, d: [3]}", "{a: null}", "{a: {b: {e: 4}}}"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		text := regexp.MustCompile("DATA").ReplaceAllStringFunc(`{DATA, groups: [
  {name: a, DATA, groups: [{name: a1, DATA, targets: [{name: h, DATA}]}, {name: a2, DATA, targets: [h]}]},
  {name: b, DATA, targets: [h]}, {name: c, groups: [{name: c1, DATA, targets: [{name: h, DATA}]}]}]}`, func(string) string {
			return "vars: " + values[random.IntN(len(values))] + ", facts: " + values[random.IntN(len(values))]
		})
		inventory, err := Load(t.Context(), Source{Project: &project.Project{}, Text: text})
		require.NoError(t, err)
		layered, err := inventory.Layered(t.Context(), "h")
		require.NoError(t, err)
		want, _ := data.Encode(get(t, inventory, "h"))
		got, _ := data.Encode(layered.Whole())
		require.Equal(t, string(want), string(got), text)
	}
}
