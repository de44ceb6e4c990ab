package puppet

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func plainFacts(t testing.TB, r runner) job.Outcome {
	t.Helper()
	script, err := os.ReadFile("testdata/plain_facts.rb")
	require.NoError(t, err)
	return r.ssh(t, r.prefix+" ruby - "+debianModules, script)
}

// steadyFacts blanks the values that change by themselves.
func steadyFacts(t *testing.T, text []byte) data.Map {
	t.Helper()
	volatile := regexp.MustCompile(`uptime|^memory(free.*)?$|^swapfree|^load_averages$|^mountpoints$|^puppet_(vardir|environmentpath)$`)
	facts := decode(t, text)
	for name := range facts {
		if volatile.MatchString(name) {
			facts[name] = nil
		}
	}
	delete(facts["processors"].(data.Map), "speed")
	return facts
}

func TestTunedFactsArePuppetsOwn(t *testing.T) {
	site := newProject(t, nil, debianModules)
	// Debian 13's own stdlib has other facts than the one that is sent.
	onH3 := runner{login: "root@h3"}
	stdlib, err := exec.Command("tar", "-chC", debianModules, "stdlib").Output()
	require.NoError(t, err)
	require.Zero(t, onH3.ssh(t, "cd "+debianModules+" && rm -r ./* && tar -x", stdlib).ExitCode)

	for name, version := range map[string]string{"h1": "7.", "h3": "8."} {
		r := runner{login: "root@" + name, cache: "/root/tuned"}
		want := steadyFacts(t, plainFacts(t, r).Stdout)
		require.Equal(t, "apt", want["package_provider"])
		require.Regexp(t, "^"+version, want["clientversion"])

		cold, warm := site.gather(t, r, host(name)).JSON, site.gather(t, r, host(name)).JSON
		assert.Equal(t, want, steadyFacts(t, cold), "cold cache")
		assert.Equal(t, want, steadyFacts(t, warm), "warm cache")
		keys := regexp.MustCompile(`"[^"]+":`)
		assert.Equal(t, keys.FindAllString(string(cold), -1), keys.FindAllString(string(warm), -1), "order")
		labtest.Run(t, name, `set -- /root/tuned/bytecode-*; test -s "$1" && dd if=/dev/zero of="$1" bs=4k seek=100 count=200 conv=notrunc`)
		assert.Equal(t, want, steadyFacts(t, site.gather(t, r, host(name)).JSON), "damaged cache")
	}
}

func TestFactsStartProgramsAsRubyWould(t *testing.T) {
	site := newProject(t, map[string]string{"lib/facter/programs.rb": `
		require 'open3'
		File.write('/root/no-shebang', "echo plain $1\n", perm: 0o755)
		commands = [
			"printf  %s,\ta é", 'echo "$0" $LC_ALL >&2; exit 3', 'env', 'pwd', 'umask', 'A=b printenv A', '/root/no-shebang x', 'false',
			'ls /proc/self/fd', 'grep -h flags /proc/self/fdinfo/0 /proc/self/fdinfo/1', 'yes | head -c 200000', 'no-such-program', '/root', ''
		]
		outcome = ->(&run) { [*run.call.first(2).map(&:strip), $?.exitstatus] rescue 'failed' }
		forks = 0
		counter = TracePoint.new(:c_call) { |call| forks += 1 if call.method_id == :spawn }
		tuned = commands.map { |command| outcome.call { counter.enable { Facter::Core::Execution.impl.execute_command(command, :raise) } } }
		plain = commands.map do |command|
			out, err, status = Open3.capture3({ 'LC_ALL' => 'C', 'LANG' => 'C' }, command)
			[out.strip, err.strip, status.exitstatus]
		rescue SystemCallError
			'failed'
		end
		Facter.add(:programs) { setcode { { 'tuned' => tuned, 'plain' => plain, 'forks' => forks } } }`})
	for _, name := range []string{"h1", "h3"} {
		found := decode(t, site.gather(t, runner{login: "root@" + name, cache: sharedCache}, host(name)).JSON)["programs"].(data.Map)
		assert.Equal(t, found["plain"], found["tuned"], name)
		assert.Equal(t, json.Number("6"), found["forks"], "only those that are no program are left to Ruby")
	}
}

