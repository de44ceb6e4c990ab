package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
)

func TestUploadKeepsNamesBytesAndModes(t *testing.T) {
	files := awkwardTree()
	source := files.writeIn(t, t.TempDir())
	require.NoError(t, os.Chmod(source+"/binary", 0o777))
	require.NoError(t, os.Mkdir(source+"/hollow", 0o550))
	check := func(t *testing.T) {
		destination := t.TempDir() + "/there"
		mustSend(t, pinned(t, source), destination)
		files.assertIn(t, destination)
		for name, want := range map[string]fs.FileMode{"binary": 0o755, "big": 0o644, "hollow": fs.ModeDir | 0o750} {
			info, err := os.Stat(destination + "/" + name)
			require.NoError(t, err)
			assert.Equal(t, want, info.Mode(), name)
		}
	}
	onEveryKindOfTarget(t, check)
	t.Run("a tar that gives up", func(t *testing.T) {
		newToolbox(t, installed(t)).wrap("tar", `head -c 10000 | "$real" "$@"; exit 1`)
		check(t)
	})
}

func TestUploadLandsWhereMvWouldPutIt(t *testing.T) {
	source := pinned(t, tree{"f": "new"}.writeIn(t, t.TempDir())+"/f")
	for destination, lands := range map[string]string{"~": "f", "~/": "f", "~/dir": "dir/f", "~/dir/": "dir/f", "~/dir/old": "dir/old", "~/g": "g"} {
		want := tree{"dir/old": "old"}
		home := want.writeIn(t, t.TempDir())
		t.Setenv("HOME", home)
		mustSend(t, source, destination)
		want[lands] = "new"
		want.assertIn(t, home)
	}
}

func TestUploadOfAChangedSourceLeavesTheDestinationAlone(t *testing.T) {
	for name, edit := range map[string][2]string{
		"longer": {"port=80", "port=8443"}, "shorter": {"port=80", "port"}, "same size": {"port=80", "port=81"}, "filled": {"", "x"},
		"large": {strings.Repeat("a", 1<<20), strings.Repeat("a", 1<<20-1) + "b"},
	} {
		for _, sent := range []string{"app", "app/conf"} {
			t.Run(name+" "+sent, func(t *testing.T) {
				dir := tree{"app/conf": edit[0]}.writeIn(t, t.TempDir())
				source := pinned(t, dir+"/"+sent)
				tree{"app/conf": edit[1]}.writeIn(t, dir)
				before := tree{"conf": "old"}
				destination := before.writeIn(t, t.TempDir())

				result, err := send(t, source, destination)
				require.NoError(t, err)
				require.NotNil(t, result.Failure)
				assert.Contains(t, result.Failure.Msg, `conf" has changed since the run began`)
				assert.False(t, result.Started)
				before.assertIn(t, destination)
			})
		}
	}
}

func TestAStoreThatIsDownDoesNotFailTheTarget(t *testing.T) {
	source, down := pinned(t, tree{"f": "x"}.writeIn(t, t.TempDir())), fmt.Errorf("the store is down: %w", io.ErrUnexpectedEOF)
	source.Open = func(record.FileEntry) (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(down)), nil }
	_, err := send(t, source, t.TempDir())
	assert.ErrorIs(t, err, down)
}

func TestManyFilesStartFewProcesses(t *testing.T) {
	files, log := smallFiles(200), t.TempDir()+"/log"
	source := files.writeIn(t, t.TempDir())
	for _, withTar := range []bool{true, false} {
		t.Run(fmt.Sprint("tar ", withTar), func(t *testing.T) {
			box := newToolbox(t, installed(t))
			for _, tool := range plainTools {
				box.wrap(tool, `echo >>`+log+`; exec "$real" "$@"`)
			}
			if !withTar {
				box.remove("tar")
			}
			there, back := t.TempDir()+"/there", t.TempDir()
			mustSend(t, pinned(t, source), there)
			_, err := fetch(t, there, back)
			require.NoError(t, err)
			files.assertIn(t, back+"/there")
			started, err := os.ReadFile(log)
			require.NoError(t, errors.Join(err, os.Remove(log)))
			assert.Less(t, len(started), len(files)/2)
		})
	}
}

func BenchmarkSmallFiles(b *testing.B) {
	source := smallFiles(2000).writeIn(b, b.TempDir())
	b.Run("upload", func(b *testing.B) {
		for b.Loop() {
			mustSend(b, pinned(b, source), b.TempDir())
		}
	})
	b.Run("download", func(b *testing.B) {
		for b.Loop() {
			_, err := fetch(b, source, b.TempDir())
			require.NoError(b, err)
		}
	})
}
