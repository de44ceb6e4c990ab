package puppet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// notices maps the titles of a catalog's notify resources to their messages.
func notices(t *testing.T, catalog Catalog) data.Map {
	t.Helper()
	found := data.Map{}
	for _, resource := range decode(t, catalog.JSON)["resources"].([]any) {
		if resource := resource.(data.Map); resource["type"] == "Notify" {
			parameters, _ := resource["parameters"].(data.Map)
			found[resource["title"].(string)] = parameters["message"]
		}
	}
	return found
}

func TestWhatACompileSees(t *testing.T) {
	site := newProject(t, map[string]string{
		"hiera.yaml":                   "\ufeffversion: 5\r\nhierarchy: [{name: os, path: '%{facts.os.family}.yaml'}]\nplan_hierarchy: [{name: plan, path: plan.yaml}]\n",
		"data/Debian.yaml":             "\ufeffsite::other: 1\r\nsite::greeting: from Hiera\r\n",
		"manifests/init.pp":            "class site ($greeting) { notify { hiera: message => $greeting } }",
		"templates/a.epp":              "<%= $facts['os']['family'] %>",
		"external":                     "#!/bin/sh\necho '{\"asked\":\"'$1'\"}'\n",
		"modules/m/templates/b.erb":    "<%= @tier %>",
		"modules/m/functions/twice.pp": "function m::twice($x) { \"$x$x\" }",
		"modules/m/plans/init.pp":      "plan m (TargetSpec $targets) { run_task('x', $targets) }",
		"modules/m/types/where.pp":     "type M::Where = Variant[Target, TargetSpec]",
		"lib/puppet/functions/site/loud.rb": `Puppet::Functions.create_function(:'site::loud') do
			def loud; puts 'rivet-answer:{}'; system('echo noise'); 'quiet'; end
		end`,
	}, debianModules)
	config, manifest := site.config(), sitePP("\ufeff"+strings.ReplaceAll(`
		function local($x) { "local $x" }
		define say($text) { notify { $title: message => $text } }
		class own { say { own: text => local('function') } }
		node /^web/ { include own, site }
		node default { fail('wrong node') }
		$heredoc = @(END)
			line
			| END
		@notify { virtual: }
		notice('compiling')
		notify {
			facts:     message => $facts.keys.join(',');
			merged:    message => "$os ${::role} $bolt ${facts[name]} ${facts[environment]}";
			vars:      message => "$tier [$unset] $environment";
			trusted:   message => "$trusted";
			machine:   message => "$server_facts [$kernel$servername$serverip] $settings::certname";
			templates: message => [epp('site/a.epp'), template('m/b.erb')].join(' ');
			functions: message => [m::twice('a'), site::loud(), ['é'].prefix('std')].join(' ');
			heredoc:   message => $heredoc;
		}`, "\n", "\r\n"))
	config.TrustedExternalCommand = filepath.Join(site.dir, "external")
	web := &target.Target{
		Name:  "Web1.example.test",
		Facts: data.Map{"os": data.Map{"family": "Inventory", "mine": true}},
		Vars:  data.Map{"tier": "gold", "role": "hidden", "facts": "hidden"},
	}

	catalog, err := start(t, config).Compile(t.Context(), manifest, web, []byte(`{"role":"web","os":{"family":"Debian"},"name":"n","environment":"qa","1":1}`))
	require.NoError(t, err)
	assert.Equal(t, data.Map{
		"own": "local function", "hiera": "from Hiera", "heredoc": "line\n",
		"facts":  "os,role,name,environment,1,bolt",
		"merged": "{family => Debian, mine => true} web true n qa",
		"vars":   "gold [] bolt_catalog",
		"trusted": "{authenticated => local, certname => Web1.example.test, extensions => {}, hostname => Web1, " +
			"domain => example.test, external => {asked => Web1.example.test}}",
		"machine":   "{environment => bolt_catalog} [] rivet",
		"templates": "Debian gold", "functions": "aa quiet stdé",
	}, notices(t, catalog))
	for _, want := range []string{"Notice: compiling", "$role is hidden by a fact", "$facts is hidden by Puppet's", "Unknown variable: 'unset'"} {
		assert.Contains(t, fmt.Sprint(catalog.Logs), want)
	}
}

