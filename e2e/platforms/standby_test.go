package platforms

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// Ruby seeds its hashes when it starts, so forks of one process agree on them, and no others do.
const witness = `Puppet::Functions.create_function(:'demo::process') do
	def process
		$calls = ($calls || 0) + 1
		"#{'x'.hash} #{$calls} #{$upgraded ? 'new' : 'old'}"
	end
end`

func TestPuppetStaysLoadedOnlyWhileItIsUnchanged(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": inventory, "lib/puppet/functions/demo/process.rb": witness,
		"plans/look.pp": `plan demo::look(TargetSpec $targets) {
			apply($targets) { file { '/root/process': content => Deferred('demo::process') } }
			return run_command('cat /root/process', $targets).first['stdout'].split(' ')
		}`,
		"plans/init.pp": `plan demo(TargetSpec $targets) {
			$first = run_plan('demo::look', $targets)
			$second = run_plan('demo::look', $targets)
			run_command('echo >>/var/lib/dpkg/status', $targets)
			$installed = run_plan('demo::look', $targets)
			run_command('echo "\$upgraded = true" >>/usr/lib/ruby/vendor_ruby/puppet/version.rb', $targets)
			$upgraded = run_plan('demo::look', $targets)
			return({'kept' => $first == $second, 'calls' => $second[1], 'installed' => $installed[0] == $second[0], 'upgraded' => $upgraded[2]})
		}`,
		"slow.pp": "exec { '/bin/sleep 987': timeout => 0 }",
	})
	assert.Equal(t, map[string]any{"kept": true, "calls": "1", "installed": false, "upgraded": "new"},
		project.Run("plan", "run", "demo", "-t", standbyHost).Expect("completed").Value)

	running := func(pattern string) bool {
		_, err := labtest.Host(standbyHost).Run("pgrep -x " + pattern)
		return err == nil
	}
	harness.Eventually(t, "Ruby has ended with the run", func() bool { return !running("ruby") })

	apply := project.Start("starter", "apply", "slow.pp", "-t", standbyHost, "--format", "json")
	harness.Eventually(t, "the apply is under way", func() bool { return running("-f '/bin/sleep 987'") })
	labtest.Run(t, standbyHost, `grep -q '^helper ' "$(ls -t /root/.rivet-state/journal/apply-* | grep -v '[.]\(out\|err\)$' | head -n 1)"`)
	apply.Signal(syscall.SIGINT)
	apply.Wait().Run().Expect("cancelled")
	assert.False(t, running("-f '/bin/sleep 987'"), "a cancel reaches what the fork started")
}
