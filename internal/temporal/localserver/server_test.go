package localserver_test

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/testing/built"
)

const (
	patience = time.Minute
	pause    = 20 * time.Millisecond
)

func TestMain(m *testing.M) { built.Main(m) }

func newStateDir(t *testing.T) string {
	built.NeedServer(t)
	dir := filepath.Join(t.TempDir(), "my 100%? #state")
	t.Cleanup(func() {
		_, err := localserver.Stop(context.Background(), dir)
		assert.NoError(t, err)
	})
	return dir
}

func ensure(t *testing.T, stateDir string) *localserver.Server { return ensureFor(t, stateDir, 0) }

func ensureFor(t *testing.T, stateDir string, idle time.Duration) *localserver.Server {
	server, err := localserver.Ensure(t.Context(), stateDir, idle)
	require.NoError(t, err)
	t.Cleanup(server.Release)
	return server
}

func stop(t *testing.T, stateDir string) (wasRunning bool) {
	wasRunning, err := localserver.Stop(t.Context(), stateDir)
	require.NoError(t, err)
	return wasRunning
}

func ended(server *localserver.Server) func() bool {
	return func() bool { return syscall.Kill(server.PID, 0) != nil }
}

func temporalCLI(t *testing.T, env []string, args ...string) (string, error) {
	command := exec.CommandContext(t.Context(), "temporal", args...)
	command.Env = append([]string{"HOME=" + t.TempDir()}, env...)
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestConcurrentCallersShareOnePrivateServer(t *testing.T) {
	dir := newStateDir(t)
	assert.False(t, stop(t, dir))
	assert.NoDirExists(t, dir)

	pids := make([]int, 16)
	var callers sync.WaitGroup
	for i := range pids {
		callers.Go(func() {
			if server, err := localserver.Ensure(t.Context(), dir, 0); assert.NoError(t, err) {
				pids[i] = server.PID
				server.Release()
			}
		})
	}
	callers.Wait()
	server, running, err := localserver.Find(dir)
	require.NoError(t, err)
	require.True(t, running)
	for _, pid := range pids {
		assert.Equal(t, server.PID, pid)
	}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
		return err
	}))

	output, err := temporalCLI(t, server.Env(), "operator", "namespace", "describe")
	require.NoError(t, err, output)
	assert.Contains(t, output, "720h")
	output, err = temporalCLI(t, server.Env(), "operator", "search-attribute", "list")
	require.NoError(t, err, output)
	for _, name := range localserver.SearchAttributes() {
		assert.Regexp(t, name+` +Keyword`, output)
	}
	assert.True(t, stop(t, dir))
	assert.False(t, stop(t, dir))
}

func TestRestartKeepsLinksAndCopyGetsItsOwn(t *testing.T) {
	dir, copied := newStateDir(t), newStateDir(t)
	first := ensure(t, dir)
	require.NoError(t, os.CopyFS(copied, os.DirFS(dir)))
	require.NoError(t, syscall.Kill(first.PID, syscall.SIGKILL))
	require.Eventually(t, ended(first), patience, pause)

	twin := ensure(t, copied)
	assert.NotEqual(t, first.Address, twin.Address)
	assert.NotEqual(t, first.TLS().Certificates[0].Certificate, twin.TLS().Certificates[0].Certificate)
	second := ensure(t, dir)
	assert.NotEqual(t, first.PID, second.PID)
	assert.Equal(t, first.Env(), second.Env())
	assert.Equal(t, first.UILink("/"), second.UILink("/"))
}

func TestLeaseHoldsOffIdleExit(t *testing.T) {
	const idle = 40 * time.Millisecond
	dir := newStateDir(t)
	// The gaps land on both sides of the moment that the server decides to exit.
	for gap := time.Duration(0); gap < 120*time.Millisecond; gap += 20 * time.Millisecond {
		server := ensureFor(t, dir, idle)
		require.Never(t, ended(server), 200*time.Millisecond, pause)
		server.Release()
		time.Sleep(gap)
	}
	server := ensureFor(t, dir, idle)
	server.Release()
	assert.Eventually(t, ended(server), patience, pause)
}

func TestServerEndsWithItsDirectory(t *testing.T) {
	dir := newStateDir(t)
	server := ensure(t, dir)
	require.NoError(t, os.RemoveAll(dir))
	require.Eventually(t, ended(server), patience, pause)
	_, err := server.Dial(t.Context())
	require.Error(t, err)
	assert.NoDirExists(t, dir)
}

func TestStopEndsFrozenServer(t *testing.T) {
	dir := newStateDir(t)
	server := ensure(t, dir)
	require.NoError(t, syscall.Kill(server.PID, syscall.SIGSTOP))
	assert.True(t, stop(t, dir))
	assert.Eventually(t, ended(server), patience, pause)
}

func TestDamagedDirectories(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"format", "2\n", "newer Rivet"},
		{"temporal.db", "this is no database, though it is long enough to have a header", "not a database"},
		{"temporal.db.new", "half a schema", ""},
		{"server.json", `{"pid":`, ""},
		{"identity.pem", "", ""},
	} {
		t.Run(c.file, func(t *testing.T) {
			dir := newStateDir(t)
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "server"), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "server", c.file), []byte(c.content), 0o600))
			if c.want == "" {
				ensure(t, dir)
				return
			}
			_, err := localserver.Ensure(t.Context(), dir, 0)
			require.ErrorContains(t, err, c.want)
			assert.ErrorContains(t, err, "server.log")
		})
	}
}

// It reads the schema's versions from their source, since importing them would link the server.
func TestStorageFormatMatchesTemporal(t *testing.T) {
	dir, err := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", "go.temporal.io/server/schema/sqlite").Output()
	require.NoError(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "version.go"))
	require.NoError(t, err)
	for _, version := range []string{`const Version = "0.11"`, `const VisibilityVersion = "0.1"`} {
		assert.Contains(t, string(source), version, "Temporal's schema changed: raise storageFormat and migrate existing databases")
	}
}
