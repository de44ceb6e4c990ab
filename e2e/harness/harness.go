// Package harness runs the built programs against lab hosts, as an operator would.
package harness

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

// binVariable names the directory that the programs are built in. If it is set beforehand, test
// packages share one build.
const binVariable = "RIVET_TEST_BIN"

// Patience bounds every wait. It is long because tests share the machine, and must not be timed.
const Patience = 3 * time.Minute

// Main builds the programs, and runs a package's tests in a lab. The last hosts are the bare ones.
func Main(m *testing.M, hosts, bare int) {
	scratch := ""
	labtest.Main(m, labtest.Options{
		Hosts: hosts, Bare: bare,
		Prepare: func() (err error) {
			if os.Getenv(binVariable) == "" {
				if scratch, err = os.MkdirTemp("", "rivet-bin"); err != nil {
					return err
				}
				// Some tests run the programs as a second user.
				if err := os.Chmod(scratch, 0o755); err != nil {
					return err
				}
				_ = os.Setenv(binVariable, scratch)
			}
			return build(os.Getenv(binVariable))
		},
		Cleanup: func() { _ = os.RemoveAll(scratch) },
	})
}

func build(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	command := exec.Command("go", "build", "-tags", "paired", "-ldflags", "-s -w", "-o", dir+"/", "./starter", "./worker")
	command.Dir = labtest.Root()
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, output)
	}
	return nil
}

// Program is the path of "starter" or "worker".
func Program(name string) string { return filepath.Join(os.Getenv(binVariable), name) }

// Eventually waits until something has happened.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
