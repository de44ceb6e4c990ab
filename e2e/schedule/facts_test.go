package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/facts"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestAskingAboutStoredFacts(t *testing.T) {
	t.Parallel()
	labtest.Run(t, "h1", "echo old >/etc/build")
	p := newProject(t, harness.Files{
		"inventory.yaml":                    "facts: {site: paris}\ntargets: [{name: web, uri: h1}, {name: dead, uri: 'h1:1'}]\n",
		"bolt-project.yaml":                 "name: demo\nplugin-hooks: {puppet_library: {plugin: task, task: site::install}}\n",
		"modules/site/tasks/install.sh":     "#!/bin/sh\necho new >/etc/build\n",
		"modules/site/lib/facter/build.rb":  fileFact("build"),
		"modules/other/lib/facter/other.rb": "Facter.add(:other) { setcode { 'here' } }\n",
	})
	assert.Equal(t, 2, p.Run("facts", "refresh", "-t", "all", "--retries", "0").Expect("partial").Exit)
	first := p.facts("web")
	assert.Equal(t, "old", first.Value["build"], "nothing is installed unless asked")
	p.Run("facts", "refresh", "-t", "dead", "--retries", "0").Expect("failed")

	assert.Regexp(t, `web +Linux +paris +\S+ +-\ndead +- +paris +never gathered +Failed to connect`,
		p.must("facts", "show", "-t", "all", "kernel", ".site").Stdout)
	assert.Contains(t, p.must("facts", "show", "-t", "web", "kernel", "--stale-after", "1ms").Stdout, "(stale)")
	assert.Equal(t, "web\n", p.must("facts", "query", `.kernel == "Linux" and .processors.count >= 1`).Stdout)
	assert.Empty(t, p.must("facts", "query", `.kernel == "SunOS"`).Stdout)
	assert.Regexp(t, `Linux +1 +█+\n`, p.must("facts", "query", "--count-by", "kernel").Stdout)

	narrowed := p.Run("command", "run", "true", "-t", "all", "--where", `.site == "paris"`).Expect("completed")
	assert.Equal(t, map[string]string{"web": "success"}, narrowed.Statuses())
	assert.Contains(t, narrowed.Stderr, "1 of the targets had no stored facts")

	fresh := p.Run("facts", "refresh", "-t", "web", "--max-age", "1h").Expect("completed")
	assert.Equal(t, map[string]string{"web": "skipped"}, fresh.Statuses())
	assert.Equal(t, first.GatheredAt, p.facts("web").GatheredAt)

	p.Run("facts", "refresh", "-t", "web", "--max-age", "1ms", "--install").Expect("completed")
	installed := p.facts("web")
	assert.Equal(t, []facts.Change{{Fact: "build", Kind: facts.Changed, Old: "old", New: "new"}}, p.changes("web"))
	assert.Greater(t, len(p.changes("web", "--include-volatile")), 1)

	limited := p.Run("apply-prep", "-t", "web", "--required-modules", "site").Expect("completed")
	assert.NotContains(t, limited.Item("web").Value, "other")
	assert.Equal(t, "here", installed.Value["other"])
	assert.Equal(t, installed, p.facts("web"))

	assert.Zero(t, ask[store.Pruned](p, "prune"))
	p.Env = append(p.Env, "RIVET_RETENTION=1ms")
	assert.Equal(t, store.Pruned{Runs: 6, FactVersions: 1}, ask[store.Pruned](p, "prune"))
	assert.Equal(t, installed, p.facts("web"))
	assert.Empty(t, p.changes("web"))

	p.Run("apply", "-e", "file { '/etc/build': content => 'applied' }", "-t", "web").Expect("completed")
	assert.Regexp(t, `web +new .*\(before an apply\)`, p.must("facts", "show", "-t", "web", "build").Stdout)

	p.Write("inventory.yaml", "targets: [{name: dead, uri: 'h1:1'}]\n")
	assert.Equal(t, "web\nWould forget the facts of 1 target.\n", p.must("facts", "forget", "--unlisted", "--dry-run").Stdout)
	assert.Equal(t, "web\n", p.must("facts", "query", "true").Stdout)
	p.must("facts", "forget", "-t", "w*")
	assert.Empty(t, p.must("facts", "query", "true").Stdout)
}