func TestAGemThatAFactInstallsIsFound(t *testing.T) {
	site := newProject(t, map[string]string{"lib/facter/gem.rb": `
		home = Gem.default_dir
		spec, code = "#{home}/specifications/late-1.gemspec", "#{home}/gems/late-1/lib/late.rb"
		Puppet.features.add(:early, libs: ['late'])
		Puppet.features.add(:late, libs: ['late'])
		found = [Puppet.features.early? == true]
		FileUtils.mkdir_p([spec, code].map { |file| File.dirname(file) })
		File.write(code, '')
		File.write(spec, Gem::Specification.new('late', '1').to_ruby)
		found << Puppet.features.late?
		File.delete(spec)
		Facter.add(:found) { setcode { found } }`})
	assert.Equal(t, []any{false, true}, decode(t, site.gather(t, onH1(), host("h1")).JSON)["found"])
}

func TestTheAutoloaderFindsWhatGemsHold(t *testing.T) {
	site := newProject(t, map[string]string{"lib/facter/gem.rb": `
		loader, environment = Puppet::Util::Autoload, Puppet.lookup(:current_environment)
		look = -> { %w[puppet/late puppet_x/late].flat_map { |path| [loader.files_to_load(path, environment), !loader.get_file("#{path}/a", environment).nil?] } }
		before = look.call
		FileUtils.mkdir_p("#{Gem.default_dir}/specifications")
		specs = %w[puppet puppet_x].map do |top|
			FileUtils.mkdir_p(code = "#{Gem.default_dir}/gems/late_#{top}-1/lib/#{top}/late")
			File.write("#{code}/a.rb", '')
			"#{Gem.default_dir}/specifications/late_#{top}-1.gemspec".tap { |spec| File.write(spec, Gem::Specification.new("late_#{top}", '1').to_ruby) }
		end
		Gem.clear_paths
		after = look.call
		File.delete(*specs)
		Facter.add(:found) { setcode { { 'before' => before, 'after' => after, 'patches' => loader.singleton_class.ancestors.map(&:to_s).grep(/Rivet/) } } }`})
	for _, name := range []string{"h1", "h3"} {
		assert.Equal(t, data.Map{
			"before":  []any{[]any{}, false, []any{}, false},
			"after":   []any{[]any{"puppet/late/a.rb"}, true, []any{"puppet_x/late/a.rb"}, true},
			"patches": []any{"Rivet::Tuning::Search", "Rivet::Tuning::Autoload::Marking"},
		}, decode(t, site.gather(t, runner{login: "root@" + name, cache: sharedCache}, host(name)).JSON)["found"], name)
	}
}

func TestQueriesFindTheFactsThatFacterWould(t *testing.T) {
	site := newProject(t, map[string]string{"lib/facter/queries.rb": `
		known = Facter::InternalFactLoader.new.facts
		queries = known.map(&:name) + %w[os os.release.major.x mtu_lo blockdevice_sda_size memory.*.total (os|kernel) ssh.rsa none OS]
		Facter::QueryParser.parse(queries, [])
		tuned = Facter::QueryParser.method(:search_for_facts)
		found = [tuned, tuned.super_method].map { |search| queries.map { |query| search.call(query, known).map(&:name).join(' ') } }
		Facter.add(:found) { setcode { found } }`})
	for _, name := range []string{"h1", "h3"} {
		found := decode(t, site.gather(t, runner{login: "root@" + name, cache: sharedCache}, host(name)).JSON)["found"].([]any)
		assert.Contains(t, found[1], "mtu_.*", name)
		assert.Equal(t, found[1], found[0], name)
	}
}

