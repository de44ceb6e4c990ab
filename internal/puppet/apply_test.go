package puppet

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestApplyConverges(t *testing.T) {
	site := newProject(t, map[string]string{
		"files/bytes":                  "\xff\n",
		"files/motd":                   "from the project\n",
		"modules/m/files/tree/a/b":     "from a module\n",
		"modules/m/lib/facter/mine.rb": "Facter.add(:mine) { setcode { 'custom' } }",
		"modules/m/lib/puppet/functions/m/here.rb": `Puppet::Functions.create_function(:'m::here') do
			def here(host); "#{host} #{Facter.value(:mine)}\n"; end
		end`,
		"modules/m/lib/puppet/type/marker.rb": "Puppet::Type.newtype(:marker) { ensurable; newparam(:name) }",
		"modules/m/lib/puppet/provider/marker/plain.rb": `Puppet::Type.type(:marker).provide(:plain) do
			confine mine: 'custom'
			def exists?; puts 'noise'; File.exist?(resource[:name]); end
			def create; File.write(resource[:name], "marker\n"); end
		end`,
	}, debianModules)
	work := site.applyJob(t, host("h1"), `
		file {
			'/root/a':          ensure => directory;
			'/root/a/1':        source => 'puppet:///modules/site/motd';
			'/root/a/2':        content => Deferred('m::here', [Deferred('inline_epp', ['<%= $facts[hostname] %>'])]);
			'/root/a/3':        content => Sensitive("canary-secret\n");
			'/root/a/4':        content => file('site/bytes');
			'/root/a/tree':     source => 'puppet:///modules/m/tree', recurse => true;
		}
		-> marker { '/root/a/5': ensure => present }
		-> file_line { more: path => '/root/a/5', line => 'stdlib' }
		package { 'openssh-server': ensure => installed }`, []byte("{}"), ApplyOptions{})

	value, failure := ParseApply(onH1().run(t, work))
	require.Nil(t, failure)
	assert.Equal(t, "changed: 10, failed: 0, unchanged: 1 skipped: 0, noop: 0", value["_output"])
	assert.Equal(t, "from the project\nh1 custom\ncanary-secret\n?\nmarker\nstdlib\nfrom a module",
		strings.TrimSpace(labtest.Run(t, "h1", `cd /root/a; cat 1 2 3 4 5 tree/a/b | tr '\377' '?'`)))
	assert.NotContains(t, encode(t, value)+strings.Join(work.Argv, " "), "canary-secret")
	assert.Equal(t, "/root/a/3", strings.TrimSpace(labtest.Run(t, "h1", "grep -rl canary-secret /root /tmp /var/cache/puppet /var/lib/puppet || true")))

	value, failure = ParseApply(onH1().run(t, work))
	require.Nil(t, failure)
	assert.Equal(t, "unchanged", value["report"].(data.Map)["status"])
	assert.Empty(t, Changes(value))
}

func TestNoopShowsDiffsButNoSecrets(t *testing.T) {
	labtest.Run(t, "h1", "echo old >/root/plain; echo canary-old >/root/secret")
	site, code := newProject(t, nil), `
		class c { file { '/root/plain': content => "new\n" } }
		include c
		file { '/root/secret': content => Sensitive("canary-new\n") }`

	value, failure := site.apply(t, code, ApplyOptions{Noop: true})
	require.Nil(t, failure)
	assert.Equal(t, "changed: 0, failed: 0, unchanged: 2 skipped: 0, noop: 2", value["_output"])
	changes := Changes(value)
	require.Len(t, changes, 2)
	assert.Equal(t, []string{"File[/root/plain]", Noop}, []string{changes[0].Resource, changes[0].Status})
	assert.Contains(t, changes[0].Diff, "-old\n+new")
	assert.Empty(t, changes[1].Diff)
	assert.NotContains(t, encode(t, value), "canary")
	assert.Equal(t, "old", strings.TrimSpace(labtest.Run(t, "h1", "cat /root/plain")))

	value, _ = site.apply(t, code, ApplyOptions{Noop: true, Settings: data.Map{"show_diff": false, "log_level": "info", "evaltrace": true}})
	assert.Empty(t, Changes(value)[0].Diff)
	assert.Contains(t, encode(t, value), "Starting to evaluate the resource")

	value, _ = site.apply(t, code, ApplyOptions{Noop: true, NoDiff: true, Settings: data.Map{"show_diff": true}})
	assert.NotContains(t, encode(t, value), "+new")
	assert.Len(t, Changes(value), 2)
}

func TestFailedResources(t *testing.T) {
	value, failure := newProject(t, nil).apply(t, `exec { '/bin/false': } -> notify { skipped: } notify { independent: }`, ApplyOptions{})
	require.NotNil(t, failure)
	assert.Equal(t, KindResourceFailure, failure.Kind)
	assert.Regexp(t, `^Resources failed to apply for h1\n  Exec\[/bin/false\]: .*returned 1`, failure.Msg)
	assert.Equal(t, failure.Msg, value["_error"].(data.Map)["msg"])
	assert.Equal(t, "changed: 1, failed: 1, unchanged: 0 skipped: 1, noop: 0", value["_output"])
	var statuses []string
	for _, change := range Changes(value) {
		statuses = append(statuses, change.Status)
	}
	assert.Equal(t, []string{Failed, Skipped, Changed}, statuses)
}

