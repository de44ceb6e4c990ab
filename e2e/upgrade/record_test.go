package upgrade_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
)

var record = flag.String("record", "", "save this version's histories and state directory under this name")

func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("it only writes test data, when given -record=NAME")
	}
	histories := filepath.Join(labtest.Root(), "workflows", "testdata", "histories", *record)
	require.NoDirExists(t, histories, "what a release recorded is never replaced")
	require.NoError(t, os.MkdirAll(histories, 0o755))

	project := harness.NewProject(t, projectFiles())
	runEveryWorkflow(project)
	saveHistories(t, project, histories)
	saveState(t, leaveWorkOpen(t), filepath.Join(labtest.Root(), "e2e", "upgrade", "testdata", *record+".tar.gz"))
}

func runEveryWorkflow(project *harness.Project) {
	var unreachable []string
	for port := range 260 { // Enough for shards.
		unreachable = append(unreachable, fmt.Sprint("127.0.0.1:", port+1))
	}
	project.Write("many", strings.Join(unreachable, "\n"))
	for _, run := range [][3]string{
		{"prep", "partial", "apply-prep -t h1,down --catch-errors --retries 0"},
		{"refresh", "completed", "facts refresh -t h1 --max-age 1h"},
		{"apply", "completed", "apply site.pp -t h1"},
		{"rolling", "failed", "command run false -t h1,localhost,down --canary 1"},
		{"sharded", "failed", "command run true -t @many --retries 0"},
		{"script", "completed", "script run tasks/hook.sh -t h1"},
		{"task", "completed", "task run demo::hook -t h1"},
		{"upload", "completed", "file upload site.pp /tmp/site.pp -t h1"},
		{"download", "completed", "file download /tmp/site.pp back -t h1"},
		{"drift", "failed", "terraform plan --dir tf --fail-on-changes"},
		{"provision", "completed", "provision --dir tf -t h1 --manifest site.pp --refresh-state --return-output"},
		{"tf-refresh", "completed", "terraform refresh --dir tf"},
		{"tf-output", "completed", "terraform output --dir tf"},
		{"tf-retried", "failed", "terraform apply --dir broken --apply-retries 1"},
		{"lookup", "failed", "lookup absent -t h1"},
		{"drifted", "failed", "apply site.pp -t h1 --noop --fail-on-changes"},
		{"nobody", "failed", "command run true -t h1 --exclude h1 --fail-on-no-targets"},
		{"reboot", "failed", "reboot -t down --retries 0"},
		{"plan", "completed", "plan run demo::everything"},
	} {
		project.Starter(append(strings.Fields(run[2]), "--run-id", run[0])...)
		project.Run("run", "show", run[0]).Expect(run[1])
	}
	previewed := project.Start("starter", "apply", "site.pp", "-t", "h1", "--require-approval", "--run-id", "previewed")
	previewed.AwaitOutput("starter run approve")
	project.Run("run", "approve", "previewed").Expect("completed")
	for _, verb := range []string{"reject", "approve"} {
		awaitReview(project, verb, "destroy")
		project.Starter("run", verb, verb)
	}
	held := project.Start("starter", "command", "run", "echo begun; sleep 600", "-t", "h1", "--run-id", "cancelled", "--stream")
	held.AwaitOutput("out: begun")
	project.Run("run", "cancel", "cancelled").Expect("cancelled")
}

func awaitReview(project *harness.Project, id, verb string) {
	starter := project.Start("starter", "terraform", verb, "--dir", "tf", "--require-approval", "--run-id", id)
	starter.AwaitOutput("Waiting for approval")
	starter.Kill()
}

func saveHistories(t *testing.T, project *harness.Project, dir string) {
	temporal := func(arguments ...string) harness.Outcome {
		outcome := project.Start("sh", append([]string{"-c", `eval "$(starter server env)" && temporal workflow "$@" -o json`, "-"}, arguments...)...).Wait()
		require.Zero(t, outcome.Exit, outcome.Stderr)
		return outcome
	}
	var listed []struct {
		Execution struct{ WorkflowID, RunID string }
	}
	temporal("list").Decode(&listed)
	saved := map[string]bool{}
	for _, workflow := range listed {
		name := workflow.Execution.WorkflowID
		if saved[name] { // It continued as new.
			name += "." + workflow.Execution.RunID
		}
		saved[name] = true
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		_, err := writer.Write([]byte(temporal("show", "-w", workflow.Execution.WorkflowID, "-r", workflow.Execution.RunID).Stdout))
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		require.NoError(t, os.WriteFile(filepath.Join(dir, name+".json.gz"), zipped.Bytes(), 0o644))
	}
}

// leaveWorkOpen makes the state that TestSavedStateOpens expects.
func leaveWorkOpen(t *testing.T) *harness.Project {
	project := harness.NewProject(t, projectFiles())
	project.Run("apply-prep", "-t", "h1,down", "--catch-errors", "--retries", "0", "--run-id", "finished").Expect("partial")
	awaitReview(project, "waiting", "apply")
	require.Zero(t, project.Starter("schedule", "create", "yearly", "-t", "h1", "--cron", "0 0 1 1 *").Exit)
	require.Zero(t, project.Starter("schedule", "pause", "yearly").Exit)

	project.Run("plan", "run", "demo::asks", "--detach", "--run-id", "asking")
	harness.Eventually(t, "the plan asks", func() bool { return project.Run("run", "show", "asking").Status == "waiting" })

	// This run has yet to reach its second target.
	starter := project.Start("starter", "command", "run", "echo begun; [ -e /tmp/upgraded ] || sleep 600", "-t", "h1,root@h1", "-c", "1",
		"--run-id", "interrupted", "--stream")
	starter.AwaitOutput("out: begun")
	starter.Kill()
	require.Zero(t, project.Starter("server", "stop").Exit)
	// The plan's worker leaves once its server has.
	require.Zero(t, project.Start("flock", ".rivet/worker-asking.lock", "true").Wait().Exit)
	return project
}

func saveState(t *testing.T, project *harness.Project, archive string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(archive), 0o755))
	// The server makes a new identity for itself, so its private key need not be published.
	packed := project.Start("tar", "-czf", archive, "--exclude=identity.pem", "--exclude=server.json", "--exclude=*.log*",
		"--exclude=compiler", ".rivet").Wait()
	require.Zero(t, packed.Exit, packed.Stderr)
}