func TestAHomeThatRunsNoScriptsIsNamed(t *testing.T) {
	labtest.Run(t, "h1", "mkdir -p /root/noexec && mount -t tmpfs -o noexec tmpfs /root/noexec")
	site := newProject(t, map[string]string{"modules/m/facts.d/who.sh": "#!/bin/sh\necho who=me\n"})
	facts := site.gather(t, runner{login: "root@h1", cache: "/root/noexec/cache"}, host("h1"))
	assert.Contains(t, strings.Join(facts.Warnings, "\n"), "/root/noexec/cache is mounted noexec")
}

func TestThePackagedRubyIsSparedAnothersSettings(t *testing.T) {
	labtest.Run(t, "h3", "mkdir -p /opt/puppetlabs/puppet/bin && ln -s /usr/bin/ruby /opt/puppetlabs/puppet/bin/ruby")
	defer labtest.Run(t, "h3", "rm -r /opt/puppetlabs")
	_, failure := ParseProbe(runner{login: "root@h3", cache: sharedCache, prefix: "RUBYOPT=-rno_bundler_here"}.run(t, ProbeJob(host("h3").Host)))
	assert.Nil(t, failure)
}

func TestOddFactsSpoilNothing(t *testing.T) {
	longName := strings.Repeat("long-é-", 20)
	site := newProject(t, map[string]string{
		"lib/facter/odd.rb": `
			at_exit { puts 'rivet-answer:{}' }
			Facter.add(:loud) { setcode { puts 'rivet-answer:{}'; warn 'x' * 20_000_000; system('echo noise; cat'); 'v' } }
			Facter.add(:binary) { setcode { "a\xff" } }
			Facter.add(:nan) { setcode { [Float::NAN, 1.0, 2**70] } }
			Facter.add(:_error) { setcode { 'a fact' } }
			Facter.add(:raises) { setcode { raise 'boom' } }
			Facter.add(:accents) { setcode { 'café <&>' } }
			Facter.add(:leaked) { setcode { Facter::Core::Execution.execute('env').lines.grep(/RIVET|RUBY/) } }`,
		"modules/m/facts.d/who.sh":                "#!/bin/sh\necho who=$(id -un)\n",
		"modules/m/facts.d/bytes.sh":              "#!/bin/sh\nprintf 'bytes=\\377\\n'\n",
		"modules/m/facts.d/" + longName + ".yaml": "listed: [1, é]\n",
	})
	facts := site.gather(t, runner{login: "deploy@h1", cache: "/home/deploy/cache"}, host("h1"))

	values := decode(t, facts.JSON)
	for name, want := range (data.Map{
		"kernel": "Linux", "clientcert": "h1.lab.test", "clientnoop": false, "loud": "v", "_error": "a fact",
		"accents": "café <&>", "who": "deploy", "leaked": []any{}, "listed": []any{json.Number("1"), "é"},
		"nan": []any{"NaN", json.Number("1.0"), json.Number("1180591620717411303424")}, "raises": nil,
	}) {
		assert.Equal(t, want, values[name], name)
	}
	for _, name := range []string{"binary", "nan", "raises", "bytes"} {
		assert.Contains(t, strings.Join(facts.Warnings, "\n"), name)
	}
}

func TestAGreedyFactGetsTheCollectorBack(t *testing.T) {
	site := newProject(t, map[string]string{"lib/facter/greedy.rb": `Facter.add(:collected) do
		setcode { before = GC.count; 600.times.any? { 'x' * 1_000_000; sleep 0.002; GC.count > before } }
	end`})
	assert.Equal(t, true, decode(t, site.gather(t, onH1(), host("h1")).JSON)["collected"])
}