func TestWhatAnExecLogsGoesWithItsChange(t *testing.T) {
	value, _ := newProject(t, nil).apply(t, `Exec { provider => shell }
		exec { quiet: command => 'echo unseen' } -> exec { loud: command => 'echo seen', logoutput => true }
		-> exec { broken: command => 'echo one; echo two >&2; exit 3' }
		exec { refreshed: command => 'echo why; exit 1', refreshonly => true, subscribe => Exec[loud] }
		exec { twice: command => 'echo >>/root/twice; wc -l </root/twice', logoutput => true, subscribe => Exec[loud] }
		exec { secret: command => Sensitive('echo canary; exit 1'), require => Exec[loud] }`, ApplyOptions{})
	printed := map[string][]string{}
	for _, change := range Changes(value) {
		printed[change.Resource] = append(printed[change.Resource], change.Output)
	}
	assert.Equal(t, map[string][]string{
		"Exec[quiet]": {""}, "Exec[loud]": {"seen"}, "Exec[broken]": {"one\ntwo"}, "Exec[secret]": {"[output redacted]"},
		"Exec[refreshed]": {"why"}, "Exec[twice]": {"1", "2"},
	}, printed)
}

func TestFailuresWithoutEventsAreListed(t *testing.T) {
	site := newProject(t, map[string]string{
		"modules/m/lib/puppet/type/gadget.rb":           "Puppet::Type.newtype(:gadget) { ensurable; newparam(:name) }",
		"modules/m/lib/puppet/provider/gadget/never.rb": "Puppet::Type.type(:gadget).provide(:never) { confine exists: '/absent' }",
	})
	_, failure := site.apply(t, `exec { '/bin/false': }
		gadget { any: ensure => present; chosen: ensure => present, provider => never }
		notify { poke: } ~> exec { restart: command => '/bin/false', refreshonly => true }`, ApplyOptions{})
	require.NotNil(t, failure)
	assert.Contains(t, failure.Msg, "Gadget[any]: Could not find a suitable provider for gadget")
	assert.Contains(t, failure.Msg, "Gadget[chosen]: Provider never is not functional on this host")
	assert.Contains(t, failure.Msg, "Exec[restart]: Failed to call refresh")
	assert.Equal(t, 4, strings.Count(failure.Msg, "\n"), failure.Msg)
}

func TestCatalogsThatCannotBeApplied(t *testing.T) {
	for code, want := range map[string]string{
		`notify { a: } -> notify { b: } -> Notify[a]`:                          "dependency cycle",
		"\nfile { 'relative': }":                                               "must be fully qualified, not 'relative' (file: site.pp, line: 2)",
		`notify { a: } ~> exec { '/bin/false': refreshonly => true }`:          "Exec[/bin/false]: Failed to call refresh",
		`file { '/root/x': source => 'puppet:///modules/site/../hiera.yaml' }`: "File[/root/x]",
	} {
		_, failure := newProject(t, map[string]string{"hiera.yaml": "version: 5"}).apply(t, code, ApplyOptions{})
		require.NotNil(t, failure, code)
		assert.Contains(t, failure.Msg, want)
		assert.NotContains(t, failure.Msg, ".rb:")
	}
}

func TestAppliesTakeTurns(t *testing.T) {
	// The holder stays until the kernel lists a waiter for the lock. An overlap would fail the mkdir.
	work := newProject(t, nil).applyJob(t, host("h1"), `exec { turn: provider => shell, timeout => 60, command => '
		mkdir /root/turn || exit
		until [ -e /root/had-turn ] || grep -q -- "-> FLOCK" /proc/locks; do sleep 0.1; done
		touch /root/had-turn; rmdir /root/turn' }`, []byte("{}"), ApplyOptions{RunID: "run-7"})
	// A new cache makes the two race to unpack the bundle as well.
	r := runner{login: "root@h1", cache: "/root/turns"}
	var both sync.WaitGroup
	var outcomes [2]job.Outcome
	for i := range outcomes {
		both.Go(func() { outcomes[i] = r.run(t, work) })
	}
	both.Wait()

	var reports string
	for _, outcome := range outcomes {
		value, failure := ParseApply(outcome)
		require.Nil(t, failure)
		reports += encode(t, value)
	}
	assert.Equal(t, 1, strings.Count(reports, "Waited for the apply of run run-7"))
}

func TestNoReportIsAFailure(t *testing.T) {
	for _, c := range []struct {
		outcome job.Outcome
		kind    fault.Kind
	}{
		{job.Outcome{Stdout: []byte("garbage")}, KindInvalidReport},
		{job.Outcome{Stdout: []byte(answerMark + `{"report":{"status":"changed"}}`)}, KindInvalidReport},
		{job.Outcome{ExitCode: 126}, KindApply},
		{job.Outcome{ExitCode: 137}, fault.Task},
	} {
		value, failure := ParseApply(c.outcome)
		require.NotNil(t, failure)
		assert.Equal(t, c.kind, failure.Kind)
		assert.Equal(t, string(c.kind), value["_error"].(data.Map)["kind"])
	}
}
