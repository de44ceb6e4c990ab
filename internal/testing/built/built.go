// Package built gives tests one build of the programs. Its worker is also their Temporal server, so
// that no test has to link one.
package built

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/rivet/rivet/internal/temporal/localserver"
	"github.com/rivet/rivet/internal/testing/labtest"
)

const (
	// dirVariable names the directory to build in. If it is set beforehand, the build is kept.
	dirVariable = "RIVET_TEST_BIN"
	// readyVariable says that the programs there are to be used as they are.
	readyVariable = "RIVET_TEST_BIN_READY"
)

// Program is the path of "starter" or "worker".
func Program(name string) string { return filepath.Join(os.Getenv(dirVariable), name) }

// Build brings the programs up to date. Call remove once the tests are over.
func Build() (remove func(), err error) {
	remove = func() {}
	if os.Getenv(readyVariable) != "" {
		return remove, nil
	}
	if os.Getenv(dirVariable) == "" {
		scratch, err := os.MkdirTemp("", "rivet-bin")
		if err != nil {
			return remove, err
		}
		remove = func() { _ = os.RemoveAll(scratch) }
		// Some tests run the programs as a second user.
		if err := errors.Join(os.Chmod(scratch, 0o755), os.Setenv(dirVariable, scratch)); err != nil {
			return remove, err
		}
	}
	if err := os.MkdirAll(Program(""), 0o755); err != nil {
		return remove, err
	}
	lock := flock.New(Program(".lock"))
	if err := lock.Lock(); err != nil {
		return remove, err
	}
	defer lock.Close()
	if err := Compile(labtest.Root(), Program(""), nil); err != nil {
		return remove, err
	}
	return remove, os.Setenv(readyVariable, "yes") // For a test that runs itself again.
}

// Compile builds a source tree's programs as a release does. No programs means both.
func Compile(source, into string, env []string, programs ...string) error {
	command := exec.Command(filepath.Join(labtest.Root(), "scripts", "build"), append([]string{into}, programs...)...)
	command.Dir, command.Env = source, append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs of %s: %w\n%s", source, err, output)
	}
	return nil
}

// Main runs the tests of a package that starts local Temporal servers, and exits.
func Main(m *testing.M) {
	if labtest.InFastTier() {
		os.Exit(m.Run())
	}
	remove, err := Build()
	if err == nil {
		err = serveFromWorker()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	remove()
	os.Exit(status)
}

// NeedServer is for a helper that starts a local server. It keeps the helper's tests in the slow tier.
func NeedServer(t testing.TB) {
	t.Helper()
	if os.Getenv(readyVariable) == "" {
		t.Fatal("this test needs a Temporal server, so its package's TestMain must call built.Main")
	}
}

func serveFromWorker() error {
	own, err := os.Executable()
	if err != nil {
		return err
	}
	if own, err = filepath.EvalSymlinks(own); err != nil {
		return err
	}
	worker, err := filepath.Rel(filepath.Dir(own), Program("worker"))
	localserver.ServeFrom(worker)
	return err
}
