package security

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/workflows"
)

// The kinds of place that are searched.
const (
	histories           = "Temporal's history"
	temporalFiles       = "Temporal's files"
	storeFiles          = "the store's files"
	printed             = "what the starter prints"
	runPages            = "the run pages"
	workerLog           = "the worker's log"
	controllerFiles     = "the controller's other files"
	targetFiles         = "the target's files"
	controllerProcesses = "the controller's processes"
	targetProcesses     = "the target's processes"
)

// planted is a value that is no secret. It is put in every place, to show that the search works there.
const planted = "PLANTED"

// secretRuns gives marked secrets to real runs.
type secretRuns struct {
	*harness.Project
	t       *testing.T
	secrets map[string]string
	search  *search
	scratch string
	runs    []string
}

func TestSecretsAreFoundNowhere(t *testing.T) {
	t.Parallel()
	s := newSecretRuns(t)
	watching, stop := context.WithCancel(t.Context())
	defer stop()
	go s.search.watchProcesses(watching, harness.Program("starter")+"\x00--debug\x00")

	s.runTasks()
	s.runManifests()
	s.runTerraform()
	s.runPlan()
	s.runLookups()
	s.runOnWorker()
	s.plant()
	stop()
	s.searchRecords()
	s.searchDisks()

	s.search.mutex.Lock()
	defer s.search.mutex.Unlock()
	for _, place := range []string{
		histories, temporalFiles, storeFiles, printed, runPages, workerLog, controllerFiles, targetFiles, controllerProcesses, targetProcesses,
	} {
		assert.Contains(t, s.search.found[place], planted, "the search is blind in %s", place)
		delete(s.search.found[place], planted)
		for name, shown := range planSecrets() {
			if slices.Contains(shown, place) || (place == runPages && slices.Contains(shown, printed)) {
				delete(s.search.found[place], name)
			}
		}
		assert.Empty(t, s.search.found[place], "secrets in %s", place)
	}
}

func newSecretRuns(t *testing.T) *secretRuns {
	s := &secretRuns{t: t, secrets: map[string]string{}, scratch: t.TempDir()}
	for _, name := range []string{
		"PASSWORD", "SUDO_PASSWORD", "WRONG_PASSWORD", "PLUGIN_VALUE", "PARAMETER", "RESULT", "MANIFEST", "VARIABLE", "OUTPUT", planted,
	} {
		s.secrets[name] = rand.Text()
	}
	for name := range planSecrets() {
		s.secrets[name] = strings.ToLower(rand.Text()) // It may be part of a task's name.
	}
	key := s.prepareTarget()
	s.secrets["KEY"] = strings.Split(key, "\n")[4] // This line holds the private half.
	s.search = newSearch(s.secrets)

	s.Project = harness.NewProject(t, nil)
	s.Copy("testdata/secrets")
	s.Env = append(s.Env, "HOME="+s.scratch, "TMPDIR="+s.scratch, "SECRET_KEY="+key)
	for _, name := range []string{"PASSWORD", "SUDO_PASSWORD", "WRONG_PASSWORD", "PLUGIN_VALUE"} {
		s.Env = append(s.Env, "SECRET_"+name+"="+s.secrets[name])
	}
	return s
}

// prepareTarget makes a user who logs in by password, and one who logs in by the key that it returns.
func (s *secretRuns) prepareTarget() string {
	keyFile := filepath.Join(s.t.TempDir(), "key")
	require.NoError(s.t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keyFile).Run())
	key, err := os.ReadFile(keyFile)
	require.NoError(s.t, err)
	public, err := os.ReadFile(keyFile + ".pub")
	require.NoError(s.t, err)

	setup := labtest.Host("h1").Command("sh", "-e")
	setup.Stdin = strings.NewReader(fmt.Sprintf(`
		useradd -m typist; useradd -m keyholder
		printf 'typist:%s\nkeyholder:%s\n' | chpasswd
		echo 'keyholder ALL=(ALL) ALL' >/etc/sudoers.d/keyholder
		echo '%s' >/etc/ssh/own_key
		printf '%%s\n' 'Match User typist' 'PasswordAuthentication yes' 'PubkeyAuthentication no' \
			'Match User keyholder' 'AuthorizedKeysFile /etc/ssh/own_key' >>/etc/ssh/sshd_config
		touch /root/began`, s.secrets["PASSWORD"], s.secrets["SUDO_PASSWORD"], public))
	output, err := setup.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	labtest.StopSSH(s.t, "h1")
	labtest.StartSSH(s.t, "h1")
	return string(key)
}

