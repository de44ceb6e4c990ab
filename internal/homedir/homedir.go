// Package homedir reads paths on this machine as users write them.
package homedir

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Expand makes a path absolute, taking it from base, from ~ or from ~user. As in a shell, a name
// that is no user's stays as it is.
func Expand(base, path string) string {
	if rest, found := strings.CutPrefix(path, "~"); found {
		name, below, _ := strings.Cut(rest, "/")
		path = filepath.Join(cmp.Or(of(name), "~"+name), below)
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// of returns the home directory of a user ("" is the current one), or "" if there is none.
func of(name string) string {
	if dir := os.Getenv("HOME"); name == "" && dir != "" {
		return dir
	}
	account, err := user.Current()
	if name != "" {
		account, err = user.Lookup(name)
	}
	if err != nil {
		return ""
	}
	return account.HomeDir
}
