// Package harness runs the built programs against lab hosts, as an operator would.
package harness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/built"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// Patience bounds every wait. It is long because tests share the machine, and must not be timed.
const Patience = 3 * time.Minute

// Main builds the programs, and runs a package's tests in a lab. The last hosts are the bare ones.
// Anything else to prepare is done first, outside the lab.
func Main(m *testing.M, hosts, bare int, prepare ...func() error) {
	MainWith(m, hosts, bare, nil, prepare...)
}

// MainWith is Main, with more hosts that run other systems.
func MainWith(m *testing.M, hosts, bare int, added []labtest.System, prepare ...func() error) {
	remove := func() {}
	labtest.Main(m, labtest.Options{
		Hosts: hosts, Bare: bare, Added: added,
		Prepare: func() (err error) {
			for _, step := range prepare {
				if err := step(); err != nil {
					return err
				}
			}
			remove, err = built.Build()
			return err
		},
		Cleanup: func() { remove() },
	})
}

// Program is the path of "starter" or "worker".
func Program(name string) string { return built.Program(name) }

// Eventually waits until something has happened.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !happened(); time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}
