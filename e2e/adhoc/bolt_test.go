package adhoc_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
)

func TestScriptsWrittenForBoltRunThroughTheLink(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml":      twoHosts,
		"bolt-project.yaml":   "name: site\nlog: {bolt.log: {level: debug}}\n",
		"other/hiera.yaml":    "version: 5\nhierarchy: [{name: all, path: all.yaml}]\nplan_hierarchy: [{name: all, path: all.yaml}]\n",
		"other/data/all.yaml": "word: elsewhere\n",
		"plans/init.pp": `plan site(TargetSpec $targets, String $command) {
			out::message('said')
			log::info('logged')
			return({'word' => lookup('word'), 'out' => run_command($command, $targets).first['stdout']})
		}`,
	})
	links := t.TempDir()
	require.Zero(t, project.Starter("link-bolt", links).Exit)
	bolt := func(arguments ...string) harness.Outcome {
		return project.Start(filepath.Join(links, "bolt"), append(arguments, "--hiera-config", "other/hiera.yaml")...).Wait()
	}

	// The first command has to find the worker beside starter, to start the server.
	returned := bolt("--format", "json", "plan", "run", "site", "command=echo MARK", "--target", "h1")
	assert.JSONEq(t, `{"word": "elsewhere", "out": "MARK\n"}`, returned.Stdout)
	assert.Equal(t, "said\n", returned.Stderr)
	assert.Zero(t, returned.Exit)
	assert.Regexp(t, `INFO .* logged\n.* Starting: command on h1\n`, project.Read("bolt.log"))
	assert.NotContains(t, project.Read("bolt.log"), "MARK")

	failed := bolt("plan", "run", "site", "command=false", "-t", "h1")
	assert.Equal(t, 1, failed.Exit)
	assert.Regexp(t, `\nFinished: plan site in .*\nFailed on h1:\n.*\nFailed on 1 target: h1\nRan on 1 target\n$`, failed.Stdout)

	// A target that cannot be prepared does not hold up the others.
	applied := bolt("apply", "-e", "notify { lookup('word'): }", "-t", "h1,h2:2222", "--retries", "0", "--run-id", "applied")
	assert.Equal(t, 1, applied.Exit)
	for _, line := range []string{
		"Finished: install puppet and gather facts with 1 failure in", "Starting: apply catalog on h1\n", "Failed on h2:2222:\n",
		"Finished on h1:\n  Notice: /Stage[main]/Main/Notify[elsewhere]/message: defined", "\n  changed: 1, failed: 0,", "Successful on 1 target: h1\n",
	} {
		assert.Contains(t, applied.Stdout, line)
	}
	var results []struct{ Target, Action, Status string }
	bolt("apply", "-e", "notify { lookup('word'): }", "-t", "h1,h2:2222", "--retries", "0", "--run-id", "applied", "--format", "json").Decode(&results)
	assert.Equal(t, []struct{ Target, Action, Status string }{{"h2:2222", "task", "failure"}, {"h1", "apply", "success"}}, results)
}
