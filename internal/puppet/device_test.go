package puppet

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func device(connection data.Map) Node {
	return Node{Target: &target.Target{Name: "Switch1", Transport: target.Remote, Remote: connection}, Host: host("h1").Host}
}

// startAppliance runs the example's API on h1 until the test ends.
func startAppliance(t *testing.T, example string) {
	t.Helper()
	api, err := os.ReadFile(filepath.Join(example, "api.rb"))
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "ssh", "root@h1", "echo $$ >/root/api.pid; exec ruby -")
	cmd.Stdin = bytes.NewReader(api)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		labtest.Run(t, "h1", "kill $(cat /root/api.pid)")
		_ = cmd.Wait()
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
}

func TestDeviceFactsReachItsManifest(t *testing.T) {
	example := openProject(t, filepath.Join(labtest.Root(), "examples", "device"))
	startAppliance(t, example.dir)
	n := device(data.Map{"remote-transport": "appliance", "name": "Switch1", "run-on": "h1", "host": "127.0.0.1", "port": 8642, "token": "example-token"})

	facts := example.gather(t, onH1(), n)
	assert.Regexp(t, `^\{"api_version":2,"system_version":"4.1.7","productname":"Switch9000","clientcert":"Switch1","clientversion":"[\d.]+","clientnoop":false\}$`, string(facts.JSON))
	assert.Empty(t, facts.Warnings)

	manifest, err := os.ReadFile(filepath.Join(example.dir, "site.pp"))
	require.NoError(t, err)
	work := example.applyJob(t, n, string(manifest)+`
		notify { "${facts['productname']} $::productname $productname $clientcert $environment [$kernel${facts[hostname]}]": }
		file { '/root/on-the-proxy': content => 'x' }`, facts.JSON, ApplyOptions{})
	value, failure := ParseApply(onH1().run(t, work))
	require.Nil(t, failure)
	changes := Changes(value)
	require.Len(t, changes, 4)
	assert.Contains(t, changes[0].Message, "to 'A managed switch: Switch9000 4.1.7'")
	assert.Equal(t, "Appliance_setting[telemetry]", changes[1].Resource)
	assert.Equal(t, "Notify[Switch9000 Switch9000 Switch9000 Switch1 bolt_catalog []]", changes[2].Resource)
	assert.Equal(t, Change{Resource: "File[/root/on-the-proxy]", Status: Skipped}, changes[3])
	assert.NotContains(t, strings.Join(work.Argv, " ")+encode(t, value), "example-token")

	value, _ = ParseApply(onH1().run(t, work))
	assert.Len(t, Changes(value), 2, "the settings have converged")
}

func TestDeviceErrors(t *testing.T) {
	site := newProject(t, map[string]string{
		"lib/puppet/transport/schema/toy.rb": `require 'puppet/resource_api'
			Puppet::ResourceApi.register_transport(name: 'toy', desc: 'A toy.',
				connection_info: { token: { type: 'String', desc: 'A secret.', sensitive: true } })`,
		"lib/puppet/transport/toy.rb": `module Puppet::Transport; end
		class Puppet::Transport::Toy
			def initialize(_, info); raise "refused #{info[:token].unwrap}" if info[:token].unwrap == 'canary'; end
			def verify(_); raise 'the token has expired'; end
			def facts(_); { serial: "a\xff".b }; end
		end`,
	})
	for want, connection := range map[string]data.Map{
		"Device Switch1: set remote-transport": nil,
		"no module has the transport 'nope'":   {"remote-transport": "nope"},
		"token":                                {"remote-transport": "toy"},
		"Device Switch1: refused [redacted]":   {"remote-transport": "toy", "token": "canary"},
	} {
		_, failure := ParseFacts(onH1().run(t, site.factsJob(t, device(connection))))
		require.NotNil(t, failure, want)
		assert.Contains(t, failure.Msg, want)
		assert.NotRegexp(t, `\.rb:\d+:in `, failure.Msg)
	}

	facts := site.gather(t, onH1(), device(data.Map{"remote-transport": "toy", "token": "good"}))
	assert.Equal(t, "a\uFFFD", decode(t, facts.JSON)["serial"])
	assert.Contains(t, strings.Join(facts.Warnings, "\n"), `"serial"`)

	verify, err := VerifyJob(device(data.Map{"remote-transport": "toy", "token": "good"}), site.bundle(t, FactsBundle))
	require.NoError(t, err)
	_, failure := ParseFacts(onH1().run(t, verify))
	assert.ErrorContains(t, failure, "Device Switch1: the token has expired")
}
