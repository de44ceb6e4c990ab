package modules_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/bolt/modules/modulestest"
)

func TestSearchOrderAndSync(t *testing.T) {
	root := t.TempDir()
	const gem = "bolt/lib/ruby/gems/3.2.0/gems/openbolt-5.2.0/modules"
	modulestest.Write(t, root, modulestest.Files{
		"first/a/x": "", "first/site/x": "", "first/Not-a-module/x": "", "first/readme": "",
		"second/a/x": "", "second/service/x": "", "available/author-linked/x": "",
		gem + "/service/x": "", gem + "/package/x": "", "bolt/bin/bolt": "", "path/x": "",
	})
	at := func(path string) string { return filepath.Join(root, path) }
	require.NoError(t, os.Symlink(at("available/author-linked"), at("second/linked")))
	require.NoError(t, os.Symlink(at("gone"), at("second/dangling")))
	require.NoError(t, os.Chmod(at("bolt/bin/bolt"), 0o700))
	require.NoError(t, os.Symlink(at("bolt/bin/bolt"), at("path/bolt")))
	t.Setenv("PATH", at("path"))

	set, err := modules.Find(modules.Search{ProjectName: "site", ProjectDir: root, Modulepath: []string{at("first"), at("absent"), at("second")}})
	require.NoError(t, err)

	own := []modules.Module{
		{Name: "a", Dir: at("first/a")}, {Name: "linked", Dir: at("second/linked")},
		{Name: "service", Dir: at("second/service")}, {Name: "site", Dir: root},
	}
	synced, err := set.Synced(nil)
	require.NoError(t, err)
	assert.Equal(t, own, synced)

	bundled, _ := set.Get("package")
	assert.True(t, bundled.Bundled)
	assert.Contains(t, set.Modulepath()[len(set.Modulepath())-1], gem)

	synced, err = set.Synced([]string{"package", "a", "a"})
	require.NoError(t, err)
	assert.Equal(t, own[:1], synced)
	_, err = set.Synced([]string{"a", "nope"})
	assert.ErrorContains(t, err, `"nope"`)
}

func TestWhatComesAfterTheProject(t *testing.T) {
	root := t.TempDir()
	const gem, bundle = "gems/bolt-4.0.0/modules/", "data/rivet/modules/"
	modulestest.Write(t, root, modulestest.Files{
		"own/service/x":                    "",
		bundle + "package/tasks/init.json": "theirs", bundle + "package/tasks/windows.ps1": "theirs",
		bundle + "package/manifests/init.pp": "theirs", bundle + "vault/x": "",
		"debian/puppetlabs-vault/x": "", "debian/puppetlabs-stdlib/x": "", "debian/other-yaml/x": "", "debian/puppetlabs-apache/x": "",
		gem + "stdlib/x": "", gem + "yaml/x": "", "bin/bolt": "",
	})
	at := func(path string) string { return filepath.Join(root, path) }
	require.NoError(t, os.Chmod(at("bin/bolt"), 0o700))
	t.Setenv("PATH", at("bin"))
	t.Setenv("XDG_DATA_HOME", at("data"))
	t.Setenv("XDG_CACHE_HOME", at("cache"))
	modules.UseDistribution(t, at("debian"))

	set, err := modules.Find(modules.Search{Modulepath: []string{at("own")}})
	require.NoError(t, err)
	for name, dir := range map[string]string{
		"service": "own/service", "vault": bundle + "vault", "stdlib": "debian/puppetlabs-stdlib", "yaml": gem + "yaml",
	} {
		found, _ := set.Get(name)
		assert.Equal(t, modules.Module{Name: name, Dir: at(dir), Bundled: name != "service"}, found)
	}
	_, found := set.Get("apache")
	assert.False(t, found, "Bolt does not bundle it")

	ours, _ := set.Get("package")
	require.True(t, ours.Builtin)
	for path, isTheirs := range map[string]bool{"tasks/init.json": false, "tasks/windows.ps1": true, "manifests/init.pp": true} {
		text, err := os.ReadFile(filepath.Join(ours.Dir, path))
		require.NoError(t, err)
		assert.Equal(t, isTheirs, string(text) == "theirs", path)
	}
	theirs, _ := set.Installed().Get("package")
	assert.Equal(t, at(bundle+"package"), theirs.Dir)
	synced, err := set.Synced(nil)
	require.NoError(t, err)
	assert.Len(t, synced, 1)
}

func TestAProjectWorksWithNowhereToUnpackTheBuiltins(t *testing.T) {
	t.Setenv("HOME", "")
	t.Setenv("TMPDIR", os.DevNull)
	set, err := modules.Find(modules.Search{ProjectName: "site"})
	require.NoError(t, err)
	assert.Contains(t, set.Missing("package"), "could not be unpacked")
}

func TestFindFile(t *testing.T) {
	set, dir := modulestest.New(t, modulestest.Files{"m/files/a": "", "m/a": "", "m/scripts/b": "", "other/secret": ""})
	for reference, want := range map[string]string{"m/a": "m/files/a", "m/files/a": "m/files/a", "m/scripts/b": "m/scripts/b"} {
		path, ok := set.FindFile(reference)
		assert.True(t, ok, reference)
		assert.Equal(t, filepath.Join(dir, want), path)
	}
	for _, reference := range []string{"m", "m/", "m/none", "none/a", "m/../other/secret", "m/files/../../other/secret", "m/" + dir, ""} {
		_, ok := set.FindFile(reference)
		assert.False(t, ok, reference)
	}
}

func TestMissingNamesTheForgeModule(t *testing.T) {
	assert.Contains(t, modules.Missing("ruby_task_helper"), "starter module install")
	assert.NotContains(t, modules.Missing("ours"), "puppetlabs")
}
