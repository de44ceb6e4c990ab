// Package conformance checks `starter` against what Bolt 4.0 answered for the same projects.
package conformance

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/cli"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// h1 and h2 have Puppet. h3 stays bare, and each of the rest is for one case to install it on.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "starter" {
		os.Exit(cli.Main(os.Args[1:]))
	}
	harness.Main(m, 6, 4)
}

// These need no host and no Temporal, so this binary can be their starter.
func TestOffline(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	bin := t.TempDir()
	require.NoError(t, os.Symlink(self, filepath.Join(bin, "starter")))
	newWorkspace(t, bin).checkAll(t, readCases(t, "offline"))
}

func TestInLab(t *testing.T) {
	w := newWorkspace(t, harness.Program(""))
	require.NoError(t, os.Symlink(labtest.Dir(), filepath.Join(w.dir, "lab")))
	// One state directory means one Temporal server.
	w.sharedState = []string{"RIVET_STATE_DIR=" + t.TempDir()}
	t.Cleanup(func() { shell(t, w.dir, slices.Concat(w.env, w.sharedState), "starter server stop") })
	w.checkAll(t, readCases(t, "lab"))
}

// workspace holds each case's project, beside the modules that they share.
type workspace struct {
	dir              string
	env, sharedState []string
}

func newWorkspace(t *testing.T, bin string) *workspace {
	w := &workspace{dir: t.TempDir(), env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "LANG=C.UTF-8", "CHECKPOINT_DISABLE=1", "GORACE=" + os.Getenv("GORACE"),
	}}
	readArchive(t, "testdata/modules.txtar").writeTo(t, filepath.Join(w.dir, "modules"))
	return w
}

func (w *workspace) checkAll(t *testing.T, cases []testCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if !c.Alone {
				t.Parallel()
			}
			w.check(t, c)
		})
	}
}

func (w *workspace) check(t *testing.T, c testCase) {
	project, env := filepath.Join(w.dir, c.name), w.env
	c.files.writeTo(t, project)
	if !c.OwnState {
		env = slices.Concat(env, w.sharedState)
	}
	if c.Setup != "" {
		setup := shell(t, project, env, c.Setup)
		require.Zero(t, setup.exit, "setup: %s%s", setup.stdout, setup.stderr)
	}
	ran := shell(t, project, env, c.Run+" --format json")
	if c.After != "" {
		if after := shell(t, project, env, c.After); c.AfterOutput != nil {
			assert.Empty(t, mismatches("after", c.AfterOutput, after.stdout), after.stderr)
		}
	}
	var output any
	require.NoError(t, json.Unmarshal([]byte(ran.stdout), &output), "stdout: %.2000s\nstderr: %.2000s", ran.stdout, ran.stderr)
	assert.Equal(t, c.Exit, ran.exit, "stdout: %.2000s\nstderr: %.2000s", ran.stdout, ran.stderr)
	for _, mismatch := range mismatches("output", c.Output, output) {
		t.Error(mismatch)
	}
}

type ending struct {
	stdout, stderr string
	exit           int
}

func shell(t *testing.T, dir string, env []string, script string) ending {
	const patience = 3 * time.Minute
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	command := exec.CommandContext(ctx, "bash", "-c", script)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, env, &stdout, &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	require.NoError(t, command.Start())
	_ = command.Wait() // ProcessState has the result.
	assert.NoError(t, ctx.Err(), "%s did not end", script)
	return ending{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}
