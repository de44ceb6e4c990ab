package homedir

import (
	"os/user"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExpand(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	root, err := user.Lookup("root")
	require.NoError(t, err)
	for path, want := range map[string]string{
		"~": "/home/me", "~/a/../b": "/home/me/b", "~root/a": filepath.Join(root.HomeDir, "a"),
		"~no-such-user/a": "/base/~no-such-user/a", "a/~": "/base/a/~", "/a/": "/a", "": "/base",
	} {
		assert.Equal(t, want, Expand("/base", path), path)
	}
}
