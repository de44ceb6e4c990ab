package journal_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/remote/transport"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// It changes what a login reads, and so has h2 to itself.
func TestAShellIsKeptOnlyWhileANewLoginWouldBeTheSame(t *testing.T) {
	host, shells, pool := ssh("h2", "deploy"), &journal.Shells{}, transport.NewPool(transport.Config{})
	defer pool.Close()
	runner := &journal.Runner{Pool: pool}
	var last string
	step := func(script string) (shell, output string) {
		op := operation(host, `echo "$RIVET_SHELL"; `+script)
		op.Shells, op.MayHandOver, last = shells, true, op.ID
		op.Keep = func(result journal.Result) error {
			shell, output, _ = strings.Cut(string(result.Stdout), "\n")
			return nil
		}
		require.NoError(t, runner.Run(t.Context(), op))
		require.NotEmpty(t, shell)
		return shell, output
	}

	const setting = "umask; pwd; env | grep -v ^RIVET | sort; cat"
	first, fresh := step(setting + "; umask 0; cd /; export LEFT=over")
	second, later := step(setting)
	assert.Equal(t, first, second)
	assert.Equal(t, fresh, later)

	labtest.Run(t, "h2", "groupadd -f kept && usermod -aG kept deploy")
	defer labtest.Run(t, "h2", "groupdel kept")
	third, _ := step("")
	assert.NotEqual(t, second, third)

	pid, _, _ := strings.Cut(third, "-")
	labtest.Run(t, "h2", "kill -9 "+pid)
	fourth, output := step("echo once")
	assert.NotEqual(t, third, fourth)
	assert.Equal(t, "once\n", output, "a shell that has gone costs no retry")

	for range 8 {
		busy, output := step("echo out; echo err >&2; ls /proc/$$/fd; true")
		assert.Equal(t, fourth, busy)
		assert.Equal(t, "out\n0\n1\n2\n", output, "a job holds nothing of the shell's")
	}
	earlier := last
	step("")
	const inJournal = "cd ~deploy/.rivet-state/journal && "
	assert.Equal(t, "0", labtest.Run(t, "h2", inJournal+"cat "+earlier+".out "+earlier+".err | wc -c"), "a busy shell empties each spool at once")

	shells.Close()
	assert.Equal(t, last, labtest.Run(t, "h2", inJournal+"ls -d "+last+"* "+earlier+".* 2>/dev/null; true"), "and removes them in the end")
}
