// Package labtest runs tests among real OpenSSH hosts, on a network with no way out.
//
// scripts/lab makes the hosts. The program is run again on the lab's controller, where h1..hN
// resolve, /etc/ssh/ssh_config names their key, and Facter leaves cloud metadata addresses alone.
package labtest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// ControllerAddress is where hosts reach a server that a test starts.
const ControllerAddress = "10.77.0.1"

// dirVariable is set only inside a lab.
const dirVariable = "RIVET_LAB_DIR"

// System is what a host runs in place of this machine's own system.
type System string

// The systems that a lab can add.
const (
	// Debian13 has Puppet 8, the Resource API, eyaml and stdlib.
	Debian13 System = "debian13"
	// Debian13Bare has no Ruby, curl or wget. Its apt offers Puppet.
	Debian13Bare System = "debian13-bare"
	// BusyBox has no other program but sshd. StopSSH does not work on it.
	BusyBox System = "busybox"
)

// Options describe a lab.
type Options struct {
	// Hosts counts those with this machine's system, h1..hN. Zero gives just the controller.
	Hosts int
	// Bare says how many of them, at the end, have no Ruby or Puppet.
	Bare int
	// Added are more hosts, numbered after those.
	Added []System
	// Prepare runs once, outside the lab and before it starts. The environment it sets is inherited.
	Prepare func() error
	// Cleanup runs once, outside the lab, at the end, even if Prepare failed.
	Cleanup func()
}

// Main runs a package's tests inside a new lab, and exits. The fast tier gets no lab.
func Main(m *testing.M, options Options) {
	if !InFastTier() {
		Enter(options)
	}
	os.Exit(m.Run())
}

// InFastTier reports whether only those tests will run that use no lab and no built program.
func InFastTier() bool { return os.Getenv("RIVET_TEST_TIER") == "fast" }

// Need is for a test or helper that depends on the lab without calling this package, as by logging
// in to h1 or running Puppet. It keeps the test in the slow tier.
func Need() {
	if Dir() == "" {
		panic("this test needs a lab, so its package's TestMain must call labtest.Main")
	}
}

// TakesLong does nothing but put its caller in the slow tier, for tests that need no lab and too much time.
func TakesLong() {}

// Enter returns only inside a lab. Outside, it starts one, runs this program again there with the
// same arguments, takes the lab down and exits with the program's status.
func Enter(options Options) {
	if Dir() != "" {
		return
	}
	status, err := supervise(options)
	if err != nil {
		fmt.Fprintln(os.Stderr, "labtest:", err)
		status = max(status, 1)
	}
	os.Exit(status)
}

// Dir holds the lab's inventory.yaml, hosts.txt, key and known_hosts.
func Dir() string { return os.Getenv(dirVariable) }

// Key is the path of the private key that logs in as root and as deploy.
func Key() string { return filepath.Join(Dir(), "id_ed25519") }

// KnownHosts is the path of the file that lists every host's key.
func KnownHosts() string { return filepath.Join(Dir(), "known_hosts") }

// Root is the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// OnDebian13 is a command line that runs the rest of itself on the controller, among Debian 13's
// programs. The lab must have a Debian13 host.
func OnDebian13() []string { return lab("exec13", Dir()).Args }

func lab(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(Root(), "scripts", "lab"), args...)
}

func runLab(args ...string) error {
	if output, err := lab(args...).CombinedOutput(); err != nil {
		return fmt.Errorf("lab %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

func supervise(options Options) (status int, err error) {
	if options.Cleanup != nil {
		defer options.Cleanup()
	}
	if options.Prepare != nil {
		if err := options.Prepare(); err != nil {
			return 1, err
		}
	}
	// Not TMPDIR, which may be under /var: a host's disk cannot lie inside a tree that it overlays.
	dir := "/tmp/rivet-lab-" + strings.ToLower(rand.Text()[:12])
	// --owner takes the lab down even if this process is killed.
	up := []string{"up", strconv.Itoa(options.Hosts), dir, "--bare", strconv.Itoa(options.Bare), "--owner", strconv.Itoa(os.Getpid())}
	for _, system := range options.Added {
		up = append(up, "--add", string(system))
	}
	if err := runLab(up...); err != nil {
		return 1, err
	}
	status, err = runInside(dir)
	return status, errors.Join(err, runLab("down", dir))
}

func runInside(dir string) (int, error) {
	program, err := os.Executable()
	if err != nil {
		return 1, err
	}
	inner := lab(append([]string{"exec", dir, program}, os.Args[1:]...)...)
	inner.Env = append(os.Environ(), dirVariable+"="+dir)
	inner.Stdin, inner.Stdout, inner.Stderr = os.Stdin, os.Stdout, os.Stderr

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := inner.Start(); err != nil {
		return 1, err
	}
	ended := make(chan error)
	go func() { ended <- inner.Wait() }()
	for {
		select {
		case received := <-signals:
			_ = inner.Process.Signal(received) // fails only if it has just ended
		case err := <-ended:
			if inner.ProcessState.Exited() {
				return inner.ProcessState.ExitCode(), nil
			}
			return 1, err
		}
	}
}
