// Package checkout asks git which commit a project is at. A repository's own settings can name
// programs, so git is run in a way that starts none of them, writes nothing and cannot hang.
package checkout

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rivet/rivet/internal/record"
)

// patience bounds the search for changes, and then the search for the commit alone.
const patience = 2 * time.Second

// Read returns nil if dir is in no commit, or git cannot say. Changes to the files that are named
// as generated, by absolute path or by their name in any directory, leave the tree clean.
func Read(ctx context.Context, dir string, generated ...string) *record.Checkout {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil
	}
	tree, found := find(dir)
	if !found {
		return nil
	}
	bounded, stop := context.WithTimeout(ctx, patience)
	defer stop()
	if dir != tree.top && tree.ignores(bounded, dir) {
		return nil
	}
	if commit, dirty, err := tree.status(bounded, generated); err == nil && commit == "(initial)" {
		return nil
	} else if err == nil {
		return &record.Checkout{Commit: commit, Dirty: &dirty}
	}
	bounded, stop = context.WithTimeout(ctx, patience)
	defer stop()
	commit, err := tree.git(bounded, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return nil
	}
	return &record.Checkout{Commit: strings.TrimSpace(commit)}
}

// workTree is a repository's files, with the settings that overrule its own.
type workTree struct {
	top      string
	settings [][2]string
}

// find spares a project that is in no repository the start of a process.
func find(dir string) (workTree, bool) {
	for top := dir; ; top = filepath.Dir(top) {
		if marker := filepath.Join(top, ".git"); ownerOf(marker) >= 0 {
			// Whoever owns the project is trusted with its code. A stranger's repository above it is not.
			return workTree{top: top}, slices.Contains([]int{ownerOf(dir), os.Geteuid()}, ownerOf(marker))
		}
		if top == filepath.Dir(top) {
			return workTree{}, false
		}
	}
}

// ownerOf is -1 for what is not there.
func ownerOf(path string) int {
	if info, err := os.Lstat(path); err == nil {
		if stat, isUnix := info.Sys().(*syscall.Stat_t); isUnix {
			return int(stat.Uid)
		}
	}
	return -1
}

func (w workTree) git(ctx context.Context, arguments ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", arguments...)
	command.Dir, command.WaitDelay = w.top, 100*time.Millisecond
	// A git hook that deploys has variables which point at another repository.
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	settings := append([][2]string{{"safe.directory", w.top}, {"core.fsmonitor", ""}, {"core.hooksPath", os.DevNull}}, w.settings...)
	// With no protocol allowed, a partial clone fetches nothing.
	command.Env = append(command.Env, "GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_CONFIG_COUNT="+strconv.Itoa(len(settings)))
	for i, setting := range settings {
		command.Env = append(command.Env, "GIT_CONFIG_KEY_"+strconv.Itoa(i)+"="+setting[0], "GIT_CONFIG_VALUE_"+strconv.Itoa(i)+"="+setting[1])
	}
	output, err := command.Output()
	return string(output), err
}

func (w workTree) ignores(ctx context.Context, dir string) bool {
	_, err := w.git(ctx, "check-ignore", "--quiet", "--", dir)
	return err == nil
}

// withoutFilters turns off those that the repository defines. The user's own, such as LFS, stay.
func (w workTree) withoutFilters(ctx context.Context) (workTree, error) {
	listing, err := w.git(ctx, "config", "--list", "--show-scope", "--name-only", "--null")
	for pair := range slices.Chunk(strings.Split(listing, "\x00"), 2) {
		if len(pair) == 2 && strings.HasPrefix(pair[1], "filter.") && pair[0] != "system" && pair[0] != "global" {
			filter := pair[1][:strings.LastIndexByte(pair[1], '.')]
			w.settings = append(w.settings, [2]string{pair[1], ""}, [2]string{filter + ".required", "false"})
		}
	}
	return w, err
}

func (w workTree) status(ctx context.Context, generated []string) (commit string, dirty bool, err error) {
	if w, err = w.withoutFilters(ctx); err != nil {
		return "", false, err
	}
	arguments := []string{"status", "--porcelain=v2", "--branch", "-z", "--no-ahead-behind", "--no-renames",
		"--untracked-files=normal", "--ignore-submodules=dirty", "--", "."}
	for _, path := range generated {
		if !filepath.IsAbs(path) {
			arguments = append(arguments, ":(exclude,glob)**/"+path, ":(exclude,glob)**/"+path+"/**")
		} else if inside, isInside := w.relative(path); isInside {
			arguments = append(arguments, ":(exclude,literal)"+inside)
		}
	}
	listing, err := w.git(ctx, arguments...)
	for line := range strings.SplitSeq(listing, "\x00") {
		if id, isCommit := strings.CutPrefix(line, "# branch.oid "); isCommit {
			commit = id
		} else if line != "" && line[0] != '#' {
			return commit, true, err
		}
	}
	if err == nil {
		dirty, err = w.hasDirtySubmodule(ctx, generated)
	}
	return commit, dirty, err
}

// relative takes a path that need not exist. The top itself is not inside.
func (w workTree) relative(path string) (inside string, isInside bool) {
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	inside, err := filepath.Rel(w.top, path)
	return inside, err == nil && inside != "." && filepath.IsLocal(inside)
}

// hasDirtySubmodule looks in each one as git would, but that would run the submodule's own filters.
func (w workTree) hasDirtySubmodule(ctx context.Context, generated []string) (bool, error) {
	if ownerOf(filepath.Join(w.top, ".gitmodules")) < 0 {
		return false, nil
	}
	listing, err := w.git(ctx, "ls-files", "--stage", "-z")
	for line := range strings.SplitSeq(listing, "\x00") {
		const submoduleMode = "160000 "
		_, path, _ := strings.Cut(line, "\t")
		if top := filepath.Join(w.top, path); strings.HasPrefix(line, submoduleMode) && ownerOf(filepath.Join(top, ".git")) >= 0 {
			if _, dirty, err := (workTree{top: top}).status(ctx, generated); dirty || err != nil {
				return dirty, err
			}
		}
	}
	return false, err
}
