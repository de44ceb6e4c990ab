package transfer

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/shell"
	"github.com/rivet/rivet/internal/remote/transport"
)

// tree maps paths to content.
type tree map[string]string

func (files tree) writeIn(t testing.TB, dir string) string {
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func (files tree) assertIn(t *testing.T, dir string) {
	t.Helper()
	found := tree{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			found[strings.TrimPrefix(path, dir+"/")] = string(content)
		}
		return err
	}))
	assert.ElementsMatch(t, slices.Collect(maps.Keys(files)), slices.Collect(maps.Keys(found)))
	for name, content := range files {
		assert.True(t, content == found[name], "%q has %d bytes, from %.20q", name, len(found[name]), found[name])
	}
}

func random(size int) string {
	content := make([]byte, size)
	_, _ = rand.Read(content)
	return string(content)
}

func awkwardTree() tree {
	return tree{
		"big": random(downloadChunk + 1), "exact": random(downloadChunk), "binary": random(4096), "empty": "", "-n": "-n",
		"it's $(here)/a\nb\\": `%s \101 \c '` + "\x00" + "7\n\n", "caf\xe9": "latin", "._x": "+", strings.Repeat("long/", 60) + "x": "deep",
	}
}

func smallFiles(count int) tree {
	files := tree{}
	for i := range count {
		files[fmt.Sprintf("d%d/f%d", i%4, i)] = random(4096)
	}
	return files
}

// toolbox becomes the target's whole PATH.
type toolbox struct {
	t   testing.TB
	dir string
}

var plainTools = strings.Fields("cat chmod dd find head id ls mkdir mkfifo mv printf rm setsid sleep stat tail tar touch tr wc")

func newToolbox(t testing.TB, locate func(tool string) string) toolbox {
	box := toolbox{t, t.TempDir()}
	for _, tool := range plainTools {
		require.NoError(t, os.Symlink(locate(tool), filepath.Join(box.dir, tool)))
	}
	t.Setenv("PATH", box.dir)
	return box
}

func installed(t testing.TB) func(string) string {
	return func(tool string) string {
		path, err := exec.LookPath(tool)
		require.NoError(t, err)
		return path
	}
}

func (b toolbox) remove(tool string) { require.NoError(b.t, os.Remove(filepath.Join(b.dir, tool))) }

// wrap replaces a tool with a script, in which $real is the tool.
func (b toolbox) wrap(tool, script string) {
	path := filepath.Join(b.dir, tool)
	original, err := os.Readlink(path)
	require.NoError(b.t, err)
	b.remove(tool)
	// No child may inherit the file while it is open for writing, or it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(b.t, os.WriteFile(path, []byte("#!/bin/sh\nreal="+original+"\n"+script+"\n"), 0o755))
}

// onEveryKindOfTarget runs a test with the tools that different targets have.
func onEveryKindOfTarget(t *testing.T, test func(*testing.T)) {
	for name, equip := range map[string]func(*testing.T){
		"GNU":     func(*testing.T) {},
		"BusyBox": func(t *testing.T) { newToolbox(t, func(string) string { return installed(t)("busybox") }) },
		"no tar or stat": func(t *testing.T) {
			box := newToolbox(t, installed(t))
			box.remove("tar")
			box.remove("stat")
		},
	} {
		t.Run(name, func(t *testing.T) {
			equip(t)
			test(t)
		})
	}
}

func here(t testing.TB) (*transport.Pool, *target.Target) {
	pool := transport.NewPool(transport.Config{})
	t.Cleanup(pool.Close)
	return pool, &target.Target{Name: "here", Transport: target.Local, Options: target.Options{Tmpdir: t.TempDir()}}
}

func pinned(t testing.TB, path string) Source {
	source, err := List(path)
	require.NoError(t, err)
	require.NoError(t, source.Pin(t.Context()))
	return source
}

type firstClaim struct{}

func (firstClaim) Confirm(_ context.Context, token string) (journal.Claim, error) {
	return journal.Claim{Token: token}, nil
}

func send(t testing.TB, source Source, destination string) (result journal.Result, err error) {
	pool, host := here(t)
	upload := NewUpload(host, source, destination)
	err = (&journal.Runner{Pool: pool}).Run(t.Context(), journal.Operation{
		ID: "upload", Host: host, Home: t.TempDir(), Job: upload.Job, Fill: upload.Fill, Ledger: firstClaim{},
		Keep: func(kept journal.Result) error { result = kept; return nil },
	})
	require.Eventually(t, func() bool { _, err := os.Stat(upload.Job.WorkDir); return err != nil },
		30*time.Second, time.Millisecond, "the staged files are removed")
	return result, err
}

func mustSend(t testing.TB, source Source, destination string) {
	t.Helper()
	result, err := send(t, source, destination)
	require.NoError(t, err)
	require.Nil(t, result.Failure)
	require.Zero(t, result.ExitCode, "%s", result.Stderr)
}

func fetch(t testing.TB, source, dir string) (fetched Fetched, err error) {
	pool, host := here(t)
	remote, err := shell.Open(t.Context(), pool, host, "")
	require.NoError(t, err)
	defer remote.Close()
	err = Save(dir, func(sink Sink) (err error) {
		fetched, err = Download(t.Context(), remote, source, sink)
		return err
	})
	return fetched, err
}
