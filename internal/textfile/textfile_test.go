package textfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
)

func TestEveryReaderDecodesAlike(t *testing.T) {
	for _, saved := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		text, err := UTF8([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, "é\n", string(text))
		assert.Equal(t, text, Decode([]byte(saved)))
	}
	latin1 := []byte("a\ncaf\xe9\n")
	assert.Equal(t, latin1, Decode(latin1))
	_, err := Named("f", latin1)
	assert.ErrorContains(t, err, "f: line 2 is not UTF-8")
}

func TestReadBytesStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big.yaml")
	_, err := ReadBytes(path)
	assert.ErrorContains(t, err, "Could not read "+path+": no such file")

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, MaxSize))
	raw, err := ReadBytes(path)
	require.NoError(t, err)
	assert.Equal(t, MaxSize, len(raw))

	require.NoError(t, os.Truncate(path, MaxSize+1))
	for _, tooBig := range []string{path, "/dev/zero"} {
		_, err = ReadBytes(tooBig)
		assert.ErrorContains(t, err, "limit of 64 MiB")
		assert.True(t, fault.Is(err, fault.File))
	}
}
