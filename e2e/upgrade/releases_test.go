package upgrade_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/testing/built"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// releases are the commits whose open work today's programs must finish.
var releases = []string{"46f195fbb5d7aef43f6b078b71cf670017287f68"}

func releaseDir(commit string) string {
	return filepath.Join(labtest.Root(), ".tools", "releases", commit)
}

func buildReleases() error {
	if err := os.MkdirAll(releaseDir(""), 0o755); err != nil {
		return err
	}
	lock := flock.New(releaseDir("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	for _, commit := range releases {
		if _, err := os.Stat(releaseDir(commit)); err == nil {
			continue
		}
		if err := buildRelease(commit); err != nil {
			return err
		}
	}
	return nil
}

// buildRelease uses today's compiler settings, so the dependencies that the two share are compiled once.
func buildRelease(commit string) error {
	scratch, err := os.MkdirTemp("", "rivet-source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	archive := filepath.Join(scratch, "source.tar")
	if output, err := exec.Command("git", "-C", labtest.Root(), "archive", "--output", archive, commit).CombinedOutput(); err != nil {
		return fmt.Errorf("these tests build release %.7s from the repository's history, which this copy lacks. "+
			"Use a full clone, or run `git fetch --unshallow`. git archive: %w\n%s", commit, err, output)
	}
	if output, err := exec.Command("tar", "-C", scratch, "-xf", archive).CombinedOutput(); err != nil {
		return fmt.Errorf("unpacking release %.7s: %w\n%s", commit, err, output)
	}
	unfinished := releaseDir(commit + ".part")
	if err := built.Compile(scratch, unfinished, []string{"VERSION=" + commit[:7]}); err != nil {
		return errors.Join(err, os.RemoveAll(unfinished))
	}
	return os.Rename(unfinished, releaseDir(commit))
}
