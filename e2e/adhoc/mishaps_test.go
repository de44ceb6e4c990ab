package adhoc_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	_ "modernc.org/sqlite" // The "sqlite" driver.

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/fault"
)

func TestACancelStandsInForASuspendedStarter(t *testing.T) {
	t.Parallel()
	project, change := harness.NewProject(t, nil), newGate(t, "h1")
	starter := project.Start("starter", "command", "run", change.command(), "-t", "h1", "--run-id", "asleep", "--stream")
	starter.AwaitOutput("out: begun")
	starter.Signal(syscall.SIGSTOP)

	assert.NotContains(t, project.Run("run", "cancel", "asleep").Expect("cancelled").Stderr, "token")
	assert.False(t, change.isHeld())
	starter.Signal(syscall.SIGCONT)
	assert.Equal(t, 130, starter.Wait().Exit)
}

func TestARunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t, nil)
	piped := project.Start("sh", "-c", "starter command run 'echo one; sleep 1; echo two' -t h1,h2 -c 1 --run-id piped --stream | head -1")
	assert.Equal(t, "[h1] out: one\n", piped.Wait().Stdout)
	harness.Eventually(t, "the run completes", func() bool { return project.Run("run", "show", "piped").Status == "completed" })
}

func TestARunResumesOnARestoredStore(t *testing.T) {
	t.Parallel()
	project, first := harness.NewProject(t, nil), newGate(t, "h1")
	second, third := gate{t, "h2", first.path}, gate{t, "h3", first.path}
	third.open()
	starter := project.Start("starter", "command", "run", first.command(), "-t", "h1,h2,h3", "-c", "1", "--run-id", "restored", "--stream")
	starter.AwaitOutput("[h1] out: begun")

	path, backup := filepath.Join(project.Dir, ".rivet", "store.db"), filepath.Join(project.Dir, "backup.db")
	database, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	_, err = database.Exec(`VACUUM INTO $1`, backup)
	require.NoError(t, err)
	require.NoError(t, database.Close())

	first.open()
	starter.AwaitOutput("[h2] out: begun")
	starter.Kill()
	require.NoError(t, os.RemoveAll(path+"-wal"))
	require.NoError(t, os.Rename(backup, path))
	assert.Equal(t, map[string]string{"h1": "failure", "h2": "running", "h3": "skipped"}, project.Run("run", "show", "restored").Statuses())

	second.open()
	run := project.Run("run", "attach", "restored").Expect("failed")
	assert.Equal(t, map[string]string{"h1": "failure", "h2": "success", "h3": "success"}, run.Statuses())
	assert.Equal(t, fault.OutcomeUnknown, run.Item("h1").Problem().Kind)
	assert.Contains(t, project.Run("run", "retry", "restored").Error.Msg, "--include-unknown")
	assert.Equal(t, "111", first.changes()+second.changes()+third.changes())
}
