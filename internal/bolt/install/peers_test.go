package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/forge"
	"github.com/rivet/rivet/internal/testing/forgetest"
	"github.com/rivet/rivet/internal/testing/labtest"
)

func runPeer(t *testing.T, dir string, arguments ...string) []byte {
	labtest.Need()
	command := exec.Command(arguments[0], arguments[1:]...)
	var complaints strings.Builder
	command.Dir, command.Env, command.Stderr = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, &complaints
	output, err := command.Output()
	require.NoError(t, err, "%s%s", output, &complaints)
	return output
}

func TestPuppetAndR10kInstallTheSame(t *testing.T) {
	t.Parallel()
	repository := forgetest.NewRepository(t)
	commit := repository.Commit(release("ours/site", "1.0.0", nil))
	p := newProject(t, "acme/app, {git: '"+repository.URL+"', ref: main}", release("acme/app", "1.0.0", needs{"acme/lib": "1.x"}),
		release("acme/lib", "1.1.0", nil), release("acme/lib", "1.0.0", nil), release("acme/lib", "2.0.0", nil))
	const fromForge = "acme/app 1.0.0, acme/lib 1.1.0"
	require.Equal(t, fromForge+", site "+commit[:12], p.install(Locked))

	byPuppet := t.TempDir()
	runPeer(t, byPuppet, "puppet", "module", "install", "acme-app", "--module_repository", p.forge.URL, "--target-dir", byPuppet, "--vardir", t.TempDir())
	assert.Equal(t, fromForge, contents(t, byPuppet))

	moduleDir := filepath.Join(p.dir, moduleDirName)
	require.NoError(t, os.RemoveAll(moduleDir))
	p.write("r10k.yaml", "cachedir: "+t.TempDir()+"\nforge: {baseurl: '"+p.forge.URL+"'}\n")
	runPeer(t, p.dir, "r10k", "puppetfile", "install", "--config", "r10k.yaml")
	assert.Equal(t, fromForge+", site", contents(t, moduleDir))
	assert.Equal(t, commit+"\n", string(runPeer(t, moduleDir+"/site", "git", "rev-parse", "HEAD")))
}

func TestRangesHoldWhatPuppetsDo(t *testing.T) {
	t.Parallel()
	versions := strings.Fields("0.0.1 0.0.2 0.1.0 0.1.5 0.2.0 1.0.0 1.2.0 1.2.3-rc1 1.2.3 1.2.9 1.3.0 1.10.0 2.0.0-rc1 2.0.0 2.1.0 3.0.0")
	// Puppet's "*" alone admits pre-releases, which nobody asks for so.
	ranges := []string{">= 1.2.0 < 2.0.0", ">=1.2.3-rc1 <2.0.0", "1.2.0 - 2.0.0", "1 - 2", "0.1.x || >= 2.1.0", "1.2.3-rc1"}
	for _, operator := range []string{"", "=", "<", "<=", ">", ">= ", "~", "~> ", "^"} {
		for _, bound := range strings.Fields("1 1.x 1.2 1.2.x 1.2.3 0.1 0.1.0 0.0.1") {
			ranges = append(ranges, operator+bound)
		}
	}
	var held [][]string
	require.NoError(t, json.Unmarshal(runPeer(t, "/", "ruby", "-rjson", "-rsemantic_puppet", "-e", `include SemanticPuppet
		puts JSON.generate(ARGV[0].split(',').map { |r| ARGV[1].split.select { |v| VersionRange.parse(r).include?(Version.parse(v)) } })`,
		strings.Join(ranges, ","), strings.Join(versions, " ")), &held))
	for i, text := range ranges {
		parsed, err := forge.ParseRange(text)
		require.NoError(t, err)
		got := []string{}
		for _, version := range versions {
			if number, _ := forge.ParseVersion(version); parsed.Holds(number) {
				got = append(got, version)
			}
		}
		assert.Equal(t, held[i], got, text)
	}
}