func TestFatalFactIsASentenceAndLeavesNothing(t *testing.T) {
	for code, want := range map[string]string{
		"require 'no_such_lib'":                  "Could not gather facts: cannot load such file -- no_such_lib (site/lib/facter/b.rb:1)",
		"exit 3":                                 "Could not gather facts: Puppet was stopped by a call to exit with status 3 (site/lib/facter/b.rb:1)",
		"Process.kill(:TERM, Process.pid);sleep": "Puppet was stopped by the signal TERM (site/lib/facter/b.rb:1)",
	} {
		site := newProject(t, map[string]string{"lib/facter/b.rb": "Facter.add(:b) { setcode { " + code + " } }"})
		n := host("h1")
		n.Host.Options.Tmpdir = "/root/my tmp"
		labtest.Run(t, "h1", "mkdir -p '/root/my tmp'")
		work := site.factsJob(t, n)
		require.Contains(t, work.WorkDir, "/root/my tmp/")

		_, failure := ParseFacts(onH1().run(t, work))
		require.NotNil(t, failure)
		assert.Equal(t, want, failure.Msg)
		assert.Empty(t, labtest.Run(t, "h1", "ls -A '/root/my tmp'"))
	}
}

func TestFindingRuby(t *testing.T) {
	// A Ruby whose Puppet fails to load, at the place that is tried first.
	labtest.Run(t, "h1", `mkdir -p /root/broken && echo 'require "no_puppet_here"' >/root/broken/puppet.rb
		printf '#!/bin/sh\necho starting; touch /root/broken/ran; exec ruby -I/root/broken "$@"\n' >/root/broken/ruby
		printf '#! /root/broken/ruby -w\n' >/root/broken/puppet; chmod +x /root/broken/ruby /root/broken/puppet`)
	probe := func(r runner, interpreter ...string) (string, *fault.Error) {
		n := host("h")
		n.Host.Options.Interpreters = map[string][]string{".rb": interpreter}
		return ParseProbe(r.run(t, ProbeJob(n.Host)))
	}

	version, failure := probe(runner{login: "root@h1", cache: sharedCache, prefix: "ln -sf /root/broken/puppet /root/puppet; PATH=/root:$PATH"})
	require.Nil(t, failure)
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, version)
	labtest.Run(t, "h1", "test -e /root/broken/ran")

	_, failure = probe(onH1(), "/root/broken/ruby")
	assert.ErrorContains(t, failure, "cannot load Puppet")
	_, failure = probe(onH1(), "/no/ruby")
	assert.ErrorContains(t, failure, "/no/ruby does not exist")

	outcome := runner{login: "root@h2", cache: sharedCache}.run(t, ProbeJob(host("h2").Host))
	_, failure = ParseProbe(outcome)
	assert.ErrorContains(t, failure, "no Ruby was found. Install the agent with `starter apply-prep`")
	_, failure = ParseApply(outcome)
	assert.Equal(t, KindApply, failure.Kind)
}

func TestParseFacts(t *testing.T) {
	answered := func(text string) job.Outcome {
		return job.Outcome{Stdout: []byte("motd\r\n" + answerMark + text + "\r\nlogout\r\n")}
	}
	for version, warns := range map[string]bool{`"5.5.22"`: true, `"6.0.0"`: false, `"10.1.0"`: false, `"new"`: false, `null`: false} {
		facts, failure := ParseFacts(answered(`{"facts":{"clientversion":` + version + `}}`))
		require.Nil(t, failure)
		assert.Equal(t, warns, len(facts.Warnings) > 0, version)
	}
	for want, outcome := range map[string]job.Outcome{
		"holds no facts": answered(`{"facts":[]}`),
		"exit code 137 and gave no result. It printed: Killed": {Stderr: []byte("Killed\n"), ExitCode: 137},
		"limit of 16 MiB": {Stdout: []byte(answerMark + `{"facts":{"a`), Truncated: true},
	} {
		_, failure := ParseFacts(outcome)
		assert.ErrorContains(t, failure, want)
	}
}
