// Package modulestest builds projects with modules for tests.
package modulestest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/modules"
	"github.com/rivet/rivet/internal/executable"
)

// Files maps slash-separated paths to contents.
type Files map[string]string

// Write puts the files under dir.
func Write(t testing.TB, dir string, files Files) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, executable.Write(func() error { return os.WriteFile(path, []byte(content), 0o600) }))
	}
}

// New writes the files to a new directory, which is then the whole modulepath.
func New(t testing.TB, files Files) (set *modules.Set, dir string) {
	t.Helper()
	dir = t.TempDir()
	Write(t, dir, files)
	set, err := modules.Find(modules.Search{Modulepath: []string{dir}})
	require.NoError(t, err)
	return set, dir
}