func (s *secretRuns) digest(name string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.secrets[name])))
}

// starter searches what a command prints.
func (s *secretRuns) starter(arguments ...string) harness.Outcome {
	outcome := s.Starter(append([]string{"--debug"}, arguments...)...)
	s.search.in(printed, strings.Join(arguments, " ")+"\n"+outcome.Stdout, []byte(outcome.Stdout+outcome.Stderr))
	return outcome
}

func (s *secretRuns) run(status string, arguments ...string) harness.Run {
	s.t.Helper()
	run := s.starter(append([]string{"--format", "json"}, arguments...)...).Run().Expect(status)
	if run.ID != "" {
		s.runs = append(s.runs, run.ID)
	}
	return run
}

func (s *secretRuns) runTasks() {
	token, reply := "token="+s.secrets["PARAMETER"], "reply="+s.secrets["RESULT"]
	run := s.run("partial", "task", "run", "vault::use", token, reply, "-t", "all", "--catch-errors")
	assert.Equal(s.t, map[string]string{
		"by-password": "success", "by-key": "success", "bad-password": "failure", "bad-sudo": "failure",
	}, run.Statuses())
	for name, user := range map[string]string{"by-password": "typist", "by-key": "root"} {
		assert.Subset(s.t, run.Item(name).Value, map[string]any{"user": user, "digest": s.digest("PARAMETER")})
		assert.Contains(s.t, run.Item(name).Value, "_sensitive")
	}
	s.run("failed", "task", "run", "vault::use", "--params",
		fmt.Sprintf(`{"token": %q, "reply": %q, "status": 3}`, s.secrets["PARAMETER"], s.secrets["RESULT"]), "-t", "by-key")
	s.run("failed", "task", "run", "vault::use", token, reply, "pin="+s.secrets["PARAMETER"], "-t", "by-key")
	s.run("completed", "command", "run", "true", "-t", "ssh://typist:"+s.secrets["PASSWORD"]+"@h1")
	s.run("failed", "command", "run", "true", "-t", "h1", "-u", "typist", "--password", s.secrets["WRONG_PASSWORD"])
}

func (s *secretRuns) runManifests() {
	manifest := fmt.Sprintf(`
		$secret = Sensitive('%s')
		file { '/root/literal': content => $secret }
		file { '/root/plugin': content => Sensitive($api_token) }
		notify { 'announce': message => $secret }`, s.secrets["MANIFEST"])
	s.run("completed", "apply", "-e", manifest, "-t", "by-key")
	assert.Equal(s.t, s.digest("MANIFEST")+"  literal\n"+s.digest("PLUGIN_VALUE")+"  plugin",
		labtest.Run(s.t, "h1", "cd /root && sha256sum literal plugin && rm literal plugin"))
	s.run("failed", "apply", "-e", manifest+"\nfile { '/no/such/dir': content => $secret }", "-t", "by-key")
	labtest.Run(s.t, "h1", "rm /root/literal /root/plugin")
	s.run("failed", "apply", "-e", manifest+"\nfail(\"no use for ${secret}\")", "-t", "by-key")
}

