// Package release installs Rivet as its users do, and runs it far from the source.
package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// The builds are made before the lab starts, as they may need the module proxy.
const (
	buildsVariable = "RIVET_RELEASE_BUILDS"
	distVersion    = "v1.2.3-rc.1"
)

func TestMain(m *testing.M) {
	labtest.Main(m, labtest.Options{Hosts: 2, Prepare: buildAll, Cleanup: func() { _ = os.RemoveAll(os.Getenv(buildsVariable)) }})
}

func built(path ...string) string {
	return filepath.Join(os.Getenv(buildsVariable), filepath.Join(path...))
}

func output(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	labtest.Need()
	text, err := run(dir, nil, argv...)
	require.NoError(t, err)
	return text
}

// prepares runs some programs, alone in their directory, on a new project.
func prepares(t *testing.T, bin, version string, programs ...string) {
	t.Setenv("RIVET_TEST_BIN", bin)
	for _, program := range programs {
		assert.Contains(t, output(t, "/", filepath.Join(bin, program), "--version"), version)
	}
	project := harness.NewProject(t, harness.Files{
		"inventory.yaml":                  "targets: [h1]\n",
		"modules/site/lib/facter/role.rb": "Facter.add(:role) { setcode { 'released' } }",
	})
	project.Run("apply-prep", "-t", "all").Expect("completed")
	assert.Equal(t, "released", project.Run("facts", "show", "-t", "h1").Item("h1").Value["role"])
}

func debianPackage() string { return built("dist", "rivet_1.2.3~rc.1_"+runtime.GOARCH+".deb") }

func TestStarterFromGoInstallWorksAlone(t *testing.T) {
	require.NoFileExists(t, built("gobin", "worker"))
	prepares(t, built("gobin"), installVersion(), "starter")
}

func TestPackageRuns(t *testing.T) {
	root := t.TempDir()
	output(t, "/", "dpkg", "-x", debianPackage(), root)
	bin := filepath.Join(root, "usr", "bin")
	prepares(t, bin, distVersion, "starter", "worker")

	require.NoError(t, os.Remove(filepath.Join(bin, "worker")))
	ended := harness.NewProject(t, harness.Files{"inventory.yaml": "targets: [h1]\n"}).Run("command", "run", "true", "-t", "h1").Expect("failed")
	assert.Contains(t, ended.Stdout, "/worker, which is missing or cannot be run")
}

func TestPackageInstalls(t *testing.T) {
	file, err := os.Open(debianPackage())
	require.NoError(t, err)
	defer file.Close()
	install := labtest.Host("h2").Command("sh", "-c", "cat >/root/rivet.deb && dpkg --force-unsafe-io -i /root/rivet.deb")
	install.Stdin = file
	log, err := install.CombinedOutput()
	require.NoError(t, err, "%s", log)

	assert.Contains(t, labtest.Run(t, "h2", "sudo -u rivet sh -c 'test -w ~ && worker --version'"), distVersion)
	assert.Contains(t, labtest.Run(t, "h2", `bash -c '. /usr/share/bash-completion/completions/starter && complete -p starter'`), "__start_starter")
	labtest.Run(t, "h2", `cd /usr/share && grep -q '^#compdef starter' zsh/vendor-completions/_starter &&
		grep -q 'complete -c starter' fish/vendor_completions.d/starter.fish && grep -q 'Apache License' doc/rivet/copyright`)
	labtest.Run(t, "h2", "grep -qx KillMode=process /lib/systemd/system/rivet-worker@.service")
	labtest.Run(t, "h2", "dpkg -r rivet && test ! -e /usr/bin/starter -a -d /var/lib/rivet")
}

func TestArchiveAndChecksums(t *testing.T) {
	name := "rivet_1.2.3-rc.1_linux_" + runtime.GOARCH
	assert.ElementsMatch(t, []string{name + ".tar.gz: OK", filepath.Base(debianPackage()) + ": OK"},
		strings.Split(output(t, built("dist"), "sha256sum", "--check", "SHA256SUMS"), "\n"))
	root := t.TempDir()
	output(t, root, "tar", "-xzf", built("dist", name+".tar.gz"))
	for _, file := range []string{"worker", "LICENSE", "docs/install.md", "completions/starter.zsh", "rivet-worker@.service"} {
		assert.FileExists(t, filepath.Join(root, name, file))
	}
	assert.Contains(t, output(t, root, filepath.Join(root, name, "starter"), "--version"), distVersion)
}

func TestDistRefusesBadSettings(t *testing.T) {
	for _, setting := range []string{"PLATFORMS=windows/amd64", "VERSION=one two"} {
		command := exec.Command(filepath.Join(labtest.Root(), "packaging", "dist"))
		command.Env = append(os.Environ(), setting, "DIST_DIR="+t.TempDir())
		name, value, _ := strings.Cut(setting, "=")
		log, err := command.CombinedOutput()
		require.Error(t, err)
		assert.Regexp(t, name+" takes .*, not '"+value+"'", string(log))
	}
}