func TestTheCompilerHasRehearsed(t *testing.T) {
	labtest.Need()
	_, err := start(t, newProject(t, nil).config()).Compile(t.Context(),
		sitePP(`unless inline_template('<%= Rivet::Tuning::Preload.rehearsed? %>') == 'true' { fail('no') }`), host("h1").Target, []byte("{}"))
	require.NoError(t, err)
}

func TestTargetsShareNoState(t *testing.T) {
	config, manifest := newProject(t, nil).config(), sitePP(`notify { seen: message => inline_template('<%= ($seen ||= []) << @who %>') }`)
	config.Concurrency = 3
	compiler := start(t, config)
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			catalog, err := compiler.Compile(t.Context(), manifest, &target.Target{Name: "n"}, fmt.Appendf(nil, `{"who":%d}`, i))
			if assert.NoError(t, err) {
				assert.Equal(t, data.Map{"seen": fmt.Sprintf("[%d]", i)}, notices(t, catalog))
				assert.Empty(t, catalog.Logs)
			}
		})
	}
	all.Wait()
}

func TestAFailedCompileSparesTheRest(t *testing.T) {
	compiler, manifest := start(t, newProject(t, nil).config()), sitePP(`case $trusted['certname'] {
		'class': { include no_such_class }
		'crash': { inline_template('<% Process.kill(:KILL, Process.pid) %>') }
		'parameter': { file { '/x': colour => red } }
		'cron': { cron { tidy: command => 'true' } }
		'lookup': { lookup('absent') }
	}`)
	for name, want := range map[string]string{
		"class":     `^Apply failed to compile for class: .*no_such_class.* \(file: site.pp, line: 2`,
		"parameter": `no parameter named 'colour' \(file: site.pp, line: 4`,
		"lookup":    `'absent' \(file: site.pp, line: 6\)`,
		"cron":      `(?s)Unknown resource type: 'cron'.*starter module install.*puppetlabs/cron_core`,
		"crash":     `ended without giving a catalog`,
	} {
		_, err := compiler.Compile(t.Context(), manifest, &target.Target{Name: name}, []byte("{}"))
		require.True(t, fault.Is(err, KindApply), name)
		assert.Regexp(t, want, err.Error())
	}
	healthy := &target.Target{Name: "healthy"}
	_, err := compiler.Compile(t.Context(), manifest, healthy, nil)
	require.ErrorContains(t, err, "facts were not gathered")
	_, err = compiler.Compile(t.Context(), manifest, healthy, []byte("{}"))
	require.NoError(t, err)

	compiler.Close()
	_, err = compiler.Compile(t.Context(), manifest, healthy, []byte("{}"))
	assert.ErrorContains(t, err, "not running")
}

func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestEndingACompileEndsItsProcesses(t *testing.T) {
	site := newProject(t, map[string]string{"hang": "#!/bin/sh\necho $$ >\"$1\"\nexec sleep 600\n"})
	compiler, manifest := start(t, site.config()), sitePP(fmt.Sprintf(`generate('%s/hang', $trusted['certname'])`, site.dir))
	hang := func(ctx context.Context, end func()) error {
		pidFile, pid, done := filepath.Join(t.TempDir(), "pid"), 0, make(chan error)
		go func() {
			_, err := compiler.Compile(ctx, manifest, &target.Target{Name: pidFile}, []byte("{}"))
			done <- err
		}()
		require.Eventually(t, func() bool {
			text, _ := os.ReadFile(pidFile)
			pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pid > 0
		}, time.Minute, 20*time.Millisecond)
		end()
		require.Eventually(t, func() bool { return !running(pid) }, 20*time.Second, 20*time.Millisecond)
		return <-done
	}
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, hang(ctx, cancel), context.Canceled)
	require.ErrorContains(t, hang(t.Context(), compiler.Close), "not running")
}

