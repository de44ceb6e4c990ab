package labtest_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

// fateVariable makes this binary a program that enters a lab of its own and ends badly.
const fateVariable = "LABTEST_FATE"

func TestMain(m *testing.M) {
	if fate := os.Getenv(fateVariable); fate != "" {
		labtest.Enter(labtest.Options{})
		fmt.Println(labtest.Dir())
		if fate == "panic" {
			panic(fate)
		}
		time.Sleep(time.Hour)
	}
	labtest.Main(m, labtest.Options{Hosts: 2, Bare: 1, Prepare: func() error { return os.Setenv("PREPARED", "outside") }})
}

func ssh(destination, script string) (string, error) {
	output, err := exec.Command("ssh", "-o", "BatchMode=yes", destination, script).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

func TestControllerIsSealedOff(t *testing.T) {
	labtest.Need()
	assert.Equal(t, "outside", os.Getenv("PREPARED"))
	routes, err := exec.Command("ip", "route", "show", "default").Output()
	require.NoError(t, err)
	assert.Empty(t, routes)
	blocklist, err := os.ReadFile("/etc/facter/facter.conf")
	require.NoError(t, err)
	assert.Contains(t, string(blocklist), "EC2")
}

func TestOnlyBareHostsLackPuppet(t *testing.T) {
	assert.Equal(t, "/usr/bin/puppet", labtest.Run(t, "h1", "command -v puppet"))
	assert.Empty(t, labtest.Run(t, "h2", "which ruby facter puppet || true"))
	assert.Contains(t, labtest.Run(t, "h2", "cat /etc/facter/facter.conf"), "EC2")
}

func TestOutageSparesDetachedProcesses(t *testing.T) {
	pid, err := ssh("deploy@h1", "setsid sleep 600 </dev/null >/dev/null 2>&1 & echo $!")
	require.NoError(t, err, pid)
	session := exec.Command("ssh", "deploy@h1", "echo in; sleep 600")
	startAndReadLine(t, session)

	labtest.StopSSH(t, "h1")
	require.Error(t, session.Wait())
	refusal, _ := ssh("h1", "true")
	assert.Contains(t, refusal, "Connection refused")

	labtest.StartSSH(t, "h1")
	name, err := ssh("h1", "cat /proc/"+pid+"/comm")
	require.NoError(t, err, name)
	assert.Equal(t, "sleep", name)
}

func TestRebootKeepsOnlyTheDisk(t *testing.T) {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	before := labtest.Run(t, "h1", "touch /tmp/x /run/x /var/tmp/x /root/x; tail -f /root/x >/dev/null 2>&1 & "+bootID)
	labtest.Reboot(t, "h1")
	left, _ := ssh("h1", "ls /tmp/x /run/x /var/tmp/x /root/x 2>/dev/null; pgrep -x tail")
	assert.Equal(t, "/root/x\n/var/tmp/x", left)
	assert.NotEqual(t, before, labtest.Run(t, "h1", bootID))
}

func TestLabGoesDownWhateverHappens(t *testing.T) {
	for _, fate := range []string{"panic", "killed"} {
		t.Run(fate, func(t *testing.T) {
			program := exec.Command(os.Args[0])
			program.Env = append(os.Environ(), fateVariable+"="+fate, "RIVET_LAB_DIR=")
			dir := startAndReadLine(t, program)
			require.NotEqual(t, labtest.Dir(), dir)
			if fate == "killed" {
				require.DirExists(t, dir)
				require.NoError(t, program.Process.Kill())
			}
			require.Error(t, program.Wait())
			assert.Eventually(t, func() bool {
				_, err := os.Stat(dir)
				return os.IsNotExist(err)
			}, time.Minute, 50*time.Millisecond)
		})
	}
}

func startAndReadLine(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}
