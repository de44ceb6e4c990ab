package adhoc_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/forgetest"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// manualsCommands is the shell blocks of a page, less the first, which names the reader's own host and image.
func manualsCommands(t *testing.T, page string) string {
	text, err := os.ReadFile(filepath.Join("../../docs", page))
	require.NoError(t, err)
	var script strings.Builder
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1)[1:] {
		script.Write(block[1])
	}
	return script.String()
}

func TestYourFirstProject(t *testing.T) {
	t.Parallel()
	podman := labtest.NewPodman(t)
	// The module stands in for the Forge's, and works only if its dependency came with it.
	forge := forgetest.New(t,
		forgetest.Module{Name: "puppetlabs/motd", Version: "7.2.0", Needs: map[string]string{"acme/paths": "1.x"}, Files: map[string]string{
			"manifests/init.pp": "class motd(String $content) { file { paths::motd(): content => $content } }",
		}},
		forgetest.Module{Name: "acme/paths", Version: "1.0.0", Files: map[string]string{"functions/motd.pp": "function paths::motd() { '/etc/motd' }"}})
	home := t.TempDir()
	defaults := filepath.Join(home, ".puppetlabs/etc/bolt/bolt-defaults.yaml")
	require.NoError(t, os.MkdirAll(filepath.Dir(defaults), 0o700))
	require.NoError(t, os.WriteFile(defaults, []byte(forge.Settings()), 0o600))
	project := harness.NewProject(t, nil)
	require.NoError(t, os.Remove(filepath.Join(project.Dir, "bolt-project.yaml")))
	project.Env = append(append(project.Env, podman.Env...), "HOME="+home, "XDG_CACHE_HOME="+t.TempDir(), "HOST=h2", "IMAGE="+labtest.Image)

	followed := project.Start("sh", "-ec", manualsCommands(t, "first-project.md")).Wait()
	require.Zero(t, followed.Exit, "stdout: %s\nstderr: %s", followed.Stdout, followed.Stderr)
	assert.NotContains(t, followed.Stdout+followed.Stderr+project.Read("inventory.yaml"), "correct horse")
	const look = "cat /etc/motd /etc/site.token"
	assert.Equal(t, "Welcome to box\ncorrect horse", podman.Do("exec", "box", "sh", "-c", look))
	assert.Equal(t, "Welcome to web\ncorrect horse", project.Start("ssh", "h2", look).Wait().Stdout)

	// What else `new` writes runs as it is.
	project.Write("scripts/it's $0.sh", "#!/bin/sh\necho scripted\n")
	project.Write("plans/every.pp", `plan site::every() {
		return ['a', 'b', 'c', 'd'].map |$name| { run_plan("site::${name}", targets => 'web').first['stdout'] }
	}`)
	for _, kind := range [][]string{{"site::a"}, {"site::b", "--pp"}, {"site::c", "--script=site/scripts/it's $0.sh"}, {"site::d", "--pp", "--script=site/scripts/it's $0.sh"}} {
		require.Zero(t, project.Starter(append([]string{"plan", "new"}, kind...)...).Exit)
	}
	var every struct{ Value []string }
	project.Starter("plan", "run", "site::every", "--format", "json").Decode(&every)
	assert.Equal(t, []string{"root\n", "root\n", "scripted\n", "scripted\n"}, every.Value)

	require.Zero(t, project.Starter("policy", "new", "site::empty").Exit)
	require.Zero(t, project.Starter("policy", "new", "site::tidy").Exit)
	project.Write("manifests/tidy.pp", "class site::tidy { file { '/etc/site.token': ensure => absent } }")
	project.Run("policy", "apply", "site::empty,site::tidy", "-t", "box").Expect("completed")
	podman.Do("exec", "box", "test", "!", "-e", "/etc/site.token")
}