func (s *secretRuns) runTerraform() {
	apply := []string{"terraform", "apply", "--dir", "infra", "--var", "token=" + s.secrets["VARIABLE"], "--var", "seed=" + strings.ToLower(s.secrets["OUTPUT"])}
	waiting := s.run("running", append(apply, "--require-approval", "--return-output", "--detach")...)
	harness.Eventually(s.t, "the plan waits", func() bool { return s.Run("run", "show", waiting.ID).Status != "running" })
	s.searchController() // A saved plan holds the variables.
	applied := s.run("completed", "run", "approve", waiting.ID)
	assert.Contains(s.t, fmt.Sprint(applied.Value["digest"]), s.digest("VARIABLE"))
	assert.Contains(s.t, s.Starter("run", "show", applied.ID, "--show-sensitive").Stdout, s.secrets["OUTPUT"])

	s.run("failed", append(apply, "--var", "size="+s.secrets["VARIABLE"])...)
}

func (s *secretRuns) runOnWorker() {
	worker := s.Start("worker", "--log-level", "debug")
	id := "on-worker-" + s.secrets[planted]
	execution, err := connect(s.t, s.Project).ExecuteWorkflow(s.t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: workflows.TaskQueue("demo")},
		workflows.RunCommand, workflows.RunCommandInput{Command: "true", Fleet: workflows.Fleet{Targets: workflows.List{"all"}}})
	require.NoError(s.t, err)
	ctx, stop := context.WithTimeout(s.t.Context(), harness.Patience)
	defer stop()
	result, _ := workflows.ResultOf(execution.Get(ctx, nil))
	assert.Equal(s.t, []int{2, 2}, []int{result.Succeeded, result.Failed})
	s.runs = append(s.runs, id)
	worker.Signal(syscall.SIGTERM)
	s.search.in(workerLog, "stderr", []byte(worker.Wait().Stderr))
}

// plant uses what docs/security.md says is not hidden: a command's text, and a run's ID.
func (s *secretRuns) plant() {
	gate := filepath.Join(s.scratch, "gate")
	command := fmt.Sprintf("echo %s >$HOME/planted; until [ -e $HOME/gate ]; do sleep 1; done", s.secrets[planted])
	process := s.Start("starter", "--debug", "command", "run", command, "-t", "h1,localhost", "--run-id", s.secrets[planted], "--format", "json")
	harness.Eventually(s.t, "both process lists show the command", func() bool {
		return s.search.saw(controllerProcesses, planted) && s.search.saw(targetProcesses, planted) || process.HasEnded()
	})
	labtest.Run(s.t, "h1", "touch /root/gate")
	require.NoError(s.t, os.WriteFile(gate, nil, 0o600))
	s.runs = append(s.runs, process.Wait().Run().Expect("completed").ID)
}

func (s *secretRuns) searchRecords() {
	for _, format := range []string{"human", "json"} {
		assert.Zero(s.t, s.starter("run", "list", "--format", format).Exit)
		for _, id := range s.runs {
			assert.NotEmpty(s.t, s.starter("run", "show", id, "--format", format).Stdout)
			assert.Zero(s.t, s.starter("run", "logs", id, "--format", format).Exit)
		}
	}
	s.searchPages()
	for _, event := range allEvents(s.t, connect(s.t, s.Project), s.runs...) {
		encoded, err := event.Marshal() // Payloads are in it as they are.
		require.NoError(s.t, err)
		s.search.in(histories, event.String(), encoded)
	}
}

func (s *secretRuns) searchDisks() {
	s.searchController()
	changed := `find / \( -path /proc -o -path /sys -o -path /usr \) -prune -o -type f -cnewer /root/began -print0 | xargs -0 tar -cf - 2>/dev/null`
	s.search.in(targetFiles, changed, []byte(labtest.Run(s.t, "h1", changed)))
}

func (s *secretRuns) searchController() {
	for _, dir := range []string{s.Dir, s.scratch} {
		eachFile(s.t, dir, func(path string, content []byte) {
			switch name := filepath.Base(path); {
			case strings.HasPrefix(name, "terraform.tfstate"): // Terraform's own.
			case s.isHieraData(path, content):
			case strings.HasPrefix(name, "store."):
				s.search.in(storeFiles, path, content)
			case strings.Contains(path, "/.rivet/server/"): // The server's log is among these.
				s.search.in(temporalFiles, path, content)
			default:
				s.search.in(controllerFiles, path, content)
			}
		})
	}
}
