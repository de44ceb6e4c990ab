// Package fleet_test prepares real hosts and applies manifests to them.
package fleet_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// h1 has Puppet. h2 and h3 are bare, and one test installs it on each.
func TestMain(m *testing.M) { harness.Main(m, 3, 2) }

const prepared = "targets: [{name: h1, uri: h1, features: [puppet-agent]}]\n"

func TestAKilledInstallResumesAndRunsOnce(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": "targets: [h2]\nconfig: {ssh: {user: deploy}}\nplugin_hooks: {puppet_library: {plugin: task, task: demo::install}}\n",
		"tasks/install.sh": "#!/bin/sh\nid -un >>/var/tmp/installs\necho installing\nuntil [ -e /var/tmp/go ]; do sleep 0.1; done\n" +
			"DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends puppet-agent\n",
		"lib/facter/role.rb": "Facter.add(:role) { setcode { 'web' } }",
	})
	starter := project.Start("starter", "apply-prep", "--targets", "h2", "--run-as", "root", "--run-id", "prep", "--stream")
	starter.AwaitOutput("installing")
	starter.Kill()
	labtest.Run(t, "h2", "touch /var/tmp/go")
	assert.Contains(t, project.Starter("run", "list").Stdout, "starter run attach prep")

	item := project.Run("run", "attach", "prep").Expect("completed").Item("h2")
	assert.Equal(t, []string{"install", "facts"}, item.CompletedSteps)
	assert.Subset(t, item.Value, map[string]any{"role": "web", "id": "root", "clientcert": "h2.lab.test", "clientnoop": false})
	assert.Equal(t, "root", labtest.Run(t, "h2", "cat /var/tmp/installs"))
	assert.Equal(t, "web", project.Run("facts", "show", "-t", "h2").Item("h2").Value["role"])
}

