package adhoc_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
)

var timings = regexp.MustCompile(` in [\d.]+ sec| in \d+ min, \d+ sec| after \w[\w.]*\w`)

func TestWhatPeopleSeeOfAPlan(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Files{
		"inventory.yaml": twoHosts,
		"plans/init.pp": `plan demo(
  TargetSpec $targets,
  Integer $n = 1,
) {
  out::message('hello')
  log::warn('careful')
  run_plan('demo::check', $targets)
}`,
		"plans/check.yaml": `parameters: {targets: {type: TargetSpec}}
steps:
  - {command: hostname | grep h1, targets: $targets, description: Check}
`,
	})
	story := func(outcome harness.Outcome) string {
		return strings.ReplaceAll(timings.ReplaceAllString(outcome.Stdout, ""), p.Dir+"/", "")
	}

	failed := p.Starter("plan", "run", "demo", "-t", "all", "--run-id", "first")
	assert.Equal(t, 1, failed.Exit)
	assert.Equal(t, `Starting: plan demo
hello
Starting: plan demo::check
Starting: Check on h1, h2
Finished: Check with 1 failure
Finished: plan demo::check
Finished: plan demo
Succeeded on h1
  h1
Failed on h2
  The command failed with exit code 1

The plan stopped: run_command 'Check' failed on 1 target. (plans/check.yaml:3)
Run first: failed. 1 succeeded, 1 failed, 0 skipped.
Go on from where it stopped with: starter run retry first
`, story(failed))
	assert.Contains(t, failed.Stderr, "Warning: careful\n")

	refused := p.Starter("plan", "run", "demo", "--rerun", "success", "n=many", "--detach")
	assert.Equal(t, 1, refused.Exit)
	assert.Empty(t, refused.Stdout)
	assert.Regexp(t, `Error: .*'n' expects an Integer.*/plans/init.pp:3\)`, refused.Stderr)

	assert.Equal(t, `Starting: plan demo::check
Starting: Check on h1
Succeeded on h1
  h1
Finished: Check with 0 failures
Finished: plan demo::check
Plan completed successfully with no result
Run second: completed.
`, story(p.Starter("plan", "run", "demo::check", "--rerun", "success", "--verbose", "--run-id", "second")))
	assert.NoFileExists(t, filepath.Join(p.Dir, ".rerun.json"))
}

func TestListingAndCheckingPlans(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t, harness.Files{
		"bolt-project.yaml":     "name: demo\nplans: ['demo::ops::*']\n",
		"plans/ops/patch.pp":    "# Patch them.\nplan demo::ops::patch(TargetSpec $targets, $n = 1) {}",
		"plans/ops/broken.yaml": "steps:\n  - command: uptime\n",
		"plans/unlisted.pp":     "plan demo::unlisted() {}",
	})
	listed := p.Starter("plan", "show")
	assert.Regexp(t, `^demo::ops::patch +Patch them.\n1 plan on`, listed.Stdout)
	assert.Contains(t, listed.Stderr, "demo::ops::broken is left out")
	assert.Contains(t, p.Starter("plan", "show", "demo::ops::patch").Stdout, "starter plan run demo::ops::patch --targets TARGETS [n=VALUE]\n")
	assert.Equal(t, "demo::ops::broken\ndemo::ops::patch\n:4\n", p.Starter("__complete", "plan", "run", "demo").Stdout)

	examined := p.Starter("doctor")
	assert.Equal(t, 1, examined.Exit)
	assert.Regexp(t, `(?s)failure +plans: \S+/plans/ops/broken.yaml:2: .*needs 'targets'.*parses 2 plans`, examined.Stdout)
}