func TestStartFailures(t *testing.T) {
	site := newProject(t, map[string]string{"old.yaml": ":backends: [yaml]\n"})
	for _, c := range []struct {
		change func(*CompilerConfig)
		kind   fault.Kind
		want   string
	}{
		{func(c *CompilerConfig) { c.HieraConfig = filepath.Join(site.dir, "old.yaml") }, fault.Parse, "not of version 5"},
		{func(c *CompilerConfig) { c.Ruby = []string{"/no/ruby"} }, KindApply, "apt-get install puppet-agent"},
		{func(c *CompilerConfig) { c.Ruby = []string{"sh", "-c", "echo garbage"} }, KindApply, "It printed: garbage"},
		{func(c *CompilerConfig) { c.Ruby = []string{"sh", "-c", "kill -KILL $$"} }, KindApply, "before it was ready, 6 times"},
	} {
		config := site.config()
		c.change(&config)
		_, err := StartCompiler(t.Context(), config)
		require.ErrorContains(t, err, c.want)
		assert.Equal(t, c.kind, fault.From(err).Kind)
	}
}

func TestOneCompilerServesManyManifests(t *testing.T) {
	site := newProject(t, map[string]string{"modules/m/manifests/init.pp": "class m {}"})
	compiler, node := start(t, site.config()), &target.Target{Name: "n"}
	first := compiler.server

	for code, want := range map[string]string{
		"\nfile { '/x' ensure => }": "'ensure' (file: site.pp, line: 2",
		"# caf\xe9":                 "site.pp is not UTF-8",
	} {
		_, checked := compiler.Check(t.Context(), sitePP(code))
		require.ErrorContains(t, checked, want)
		assert.True(t, fault.Is(checked, KindManifest))
		_, compiled := compiler.Compile(t.Context(), sitePP(code), node, []byte("{}"))
		assert.Equal(t, checked, compiled)
	}

	definitions := sitePP("class a {}\ndefine b {}")
	warnings, err := compiler.Check(t.Context(), definitions)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Equal(t, LevelWarning, warnings[0].Level)
	assert.Regexp(t, "^The manifest has definitions only", warnings[0].Message)
	catalog, err := compiler.Compile(t.Context(), definitions, node, []byte("{}"))
	require.NoError(t, err)
	assert.Equal(t, warnings, catalog.Logs)

	for _, word := range []string{"one", "two", "one"} {
		// A manifest in a module's directory is not held to the module's layout.
		manifest := Manifest{Name: filepath.Join(site.dir, "modules/m/manifests/try.pp"), Code: "class a { notify { a: message => " + word + " } } include a"}
		catalog, err := compiler.Compile(t.Context(), manifest, node, []byte("{}"))
		require.NoError(t, err)
		assert.Equal(t, data.Map{"a": word}, notices(t, catalog))
		assert.Empty(t, catalog.Logs)
	}
	assert.Same(t, first, compiler.server)
}

func TestACompilerThatCrashesIsStartedAgain(t *testing.T) {
	config := newProject(t, nil).config()
	config.Ruby = []string{"sh", "-c", `for n in 1 2 3; do mkdir crashed$n 2>/dev/null && kill -KILL $$; done; exec ruby "$0"`} // It also dies on its first starts.
	compiler, node := start(t, config), &target.Target{Name: "n"}
	catalog, err := compiler.Compile(t.Context(), sitePP(`notify { a: message => inline_template('<%= Process.kill(:KILL, Process.ppid) %>') }`), node, []byte("{}"))
	require.NoError(t, err, "a compile in progress does not need the server")
	assert.Equal(t, data.Map{"a": "1"}, notices(t, catalog))

	var all sync.WaitGroup
	var servers [4]any
	for i := range servers {
		all.Go(func() {
			catalog, err := compiler.Compile(t.Context(), sitePP(`notify { a: message => inline_template('<%= Process.ppid %>') }`), node, []byte("{}"))
			if assert.NoError(t, err) {
				servers[i] = notices(t, catalog)["a"]
			}
		})
	}
	all.Wait()
	assert.Len(t, slices.Compact(servers[:]), 1, "one new server")

	// A closed control socket is all that the server sees when its parent is killed.
	require.NoError(t, compiler.server.control.Close())
	<-compiler.server.exited
}

func TestCheckCompilerLeavesNothing(t *testing.T) {
	labtest.Need()
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	version, err := CheckCompiler(t.Context(), nil)
	require.NoError(t, err)
	assert.Regexp(t, `^\d+\.\d+\.\d+$`, version)
	left, err := os.ReadDir(tmp)
	require.NoError(t, err)
	assert.Empty(t, left)
}
