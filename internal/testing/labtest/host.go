package labtest

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Host is one of the lab's hosts, such as "h1". Its methods serve programs that are not tests.
type Host string

// Command prepares to run a program as root on the host, without SSH.
func (h Host) Command(argv ...string) *exec.Cmd {
	return lab(append([]string{"on", Dir(), string(h)}, argv...)...)
}

// Run runs a shell script as root on the host and returns its output, less the final newlines.
// A process that it leaves in the background must have its output redirected.
func (h Host) Run(script string) (string, error) {
	var stderr bytes.Buffer
	command := h.Command("sh", "-c", script)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		err = fmt.Errorf("on %s: %s: %w\n%s%s", h, script, err, stdout, &stderr)
	}
	return strings.TrimRight(string(stdout), "\n"), err
}

// StopSSH ends the host's sshd and its connections. Detached processes live on.
func (h Host) StopSSH() error { return runLab("stop-ssh", Dir(), string(h)) }

// StartSSH returns once sshd listens. It does nothing if sshd is running.
func (h Host) StartSSH() error { return runLab("start-ssh", Dir(), string(h)) }

// Reboot kills the host's processes, empties /tmp and /run, and returns once sshd listens again.
func (h Host) Reboot() error { return runLab("reboot", Dir(), string(h)) }

// Run is Host.Run, failing the test if the script fails.
func Run(t testing.TB, host, script string) string {
	t.Helper()
	output, err := Host(host).Run(script)
	require.NoError(t, err)
	return output
}

// StopSSH is Host.StopSSH for a test. sshd is started again when the test ends.
func StopSSH(t testing.TB, host string) {
	t.Helper()
	require.NoError(t, Host(host).StopSSH())
	t.Cleanup(func() { StartSSH(t, host) })
}

// StartSSH is Host.StartSSH for a test.
func StartSSH(t testing.TB, host string) {
	t.Helper()
	require.NoError(t, Host(host).StartSSH())
}

// Reboot is Host.Reboot for a test.
func Reboot(t testing.TB, host string) {
	t.Helper()
	require.NoError(t, Host(host).Reboot())
}
