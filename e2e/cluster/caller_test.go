package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/workflows"
)

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func testCallersFiles(t *testing.T, c *cluster) {
	binary := make([]byte, 5<<20+1)
	_, _ = rand.Read(binary) // It never fails.
	caller := c.machine(harness.Files{
		"site.pp":  `file { '/root/applied': content => "on ${facts['networking']['hostname']}" }`,
		"greet.sh": "#!/bin/sh\necho \"hello $1\"\n",
		"tree/big": string(binary), "tree/sub dir/empty": "", "tree/run": "#!/bin/sh\n", "tree/caf\xe9": "latin",
	})
	// The processes share one disk, so the files go before there is a worker that could read them.
	started := map[string]*harness.Process{}
	for name, arguments := range map[string][]string{
		"apply": {"apply", "site.pp"}, "script": {"script", "run", "greet.sh", "you"}, "upload": {"file", "upload", "tree", "/root/tree"},
	} {
		started[name] = caller.Start("starter", append(arguments, "-t", "h2", "--format", "json")...)
		started[name].AwaitOutput("Run ")
	}
	for _, name := range []string{"site.pp", "greet.sh", "tree"} {
		require.NoError(t, os.RemoveAll(filepath.Join(caller.Dir, name)))
	}
	c.startWorker(labInventory())

	assert.Equal(t, "hello you\n", started["script"].Wait().Run().Expect("completed").Item("h2").Value["stdout"])
	started["apply"].Wait().Run().Expect("completed")
	assert.Equal(t, "on h2", labtest.Run(t, "h2", "cat /root/applied"))
	started["upload"].Wait().Run().Expect("completed")
	assert.Equal(t, digest(string(binary))+"  big", labtest.Run(t, "h2", "cd /root/tree && test -x run -a -f 'sub dir/empty' && sha256sum big"))

	download := caller.Run("file", "download", "/root/tree", "fetched", "-t", "h2", "--detach")
	harness.Eventually(t, "the download has ended", func() bool { return c.hasEnded(download.ID) })
	assert.NoDirExists(t, filepath.Join(caller.Dir, "fetched"), "only the caller writes the files")
	caller.Run("run", "attach", download.ID).Expect("completed")
	assert.Equal(t, digest(string(binary)), digest(caller.Read("fetched/h2/tree/big")))
	assert.FileExists(t, filepath.Join(caller.Dir, "fetched/h2/tree/sub dir/empty"))
	assert.Equal(t, "latin", caller.Read("fetched/h2/tree/caf\xe9"))
}

func (c *cluster) hasEnded(workflowID string) bool {
	described, err := c.temporal.DescribeWorkflowExecution(c.t.Context(), workflowID, "")
	return err == nil && described.GetWorkflowExecutionInfo().GetCloseTime() != nil
}

func testPromptedSecret(t *testing.T, c *cluster) {
	secret := rand.Text()
	labtest.Run(t, "h2", "useradd -m asked && "+
		"echo 'asked ALL=(ALL) ALL' >/etc/sudoers.d/asked && echo asked:"+secret+" | chpasswd")
	w := c.startWorker(harness.Files{"inventory.yaml": `
targets: [h2]
config:
  ssh:
    user: asked
    run-as: root
    sudo-password: {_plugin: prompt, message: The password for sudo}
`})

	// script(1) gives the starter a terminal.
	command := c.machine(nil).Command("script", "-qec", shellquote.Word(harness.Program("starter"))+" command run 'echo I am $(id -un)' -t h2", os.DevNull)
	keyboard, err := command.StdinPipe()
	require.NoError(t, err)
	terminal := harness.Launch(t, command)
	terminal.AwaitOutput("The password for sudo: ")
	_, err = io.WriteString(keyboard, secret+"\n")
	require.NoError(t, err)

	screen := succeed(t, terminal.Wait()).Stdout
	assert.Contains(t, screen, "I am root")
	_, log := w.Output()
	assert.NotContains(t, screen+log, secret)
}

func testTemporalCLI(t *testing.T, c *cluster) {
	c.startWorker(labInventory())
	caller := c.machine(nil)
	execute := func(id, input string) harness.Outcome {
		return caller.Start("temporal", "workflow", "execute", "--type", "RunCommand", "--task-queue", c.queue(),
			"--workflow-id", id, "--input", input, "--output", "json").Wait()
	}

	var plain struct{ Result workflows.Result }
	succeed(t, execute("by-hand", `{"targets": ["h1", "h2"], "command": "hostname | grep h1", "catch_errors": true}`)).Decode(&plain)
	assert.Equal(t, workflows.Partial, plain.Result.Status)
	assert.Equal(t, map[string]string{"h1": "success", "h2": "failure"}, caller.Run("run", "show", plain.Result.RunID).Statuses())

	mistyped := execute("mistyped", `{"targets": "h1", "command": "touch /root/mistyped", "catch_error": true}`)
	assert.NotZero(t, mistyped.Exit)
	assert.Contains(t, mistyped.Stdout, `unknown field \"catch_error\"`)
	labtest.Run(t, "h1", "test ! -e /root/mistyped")

	harness.Eventually(t, "a search finds the run", func() bool {
		query := "RivetProject = 'cli' AND RivetCommand = 'command run' AND RivetOutcome = 'partial'"
		return strings.Contains(succeed(t, caller.Start("temporal", "workflow", "list", "--query", query).Wait()).Stdout, "by-hand")
	})
}

func testExampleWorkflow(t *testing.T, c *cluster) {
	source, program := filepath.Join(labtest.Root(), "examples", "workflow"), filepath.Join(t.TempDir(), "example")
	build := exec.Command("go", "build", "-ldflags", "-s -w", "-o", program, ".")
	build.Dir = source
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	configuration, err := os.ReadFile(filepath.Join(source, "infra", "main.tf"))
	require.NoError(t, err)
	c.startWorker(harness.Files{"infra/main.tf": string(configuration)})

	caller := c.machine(nil)
	var result workflows.Result
	succeed(t, caller.Start(program, "-project", c.name).Wait()).Decode(&result)
	assert.Equal(t, workflows.Result{RunID: result.RunID, Status: workflows.Completed, TargetCount: 1, Succeeded: 1}, result)
	assert.Equal(t, map[string]string{"h1": "success"}, caller.Run("run", "show", result.RunID).Statuses())
}
