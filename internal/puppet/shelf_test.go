package puppet

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// shelf is a target's cache on this machine. It takes Ruby alone, and no Puppet.
type shelf struct {
	t   *testing.T
	dir string
}

// receive does what the journal does before a job starts.
func (s shelf) receive(bundle Bundle) {
	s.t.Helper()
	for _, file := range bundle.files() {
		path := filepath.Join(s.dir, file.Path)
		if _, err := os.Stat(path); err != nil {
			require.NoError(s.t, os.WriteFile(path, readAll(s.t, file.Open), 0o600))
		} else {
			require.NoError(s.t, exec.CommandContext(s.t.Context(), "touch", path).Run())
		}
	}
}

// open unpacks a bundle in a process that uses it until release. It gives the directory, or an error's text.
func (s shelf) open(bundle Bundle) (dir string, release func()) {
	s.t.Helper()
	var code []byte
	for _, part := range []string{"header", "archive", "shelf", "bundle"} {
		source, err := sources.ReadFile("ruby/" + part + ".rb")
		require.NoError(s.t, err)
		code = append(code, source...)
	}
	code = append(code, "puts((Rivet::Bundle.new(JSON.parse(ARGV[0])).unpack rescue $!)); STDOUT.flush; STDIN.read"...)
	ruby := exec.CommandContext(s.t.Context(), "ruby", "--disable-gems", "-EUTF-8", "-rjson", "-rtmpdir", "-e", string(code), encode(s.t, bundle.cached()))
	ruby.Env, ruby.Stderr = append(os.Environ(), "RIVET_CACHE="+s.dir), os.Stderr
	stdin, err := ruby.StdinPipe()
	require.NoError(s.t, err)
	stdout, err := ruby.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, ruby.Start())
	dir, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(s.t, err)
	return strings.TrimSpace(dir), func() {
		require.NoError(s.t, stdin.Close())
		require.NoError(s.t, ruby.Wait())
	}
}

func (s shelf) use(bundle Bundle) string {
	s.t.Helper()
	s.receive(bundle)
	dir, release := s.open(bundle)
	release()
	return dir
}

func (s shelf) file(archive Archive) string { return filepath.Join(s.dir, archive.Digest+".tar.gz") }

func (s shelf) count(pattern string) int {
	found, err := filepath.Glob(filepath.Join(s.dir, pattern))
	require.NoError(s.t, err)
	return len(found)
}

func edition(t *testing.T, text any) Bundle {
	t.Helper()
	return newProject(t, map[string]string{"lib/steady.rb": "#!steady", "files/é/edited": fmt.Sprint(text)}).bundle(t, ApplyBundle)
}

func TestEditsDoNotPileUpOnATarget(t *testing.T) {
	cache := shelf{t, t.TempDir()}
	busy, sent := edition(t, "busy"), edition(t, "sent")
	cache.receive(busy)
	busyDir, release := cache.open(busy)
	defer release()
	cache.receive(sent) // Its job has yet to start.

	var last string
	for i := range 8 {
		last = cache.use(edition(t, i))
	}
	assert.Equal(t, 6+1, cache.count("*.modules.d"), "the latest, and the one in use")
	assert.Equal(t, 1+6+2, cache.count("*.tar.gz"), "the plugins, the latest files, and those of the two other jobs")
	assert.Equal(t, 1+6+1, cache.count("*.files.d"))

	var steady []os.FileInfo
	for dir, want := range map[string]string{last: "7", busyDir: "busy"} {
		content, err := os.ReadFile(filepath.Join(dir, "site/files/é/edited"))
		require.NoError(t, err)
		assert.Equal(t, want, string(content))
		info, err := os.Stat(filepath.Join(dir, "site/lib/steady.rb"))
		require.NoError(t, err)
		steady = append(steady, info)
	}
	assert.True(t, os.SameFile(steady[0], steady[1]), "what did not change takes its space once")
	assert.EqualValues(t, 0o755, steady[0].Mode())
}

func TestALargeBundleMakesWayForAnother(t *testing.T) {
	cache := shelf{t, t.TempDir()}
	large := edition(t, "large")
	largeDir := cache.use(large)
	// An archive's last four bytes say how much it holds.
	require.NoError(t, os.WriteFile(cache.file(large[1]), binary.LittleEndian.AppendUint32(nil, 600<<20), 0o600))
	firstRelease, abandoned := filepath.Join(cache.dir, "a.modules.d"), filepath.Join(cache.dir, "staging-1")
	require.NoError(t, os.Mkdir(firstRelease, 0o700))
	require.NoError(t, os.Mkdir(abandoned, 0o700))
	for path, age := range map[string]time.Duration{cache.file(large[1]): time.Hour, firstRelease: 25 * time.Hour} {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-age)))
	}

	assert.DirExists(t, cache.use(edition(t, "next")))
	for _, gone := range []string{largeDir, firstRelease, abandoned} {
		assert.NoDirExists(t, gone)
	}
	assert.NoFileExists(t, cache.file(large[1]))
	assert.Equal(t, 2, cache.count("*.files.d"))
}

func TestADamagedArchiveIsSentAgain(t *testing.T) {
	bundle := edition(t, "whole")
	whole := readAll(t, bundle[1].Open)
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-6] ^= 1
	for _, damaged := range [][]byte{nil, whole[:len(whole)/2], flipped} {
		cache := shelf{t, t.TempDir()}
		require.NoError(t, os.WriteFile(cache.file(bundle[1]), damaged, 0o600))
		assert.Contains(t, cache.use(bundle), "were damaged")
		assert.FileExists(t, filepath.Join(cache.use(bundle), "site/files/é/edited"))
	}
}
