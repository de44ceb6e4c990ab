package site

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/settings"
)

func TestStateStaysWhereItWasBegun(t *testing.T) {
	found, home := &project.Project{Dir: t.TempDir()}, t.TempDir()
	inside, outside := filepath.Join(found.Dir, ".rivet"), userStateDir(found, home)
	assert.Equal(t, inside, defaultStateDir(found, home, nil))

	require.NoError(t, os.MkdirAll(outside, 0o700))
	assert.Equal(t, outside, defaultStateDir(found, home, nil))

	require.NoError(t, os.Mkdir(inside, 0o700))
	assert.Equal(t, inside, defaultStateDir(found, home, nil))
}

func TestAReadOnlyProjectKeepsItsStateWithTheUser(t *testing.T) {
	// Not even root may write here, as it may to any directory that a test could make without a mount.
	readOnly, home := "/proc/sys/kernel", t.TempDir()
	at, err := Find(readOnly, settings.Settings{StateHome: home}, nil)
	require.NoError(t, err)
	require.NoError(t, at.MakeStateDir())
	assert.Equal(t, filepath.Join(home, "rivet"), filepath.Dir(at.StateDir))
	assert.Equal(t, filepath.Join(at.StateDir, ".rerun.json"), at.Project.RerunFile)
	assert.Equal(t, filepath.Join(at.StateDir, ".plugin_cache.json"), at.PluginCache())
}

func TestEachCheckoutHasItsOwnState(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(dir, link))
	of := func(dir string) string { return userStateDir(&project.Project{Dir: dir}, "/state") }
	assert.Equal(t, of(dir), of(link))
	assert.NotEqual(t, of("/a/infra"), of("/b/infra"))
}
