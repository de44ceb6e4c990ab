// Package upgrade_test opens what earlier releases stored.
package upgrade_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func TestMain(m *testing.M) { harness.Main(m, 4, 0, buildReleases) }

func projectFiles() harness.Files {
	return harness.Files{
		"inventory.yaml": "targets: [h1, {name: down, uri: 'h1:2222'}]\nplugin_hooks: {puppet_library: {plugin: task, task: demo::hook}}\n",
		"tasks/hook.sh":  "#!/bin/sh\necho done\n",
		"plans/everything.pp": `plan demo::everything() {
			$held = background() || { run_command('until [ -e /tmp/looped ]; do sleep 0.2; done', 'h1') }
			$waiting = background() || { wait_until_available('down', wait_time => 60, _catch_errors => true) }
			Integer[1, 180].each |$i| { run_command('true', 'h1') }
			run_command('touch /tmp/looped', 'h1')
			ctrl::sleep(0.1)
			apply_prep('h1')
			apply('h1') { notify { 'hello': } }
			get_resources('h1', File['/tmp'])
			wait([$held, $waiting])
			Integer[1, 350].each |$i| { run_command('true', 'h1') }
		}`,
		"plans/asks.pp": `plan demo::asks() {
			$said = run_command('echo before', 'h1').first['stdout']
			return "${said}${prompt('Go on?')}"
		}`,
		"site.pp":        "notify { 'hello': }\n",
		"tf/main.tf":     "resource \"terraform_data\" \"a\" {}\noutput \"n\" { value = 1 }\n",
		"broken/main.tf": "resource \"terraform_data\" \"a\" {\n  provisioner \"local-exec\" { command = \"false\" }\n}\n",
	}
}

func TestSavedStateOpens(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob(filepath.Join(labtest.Root(), "e2e", "upgrade", "testdata", "*.tar.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	labtest.Run(t, "h1", "touch /tmp/upgraded")
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			project := harness.NewProject(t, projectFiles())
			project.Env = append(project.Env, "RIVET_RETENTION=36500d")
			require.Zero(t, project.Start("tar", "-xzf", archive, "--no-same-owner").Wait().Exit)

			finished := project.Run("run", "show", "finished").Expect("partial")
			assert.Equal(t, "Linux", finished.Item("h1").Value["kernel"])
			assert.Equal(t, fault.CodeConnect, finished.Item("down").Problem().Code)
			assert.Contains(t, project.Starter("run", "logs", "finished").Stdout, "[h1] facts done")
			assert.Equal(t, "Debian", project.Run("facts", "show", "-t", "h1", "os.family").Item("h1").Value["os.family"])
			assert.Contains(t, project.Starter("schedule", "list").Stdout, "yearly")

			// This lab's host has no record of the change that was in progress.
			resumed := project.Run("run", "attach", "interrupted").Expect("failed")
			assert.Equal(t, fault.OutcomeUnknown, resumed.Item("h1").Problem().Kind)
			assert.Equal(t, "success", resumed.Item("root@h1").Status)

			if filepath.Base(archive) != "first.tar.gz" {
				assert.Contains(t, project.Starter("run", "answer", "asking", "after", "--format", "json").Stdout, `"value":"before\nafter"`)
			}

			assert.Contains(t, project.Starter("run", "show", "waiting").Stdout, "terraform_data.a will be created")
			assert.EqualValues(t, "rivet/rejected", project.Run("run", "reject", "waiting").Expect("cancelled").Error.Kind)
		})
	}
}
