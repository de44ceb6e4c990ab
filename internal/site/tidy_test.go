package site

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTidyTrimsALogThatIsOpen(t *testing.T) {
	at := &Site{StateDir: t.TempDir()}
	require.NoError(t, at.Tidy(), "there is nothing to tidy yet")
	log, err := os.OpenFile(at.BackgroundLog(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer log.Close()
	_, err = log.WriteString(strings.Repeat("x", maxLogSize) + "end")
	require.NoError(t, err)

	require.NoError(t, at.Tidy())
	_, err = log.WriteString("next")
	require.NoError(t, err)
	current, _ := os.ReadFile(at.BackgroundLog())
	earlier, _ := os.ReadFile(at.BackgroundLog() + ".1")
	assert.Equal(t, "next", string(current))
	require.Equal(t, maxLogSize, len(earlier))
	assert.Equal(t, "xend", string(earlier[maxLogSize-4:]))
}

func TestTidyDropsWhatTheCompilerUsedLongestAgo(t *testing.T) {
	at := &Site{StateDir: t.TempDir()}
	require.NoError(t, os.Mkdir(at.CompilerCache(), 0o700))
	for name, age := range map[string]time.Duration{"new": 0, "recent": 2 * time.Hour, "old": 3 * time.Hour} {
		path := filepath.Join(at.CompilerCache(), name)
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		require.NoError(t, os.Truncate(path, maxCompilerCache/2))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}
	require.NoError(t, at.Tidy())
	assert.FileExists(t, filepath.Join(at.CompilerCache(), "new"))
	assert.FileExists(t, filepath.Join(at.CompilerCache(), "recent"))
	assert.NoFileExists(t, filepath.Join(at.CompilerCache(), "old"))
}
