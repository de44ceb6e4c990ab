package release

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/rivet/rivet/internal/testing/labtest"
)

const module = "github.com/rivet/rivet"

func run(dir string, env []string, argv ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir, command.Env, command.Stderr = dir, append(os.Environ(), env...), &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(argv, " "), err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout)), err
}

func buildAll() error {
	dir, err := os.MkdirTemp("", "rivet-release")
	if err != nil {
		return err
	}
	_ = os.Setenv(buildsVariable, dir)
	_, err = run(labtest.Root(), nil, "make", "dist", "PLATFORMS=host", "COMPRESSION=1", "VERSION="+distVersion, "DIST_DIR="+built("dist"))
	return errors.Join(err, goInstall())
}

// installVersion is new for each test run, as Go caches a version's files, and even the list of them.
func installVersion() string { return "v0.0.1-" + filepath.Base(built()) }

// goInstall tags the working tree in a new repository, and installs from there. One program is enough,
// as the packaged worker is built from the same files.
func goInstall() error {
	repository := built("rivet.git")
	env := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_DIR=" + repository, "GIT_WORK_TREE=" + labtest.Root()}
	for _, arguments := range [][]string{
		{"init"}, {"add", "--all"},
		{"-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "--message", "Snapshot"},
		{"tag", installVersion()},
	} {
		if _, err := run(labtest.Root(), env, append([]string{"git"}, arguments...)...); err != nil {
			return err
		}
	}
	tags, err := run(labtest.Root(), nil, "scripts/build", "--server-tags")
	if err != nil {
		return err
	}
	_, err = run(built(), []string{
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
		"GOPRIVATE=" + module, "GOSUMDB=off", "GOBIN=" + built("gobin"), "CGO_ENABLED=0",
	}, "go", "install", "-modcacherw", "-tags", tags, "-ldflags=-s -w", module+"/starter@"+installVersion())
	return errors.Join(err, forgetModule())
}

// forgetModule takes the snapshot out of the module cache, which is shared to save compiling Temporal.
func forgetModule() error {
	cache, err := run("/", nil, "go", "env", "GOMODCACHE")
	if err != nil {
		return err
	}
	stale, _ := filepath.Glob(filepath.Join(cache, "cache", "download", module, "@v", installVersion()+".*"))
	stale = append(stale, filepath.Join(cache, module+"@"+installVersion()), filepath.Join(cache, "cache", "download", module, "@v", "list"))
	clones, _ := filepath.Glob(filepath.Join(cache, "cache", "vcs", "*.info"))
	for _, info := range clones {
		if remote, _ := os.ReadFile(info); strings.HasSuffix(string(remote), module) {
			stale = append(stale, info, strings.TrimSuffix(info, ".info"))
		}
	}
	for _, path := range stale {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
