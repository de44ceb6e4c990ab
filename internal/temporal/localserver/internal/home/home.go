// Package home is the local server's directory: what the server and its clients agree on.
//
// Liveness is always a file lock, never a file's content, so nothing here goes stale after a
// crash, a reboot or a copy.
package home

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// Flag is the first argument of a process spawned as the server. Then come the
	// directory and the idle time.
	Flag = "--rivet-local-server"
	// ReadyFD is a pipe that the server closes once it serves.
	ReadyFD = 3
	// LockRetry is how often a held lock is tried again.
	LockRetry = 2 * time.Millisecond

	// Name is the directory's within a state directory. Database and Format are the files in it that last.
	Name     = "server"
	Database = "temporal.db"
	Format   = "format"

	// Host is the only address that the server listens on.
	Host = "127.0.0.1"
	// TokenParameter carries the Web UI's token in a link.
	TokenParameter = "rivet-token"
)

// Dir is the absolute path of the server's directory.
type Dir string

// In names the server's directory within a state directory, which need not exist.
func In(stateDir string) (Dir, error) {
	path, err := filepath.Abs(stateDir)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return Dir(filepath.Join(path, Name)), nil
}

// Create makes the directory, or makes an existing one private.
func Create(stateDir string) (Dir, error) {
	if err := os.MkdirAll(filepath.Join(stateDir, Name), 0o700); err != nil {
		return "", err
	}
	dir, err := In(stateDir)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(string(dir))
	if err != nil {
		return "", err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s belongs to another user (uid %d); set RIVET_STATE_DIR to a directory of your own", dir, stat.Uid)
	}
	return dir, os.Chmod(string(dir), 0o700)
}

// Path names a file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Log holds the server's stdout and stderr.
func (d Dir) Log() string { return d.Path("server.log") }

// OldLog holds what was last moved out of Log.
func (d Dir) OldLog() string { return d.Path("server.log.1") }

// Lease is locked shared by clients, and exclusively by a server about to exit for idleness.
// Its modification time is when a client last left.
func (d Dir) Lease() string { return d.Path("lease.lock") }

// Control is locked by whoever starts or stops the server.
func (d Dir) Control() string { return d.Path("control.lock") }

// Stopped exists after a deliberate stop.
func (d Dir) Stopped() string { return d.Path("stopped") }

// WriteFile replaces a file durably, all at once.
func (d Dir) WriteFile(path string, content []byte) error {
	if err := renameio.WriteFile(path, content, 0o600, renameio.WithTempDir(string(d))); err != nil {
		return err
	}
	return flush(string(d))
}

// Install moves a finished draft into place, so that a crash leaves all of it or none.
func (d Dir) Install(draft, path string) error {
	if err := flush(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return flush(string(d))
}

func flush(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return file.Sync()
}
