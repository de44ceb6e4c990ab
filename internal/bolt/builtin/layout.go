package builtin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// LayOut returns a private directory that holds the built-in modules. It is named after its
// contents and mended on every call, so releases and processes can share the place.
//
// behind maps a module's name to another copy of it. Whatever that has and the built-in lacks is
// linked in, so that a built-in hides only the names that it defines.
func LayOut(behind map[string]string) (dir string, err error) {
	links := linksTo(behind)
	digest := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files())) {
		fmt.Fprintf(digest, "%q %d %s", name, len(files()[name]), files()[name])
	}
	fmt.Fprintf(digest, "%q", links) // Maps are printed in the order of their keys.

	for _, home := range homes() {
		dir = filepath.Join(home, fmt.Sprintf("builtin-%.8x", digest.Sum(nil)))
		if err = makePrivate(home); err == nil {
			err = fill(dir, links)
		}
		if err == nil {
			return dir, nil
		}
	}
	return "", err
}

// homes are the places to try. Under sudo, HOME may be another user's, where nothing should be made.
func homes() (dirs []string) {
	if cache, err := os.UserCacheDir(); err == nil && isOurs(os.Stat(os.Getenv("HOME"))) {
		dirs = append(dirs, filepath.Join(cache, "rivet"))
	}
	temporary, _ := filepath.Abs(os.TempDir()) // If that fails, so does making the directory.
	return append(dirs, filepath.Join(temporary, fmt.Sprint("rivet-cache-", os.Geteuid())))
}

func isOurs(info fs.FileInfo, err error) bool {
	if err != nil {
		return false
	}
	owner, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(owner.Uid) == os.Geteuid()
}

// makePrivate refuses a directory in which another user could change what is run.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if !isOurs(info, err) || !isOurs(os.Lstat(dir)) {
		return fmt.Errorf("%s belongs to another user", dir)
	}
	if info.Mode().Perm() != 0o700 {
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// linksTo maps the paths that only the other copies have to where they are.
func linksTo(behind map[string]string) map[string]string {
	dirs := map[string]bool{}
	for name := range files() {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	links := map[string]string{}
	for dir := range dirs {
		module, within, _ := strings.Cut(dir, "/")
		if behind[module] == "" {
			continue
		}
		entries, _ := os.ReadDir(filepath.Join(behind[module], within)) // It need not have this folder.
		for _, entry := range entries {
			if name := path.Join(dir, entry.Name()); !dirs[name] && files()[name] == nil {
				links[name] = filepath.Join(behind[module], within, entry.Name())
			}
		}
	}
	return links
}

func fill(dir string, links map[string]string) error {
	for name, text := range files() {
		if found, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(found, text) {
			if err := write(dir, name, text); err != nil {
				return err
			}
		}
	}
	for name, original := range links {
		if err := os.Symlink(original, filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// write does not sync, as the next call of fill notices what a power cut spoilt.
func write(dir, name string, text []byte) error {
	final := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(final), 0o700); err != nil {
		return err
	}
	fresh, err := os.CreateTemp(dir, ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(fresh.Name())
	_, err = fresh.Write(text)
	if err = cmp.Or(err, fresh.Close()); err != nil {
		return err
	}
	return os.Rename(fresh.Name(), final)
}
