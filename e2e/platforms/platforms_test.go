// Package platforms runs Rivet on and against systems other than this machine's.
package platforms

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const puppet7, puppet8, bare13, busybox, standbyHost = "h1", "h3", "h4", "h5", "h2"

func TestMain(m *testing.M) {
	harness.MainWith(m, 2, 0, []labtest.System{labtest.Debian13, labtest.Debian13Bare, labtest.BusyBox})
}

const inventory = "targets: [h1, h2, h3, h4, h5]\nconfig: {ssh: {user: root}}\n"

// starter runs among this machine's programs, or among Debian 13's.
func starter(project *harness.Project, controller string, arguments ...string) harness.Outcome {
	if controller == "7" {
		return project.Starter(append(arguments, "--format", "json")...)
	}
	argv := slices.Concat(labtest.OnDebian13(), []string{"env", "-C", project.Dir}, project.Env,
		[]string{harness.Program("starter")}, arguments, []string{"--format", "json"})
	return project.Start(argv[0], argv[1:]...).Wait()
}

func TestEachPuppetConfiguresEach(t *testing.T) {
	t.Parallel()
	for _, controller := range []string{"7", "8"} {
		t.Run("controller "+controller, func(t *testing.T) {
			t.Parallel()
			path := "/root/from-" + controller
			project := harness.NewProject(t, harness.Files{
				"inventory.yaml": inventory,
				"lib/puppet/functions/demo/version.rb": `Puppet::Functions.create_function(:'demo::version') do
					def version; Puppet.version[0]; end
				end`,
				"lib/puppet/functions/demo/secret.rb": `Puppet::Functions.create_function(:'demo::secret') do
					def secret; Puppet::Pops::Types::PSensitiveType::Sensitive.new('canary'); end
				end`,
				"secret.pp": "file { '" + path + "': content => Deferred('demo::secret') }",
				"plans/init.pp": `plan demo(TargetSpec $targets, String $file) {
					apply_prep($targets)
					$planner = demo::version()
					apply($targets) {
						file { $file: content => Deferred('join', [[$planner, demo::version(), Deferred('demo::version'), $facts['os']['release']['major']], ' ']) }
					}
					return Hash(run_command("cat ${file}", $targets).map |$result| { [$result.target.name, $result['stdout']] })
				}`,
			})
			planned := starter(project, controller, "plan", "run", "demo", "file="+path, "-t", puppet7+","+puppet8).Run().Expect("completed")
			both := controller + " " + controller
			assert.Equal(t, map[string]any{puppet7: both + " 7 12", puppet8: both + " 8 13"}, planned.Value)

			noop := starter(project, controller, "apply", "secret.pp", "--noop", "-t", puppet7+","+puppet8).Run().Expect("completed")
			assert.Contains(t, noop.Stdout, "[redacted]")
			assert.NotContains(t, noop.Stdout+noop.Stderr, "canary")
		})
	}
}

func TestPuppet8ConfiguresADevice(t *testing.T) {
	t.Parallel()
	example := filepath.Join(labtest.Root(), "examples", "device")
	project := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(project.Dir, "bolt-project.yaml")))
	project.Copy(example)
	project.Write("inventory.yaml", project.Read("inventory.yaml")+"        run-on: "+puppet8+"\n  - "+puppet8+"\n")
	api, err := os.Open(filepath.Join(example, "api.rb"))
	require.NoError(t, err)
	defer api.Close()
	serve := labtest.Host(puppet8).Command("ruby", "-")
	serve.Stdin = api
	harness.Launch(t, serve).AwaitOutput("8642")

	changed := starter(project, "8", "apply", "site.pp", "-t", "switch1").Run().Expect("completed")
	assert.Contains(t, changed.Stdout, "A managed switch: Switch9000 4.1.7")
	starter(project, "8", "apply", "site.pp", "-t", "switch1", "--noop", "--fail-on-changes").Run().Expect("completed")
}

func TestDebian13GetsItsAgent(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": inventory, "bolt-project.yaml": "name: demo\nplugin-hooks: {puppet_library: {plugin: package}}\n",
	})
	_, absent := labtest.Host(bare13).Run("command -v ruby")
	require.Error(t, absent)
	prepared := project.Run("apply-prep", "-t", bare13).Expect("completed")
	assert.Regexp(t, `^8\.`, prepared.Item(bare13).Value["clientversion"])
}

func TestBusyBoxIsEnough(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": inventory, "files/tree/a b/c": "é\n", "files/twice.sh": "#!/bin/sh\necho \"$1$1\"\n",
		"tasks/greet.sh": "#!/bin/sh\nprintf '{\"hello\": \"%s\"}' \"$PT_whom\"\n",
		"plans/init.pp": `plan demo(TargetSpec $targets) {
			upload_file('demo/tree', '/root/tree', $targets)
			download_file('/root/tree', 'back', $targets)
			return({
				'task'   => run_task('demo::greet', $targets, 'whom' => 'you').first['hello'],
				'script' => run_script('demo/twice.sh', $targets, 'arguments' => ['a b']).first['stdout'],
				'exit'   => run_command('exit 3', $targets, '_catch_errors' => true).first['exit_code'],
			})
		}`,
	})
	planned := project.Run("plan", "run", "demo", "-t", busybox).Expect("completed")
	assert.Equal(t, map[string]any{"task": "you", "script": "a ba b\n", "exit": 3.0}, planned.Value)
	assert.Equal(t, "é\n", project.Read("downloads/back/"+busybox+"/tree/a b/c"))

	killed := project.Start("starter", "command", "run", "echo begun; echo x >>/root/once; until [ -e /root/go ]; do sleep 0.1; done; echo ended",
		"-t", busybox, "--run-id", "killed", "--stream")
	killed.AwaitOutput("out: begun")
	killed.Kill()
	labtest.Run(t, busybox, "touch /root/go")
	assert.Equal(t, "begun\nended\n", project.Run("run", "attach", "killed").Expect("completed").Item(busybox).Value["stdout"])
	assert.Equal(t, "x", labtest.Run(t, busybox, "cat /root/once"))

	project.Run("command", "run", "sleep 987", "-t", busybox, "--timeout", "1s").Expect("failed")
	assert.False(t, strings.Contains(labtest.Run(t, busybox, "ps"), "sleep 987"))
}
