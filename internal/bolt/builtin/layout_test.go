package builtin

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newHome(t testing.TB) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	return home
}

func assertWhole(t *testing.T, dir string) {
	for name, text := range files() {
		found, _ := os.ReadFile(filepath.Join(dir, name))
		assert.Equal(t, string(text), string(found), name)
	}
}

func TestEachCallerFindsAWholeLayout(t *testing.T) {
	newHome(t)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir, err := LayOut(nil)
			assert.NoError(t, err)
			assertWhole(t, dir)
		})
	}
	callers.Wait()
}

func TestADamagedLayoutIsMended(t *testing.T) {
	newHome(t)
	dir, err := LayOut(nil)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "facts")))
	require.NoError(t, os.Truncate(filepath.Join(dir, "package/tasks/init.json"), 0))
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o777))

	_, err = LayOut(nil)
	require.NoError(t, err)
	assertWhole(t, dir)
	info, err := os.Stat(filepath.Dir(dir))
	require.NoError(t, err)
	assert.EqualValues(t, 0o700, info.Mode().Perm())
}

func TestAUserWithoutAHomeIsNotGivenOne(t *testing.T) {
	root := newHome(t)
	t.Setenv("HOME", filepath.Join(root, "absent"))
	t.Setenv("TMPDIR", root)
	dir, err := LayOut(nil)
	require.NoError(t, err)
	assertWhole(t, dir)
	assert.NoDirExists(t, filepath.Join(root, "absent"))
}

func BenchmarkLayOutAgain(b *testing.B) {
	newHome(b)
	for b.Loop() {
		_, err := LayOut(nil)
		require.NoError(b, err)
	}
}