func TestFactsAreGatheredStoredAndMerged(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": `targets:
  - {name: h1, uri: h1, features: [puppet-agent], facts: {kernel: Declared, os: {rack: 7}}}
  - {name: down, uri: "h1:2222", features: [puppet-agent]}`,
		"modules/a/lib/facter/a.rb": "Facter.add(:noisy) { setcode { puts 'hello'; 'kept' } }\nFacter.add(:_error) { setcode { 'a fact' } }",
		"modules/b/facts.d/b.txt":   "external=42\n",
	})
	run := project.Run("apply-prep", "-t", "all", "--retries", "0").Expect("failed")
	assert.Equal(t, 1, run.Exit)
	assert.Equal(t, fault.RunFailure, run.Error.Kind)
	assert.Subset(t, run.Error.Details, map[string]any{"action": "run_task", "object": "apply_helpers::custom_facts"})
	assert.Len(t, run.Error.Details["result_set"], 2)
	assert.Equal(t, map[string]string{"h1": "success", "down": "failure"}, run.Statuses())
	assert.Equal(t, fault.CodeConnect, run.Item("down").Problem().Code)

	some := project.Run("apply-prep", "-t", "h1", "--required-modules", "b").Expect("completed").Item("h1").Value
	assert.Equal(t, "42", some["external"])
	assert.NotContains(t, some, "noisy")

	stored := project.Run("facts", "show", "-t", "h1", "kernel", "os.rack", "os.family", "noisy", "_error").Item("h1").Value
	assert.Equal(t, map[string]any{"kernel": "Linux", "os.rack": 7.0, "os.family": "Debian", "noisy": "kept", "_error": "a fact"}, stored)
	assert.Contains(t, project.Run("apply-prep", "-t", "h1", "--required-modules", "nope").Expect("failed").Error.Msg, "nope")
}

func TestAFailedHookStopsTheRunAndARetryResumesIt(t *testing.T) {
	t.Parallel()
	record := "/var/tmp/" + rand.Text()
	inventory := func(brokenHook string) string {
		return fmt.Sprintf(`targets:
  - {name: good, uri: h1, plugin_hooks: {puppet_library: {plugin: task, task: demo::hook, parameters: {note: good}}}}
  - {name: bad, uri: h1, plugin_hooks: {puppet_library: %s}}`, brokenHook)
	}
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": inventory("{plugin: nope}"),
		"tasks/hook.sh":  "#!/bin/sh\necho $PT_note >>" + record + "\n",
	})
	run := project.Run("apply-prep", "-t", "all").Expect("failed")
	assert.Equal(t, "apply_prep", run.Error.Details["action"])
	assert.Len(t, run.Error.Details["result_set"], 1)
	assert.Equal(t, map[string]string{"good": "skipped", "bad": "failure"}, run.Statuses())
	assert.Equal(t, fault.UnknownPlugin, run.Item("bad").Problem().Kind)
	assert.Equal(t, []string{"install"}, run.Item("good").CompletedSteps)

	project.Write("inventory.yaml", inventory("{plugin: task, task: demo::hook, parameters: {note: mended}}"))
	project.Run("run", "retry", run.ID).Expect("completed")
	assert.Equal(t, "good\nmended", labtest.Run(t, "h1", "cat "+record))
}

func TestCaughtErrorsLeaveTheSurvivors(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": `targets:
  - localhost
  - winrm://windows
  - {name: refusing, uri: h1, plugin_hooks: {puppet_library: {plugin: task, task: demo::refuse}}}
  - {name: hung, uri: h1, features: [puppet-agent]}`,
		"tasks/refuse.sh":    "#!/bin/sh\necho 'no package' >&2\nexit 3\n",
		"lib/facter/hang.rb": "Facter.add(:hang) { setcode { sleep if Facter.value(:networking)['hostname'] == 'h1'; 'no' } }",
	})
	run := project.Run("apply-prep", "-t", "localhost,winrm://windows,refusing", "--catch-errors").Expect("partial")
	assert.Equal(t, 2, run.Exit)
	assert.Equal(t, "no", run.Item("localhost").Value["hang"])
	assert.Equal(t, fault.Unsupported, run.Item("winrm://windows").Problem().Kind)
	assert.Contains(t, run.Item("refusing").Problem().Msg, "no package")

	assert.Equal(t, fault.Timeout, project.Run("apply-prep", "-t", "hung", "--timeout", "3s").Item("hung").Problem().Kind)
}

func TestApply(t *testing.T) {
	t.Parallel()
	dir := "/var/tmp/" + rand.Text()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": `targets:
  - {name: h1, uri: h1, vars: {colour: green}, plugin_hooks: {puppet_library: {plugin: task, task: demo::hook}}}
  - {name: down, uri: "h1:2222"}`,
		"tasks/hook.sh":   "#!/bin/sh\nmkdir " + dir + ".installed\n",
		"hiera.yaml":      "version: 5\nhierarchy: [{name: kernel, path: '%{facts.kernel}.yaml'}]\n",
		"data/Linux.yaml": "greeting: hello\n",
		"files/motd":      "served\n",
		"templates/a.epp": "<%= lookup('greeting') %> <%= $::colour %> <%= $trusted['certname'] %>\n",
		"site.pp":         fmt.Sprintf("\uFEFFfile { '%s.a': content => epp('demo/a.epp') }\r\nfile { '%[1]s.b': source => 'puppet:///modules/demo/motd' }\r\n", dir),
		"unparsable.pp":   "\nfile { '/x' ensure => }\n",
		"uncompilable.pp": "\ninclude absent\n",
	})
	labtest.Run(t, "h1", "echo old >"+dir+".a")
	preview := project.Starter("apply", "site.pp", "-t", "h1", "--noop")
	assert.Contains(t, preview.Stdout, "+hello green h1")
	assert.Equal(t, dir+".a", labtest.Run(t, "h1", "ls -d "+dir+".*"), "noop changes and installs nothing")

	run := project.Run("apply", "site.pp", "-t", "all", "--retries", "0").Expect("failed")
	assert.Equal(t, map[string]string{"h1": "success", "down": "failure"}, run.Statuses())
	assert.Equal(t, []string{"install", "facts", "compile", "apply"}, run.Item("h1").CompletedSteps)
	assert.Equal(t, "hello green h1\nserved", labtest.Run(t, "h1", "cat "+dir+".a "+dir+".b"))

	unparsed := project.Run("apply", "unparsable.pp", "-t", "h1").Expect("failed")
	assert.Regexp(t, `unparsable.pp.*2`, unparsed.Error.Msg)
	assert.Empty(t, unparsed.Items, "no host is touched")

	project.Write("inventory.yaml", prepared)
	uncompiled := project.Run("apply", "uncompilable.pp", "-t", "h1").Expect("failed")
	assert.Regexp(t, `uncompilable.pp.*2`, uncompiled.Item("h1").Problem().Msg)
	project.Write("uncompilable.pp", "exec { '/bin/false': }\n")
	assert.EqualValues(t, "bolt/resource-failure", project.Run("run", "retry", uncompiled.ID).Item("h1").Problem().Kind)
}

func TestApplyShowsOutputButNoSecrets(t *testing.T) {
	t.Parallel()
	file := "/var/tmp/" + rand.Text()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml":                           `targets: [{name: h1, uri: h1, features: [puppet-agent], vars: {token: {_plugin: vault}}}]`,
		"modules/vault/bolt_plugin.json":           "{}",
		"modules/vault/tasks/resolve_reference.sh": "#!/bin/sh\necho '{\"value\": \"canary\"}'\n",
		"site.pp": fmt.Sprintf(`file { '%s': content => "token=$token\n" }
			notify { poke: noop => false } ~> exec { reload: command => "echo refused $token; exit 1", provider => shell, refreshonly => true, noop => false }`, file),
	})
	labtest.Run(t, "h1", "touch "+file)
	preview := project.Starter("apply", "site.pp", "-t", "h1", "--noop", "--run-id", "preview")
	logs := project.Starter("run", "logs", "preview").Stdout
	assert.Contains(t, preview.Stdout, "+token=[redacted]")
	assert.Contains(t, preview.Stdout, "    refused [redacted]")
	assert.Contains(t, logs, "Exec[reload]: refused [redacted]")
	assert.NotContains(t, preview.Stdout+preview.Stderr+logs, "canary")

	plain := project.Starter("apply", "site.pp", "-t", "h1", "--noop", "--no-diff")
	assert.Contains(t, plain.Stdout, "noop File[")
	assert.NotContains(t, plain.Stdout, "token=")
}

func TestADevicesFactsReachItsManifest(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": `targets:
  - {name: h3, uri: h3, plugin_hooks: {puppet_library: {plugin: package}}}
  - {name: switch, config: {transport: remote, remote: {remote-transport: toy, run-on: h3, model: T1}}}
  - {name: nameless, config: {transport: remote, remote: {run-on: h3}}}
  - {name: stranded, config: {transport: remote, remote: {remote-transport: toy, run-on: "h1:2222"}}}`,
		"lib/puppet/transport/schema/toy.rb": "require 'puppet/resource_api'\n" +
			"Puppet::ResourceApi.register_transport(name: 'toy', desc: 'Toy.', connection_info: { model: { type: 'String', desc: 'Model.' } })",
		"lib/puppet/transport/toy.rb": `module Puppet::Transport
  class Toy
    def initialize(_context, info); @model = info[:model]; end
    def facts(_context); { 'productname' => @model }; end
  end
end`,
	})
	run := project.Run("apply", "-t", "switch,nameless,stranded", "--catch-errors", "--retries", "0",
		"-e", `notify { "${facts['productname']} ${::productname} ${productname} ${clientcert} [${facts['kernel']}]": }`).Expect("partial")
	assert.Len(t, run.Items, 3, "the proxy was prepared, but is no item")
	assert.Contains(t, fmt.Sprint(run.Item("switch").Value["report"]), "T1 T1 T1 switch []")
	assert.Contains(t, run.Item("nameless").Problem().Msg, "remote-transport")
	assert.Contains(t, run.Item("stranded").Problem().Msg, "Its proxy, h1:2222, could not be prepared")
	assert.Equal(t, "T1", project.Run("facts", "show", "-t", "switch").Item("switch").Value["productname"])
}

func TestTheDeviceExampleRuns(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(project.Dir, "bolt-project.yaml")))
	project.Copy(filepath.Join(labtest.Root(), "examples", "device"))
	outcome := project.Start(filepath.Join(project.Dir, "run")).Wait()
	require.Zero(t, outcome.Exit, outcome.Stdout+outcome.Stderr)
	assert.Contains(t, outcome.Stdout, "changed ")
}

func TestDoctorAsksTheDevice(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": `{config: {transport: remote, remote: {remote-transport: toy, run-on: h1}}, targets: [
  {name: h1, uri: h1, config: {transport: ssh}},
  {name: right, config: {remote: {token: open-sesame}}}, {name: wrong, config: {remote: {token: canary}}}]}`,
		"lib/puppet/transport/schema/toy.rb": `require 'puppet/resource_api'
			Puppet::ResourceApi.register_transport(name: 'toy', desc: 'A toy.',
				connection_info: { token: { type: 'String', desc: 'A secret.', sensitive: true } })`,
		"lib/puppet/transport/toy.rb": `module Puppet::Transport; end
			class Puppet::Transport::Toy
				def initialize(_, info); @token = info[:token].unwrap; end
				def facts(_); @token == 'open-sesame' ? {} : raise("401 for #{@token}"); end
			end`,
	})
	outcome := project.Starter("doctor", "-t", "right,wrong")
	assert.Equal(t, 1, outcome.Exit)
	assert.Regexp(t, `right.*It answered through the toy transport`, outcome.Stdout)
	assert.Regexp(t, `wrong.*401 for \[redacted\]`, outcome.Stdout)
}

func TestDoctorNamesEachRemedy(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{"inventory.yaml": `targets:
  - {name: fine, uri: deploy@h1, config: {ssh: {run-as: root}}}
  - {name: stranger, uri: nobody-here@h1}`})
	var report struct {
		OK       bool
		Findings []struct{ Check, Target, Status, Remedy string }
	}
	outcome := project.Starter("doctor", "-t", "all", "--format", "json")
	outcome.Decode(&report)
	assert.Equal(t, 1, outcome.Exit)
	statuses := map[string]string{}
	for _, finding := range report.Findings {
		statuses[finding.Target+" "+finding.Check] = finding.Status
		assert.Equal(t, finding.Status != "ok", finding.Remedy != "", finding)
	}
	assert.Equal(t, map[string]string{
		" project": "ok", " inventory": "ok", " store": "ok", " temporal": "ok", " workers": "warning", " puppet": "ok", " terraform": "ok",
		"fine login": "ok", "fine sudo": "ok", "fine agent": "ok", "stranger login": "failure",
	}, statuses)
}
