package plugin

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/puppetdb"
	"github.com/rivet/rivet/internal/testing/pdbtest"
)

func TestPuppetDBMapsNodesToTargets(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	server := pdbtest.Start(t, func(asked pdbtest.Request) (int, string) {
		if !strings.HasSuffix(asked.URI, "fact-contents") {
			return 200, `[{"certname": "a"}, {"certname": "b"}]`
		}
		return 200, `[{"certname": "a", "path": ["net", "ip"], "value": "192.0.2.1"}, {"certname": "a", "path": ["disks", 0], "value": 2},
			{"certname": "b", "path": ["disks", 0], "value": {"_plugin": "env_var", "var": "HOME"}}]`
	})
	p := newProject(t, nil)
	p.PuppetDB.Settings = data.Map{"server_urls": server.URL}

	p.gives(`{_plugin: puppetdb, query: q}`, `[{uri: a}, {uri: b}]`)
	p.gives(`{_plugin: puppetdb, query: [from, nodes], target_mapping: {name: certname}}`, `[{name: a}, {name: b}]`)
	require.Len(t, server.Requests(), 2, "no fact was wanted")
	p.gives(`{_plugin: puppetdb, query: q, target_mapping: {uri: facts.net.ip, vars: {both: [certname, facts.disks.0]}}}`,
		`[{uri: 192.0.2.1, vars: {both: [a, 2]}}, {uri: b, vars: {both: [b, null]}}]`)
	assert.Contains(t, server.Requests()[3].Body, `["=","path",["disks",0]]`)
	assert.Equal(t, []string{
		"PuppetDB has no single value at facts.disks.0 for 1 node, such as b.", "PuppetDB has no single value at facts.net.ip for 1 node, such as b.",
	}, p.warnings)

	p.fails(`{_plugin: puppetdb}`, fault.Validation, `needs "query"`)
	p.fails(`{_plugin: puppetdb, query: q, uri: facts.ip}`, fault.Validation, "belongs under target_mapping")
	p.fails(`{_plugin: puppetdb, query: q, mapping: {}}`, fault.Validation, `not "mapping"`)
	p.fails(`{_plugin: puppetdb, query: q, target_mapping: {uri: ip}}`, kindFactLookup, `"ip" is neither`)
	p.fails(`{_plugin: puppetdb, query: q, target_mapping: {vars: {n: 1}}}`, kindFactLookup, `"1" is neither`)
	assert.Len(t, server.Requests(), 4)
}

func TestPuppetDBInstancesAreResolvedOnNeed(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	serving := func(node string) string {
		return pdbtest.Start(t, pdbtest.Always(200, `[{"certname": "`+node+`"}]`)).URL
	}
	t.Setenv("EAST", serving("east1"))
	p := newProject(t, nil)
	p.CacheTTL = 60
	p.PuppetDB.Settings = data.Map{"server_urls": serving("main1")}
	p.PuppetDB.Instances = parse(t, `{east: {server_urls: [{_plugin: env_var, var: EAST}]}, locked: {token: {_plugin: prompt, message: m}},
		loop: {server_urls: {_plugin: puppetdb, query: q}}}`).(data.Map)

	p.gives(`{_plugin: puppetdb, query: q}`, `[{uri: main1}]`)
	p.gives(`{_plugin: puppetdb, query: q, instance: east}`, `[{uri: east1}]`)
	p.fails(`{_plugin: puppetdb, query: q, instance: eest}`, puppetdb.KindError, `Did you mean "east"?`)
	p.fails(`{_plugin: puppetdb, query: q, instance: loop}`, fault.Plugin, "depend on the puppetdb plugin itself")
	p.PuppetDB.Default = "east"
	p.gives(`{_plugin: puppetdb, query: q}`, `[{uri: east1}]`)

	t.Setenv("ALL", fmt.Sprintf(`{"east": {"server_urls": %q}}`, serving("east2")))
	p.PuppetDB.Instances = parse(t, `{_plugin: env_var, var: ALL, json: true}`).(data.Map)
	p.gives(`{_plugin: puppetdb, query: q}`, `[{uri: east2}]`)
	p.configure(`{puppetdb: {server_urls: x}}`)
	p.fails(`{_plugin: puppetdb, query: q}`, fault.Plugin, "do not belong under plugins")
}
