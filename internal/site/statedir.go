package site

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/rivet/rivet/internal/bolt/project"
	"github.com/rivet/rivet/internal/bolt/yamlfile"
)

// defaultStateDir is .rivet in the project, or for a read-only project a directory of the user's.
// State stays where it was begun for as long as it can, since open runs are in it.
func defaultStateDir(found *project.Project, stateHome string, warn yamlfile.Warn) string {
	inside, outside := filepath.Join(found.Dir, ".rivet"), userStateDir(found, stateHome)
	info, err := os.Stat(inside)
	switch {
	case err == nil && isOurs(info) && !isReadOnly(inside):
		return inside
	case err == nil && isOurs(info) && isReadOnly(found.Dir):
		warn.Printf("%s is read-only, so its runs and facts are not shown. State is kept in %s.", inside, outside)
		return outside
	case isReadOnly(found.Dir), err != nil && exists(outside):
		return outside
	}
	return inside
}

// userStateDir is named after the project's real path, so that two checkouts share nothing.
func userStateDir(found *project.Project, stateHome string) string {
	if !filepath.IsAbs(stateHome) { // XDG's rule for a relative path is to ignore it
		stateHome = found.Path("~/.local/state")
	}
	physical, _ := filepath.EvalSymlinks(found.Dir) // The user's own project need not exist.
	physical = cmp.Or(physical, found.Dir)
	digest := sha256.Sum256([]byte(physical))
	return filepath.Join(stateHome, "rivet", fmt.Sprintf("%.32s-%x", filepath.Base(physical), digest[:6]))
}

// UserCacheDir is for what can be made again. It is empty for a user who has no home to write to.
func UserCacheDir() string {
	cache, err := os.UserCacheDir()
	for dir := cache; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && isOurs(info) && !isReadOnly(dir) && info.Mode()&fs.ModeSticky == 0 {
			return filepath.Join(cache, "rivet")
		} else if err == nil {
			break
		}
	}
	return ""
}

// writable returns a file that Bolt keeps in the project, or its stand-in in the state directory.
func (s *Site) writable(path string) string {
	if isReadOnly(filepath.Dir(path)) && unix.Access(path, unix.W_OK) != nil {
		return filepath.Join(s.StateDir, filepath.Base(path))
	}
	return path
}

func isReadOnly(path string) bool {
	err := unix.Access(path, unix.W_OK)
	return errors.Is(err, unix.EROFS) || errors.Is(err, fs.ErrPermission)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isOurs(info fs.FileInfo) bool {
	owner, ok := info.Sys().(*syscall.Stat_t)
	return !ok || int(owner.Uid) == os.Geteuid()
}
