package adhoc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const containerPlan = `plan demo::boxes(String $image) {
  upload_file('demo/note', '/root/note', 'box')
  $inside = run_command('[[ $BASH ]] && cat /root/note', 'box', '_run_as' => 'root').first['stdout']
  $ran = run_container($image, {
    cmd => 'sh -c "echo ran >>count; until test -e go; do sleep 0.1; done; pwd; printenv ONE TWO HOME"',
    env_vars => {'ONE' => ' "$x" #', 'TWO' => "a\nb", 'HOME' => '/nowhere'},
    volumes => {'./shared' => '/shared'}, workdir => '/shared', rm => true,
  })
  $failed = run_container($image, cmd => 'sh -c "echo oops >&2; exit 3"', _catch_errors => true)
  $raised = catch_errors() || { run_container($image, cmd => 'false') }
  return [$inside, $ran, $ran =~ ContainerResult, $failed.status, $failed.error.kind, $failed.error.details['exit_code'], $raised.kind]
}
`

func TestAPlanUsesContainersAcrossACrash(t *testing.T) {
	t.Parallel()
	podman := labtest.NewPodman(t)
	podman.Start("box")
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml": "targets: [{name: box, uri: 'podman://box'}, {name: localhost, uri: 'ssh://h1'}]\nconfig: {podman: {shell-command: bash -c}}\n",
		"plans/boxes.pp": containerPlan, "files/note": "noted",
	})
	project.Env = append(project.Env, "RIVET_HEARTBEAT_TIMEOUT=3s", "DOCKER_HOST=unix://"+filepath.Join(t.TempDir(), "absent"))
	project.Env = append(project.Env, podman.Env...)
	count := func() string {
		text, _ := os.ReadFile(filepath.Join(project.Dir, "shared", "count"))
		return string(text)
	}

	first := project.Start("starter", "plan", "run", "demo::boxes", "image="+labtest.Image)
	harness.Eventually(t, "the container runs", func() bool { return count() != "" || first.HasEnded() })
	first.Kill()
	require.NoError(t, os.WriteFile(filepath.Join(project.Dir, "shared", "go"), nil, 0o600))

	var runs []harness.Run
	project.Starter("run", "list", "--format", "json").Decode(&struct{ Runs *[]harness.Run }{&runs})
	require.Len(t, runs, 1)
	var ended struct{ Value any }
	outcome := project.Starter("run", "attach", runs[0].ID, "--format", "json")
	outcome.Decode(&ended)
	ran := map[string]any{"object": labtest.Image, "status": "success", "value": map[string]any{
		"stdout": "/shared\n \"$x\" #\na\nb\n/nowhere\n", "stderr": "", "exit_code": 0.0,
	}}
	assert.Equal(t, []any{"noted", ran, true, "failure", "puppetlabs.tasks/container-error", 3.0, "bolt/container-failure"}, ended.Value, outcome.Stdout)
	assert.Equal(t, "ran\n", count())
	assert.Len(t, strings.Fields(podman.Do("ps", "--all", "--quiet")), 3, "rm removes one of the four")
}
