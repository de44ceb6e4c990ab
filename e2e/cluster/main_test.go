// Package cluster runs the topology of docker-compose.yml as processes: Temporal, PostgreSQL,
// workers with a copy of the project each, and a starter that has none of their files.
package cluster

import (
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/testing/pgtest"
	"github.com/rivet/rivet/workflows"
)

const namespace = "fleet"

func TestMain(m *testing.M) { harness.Main(m, 2, 0) }

// Each case has a project name, and so a queue, of its own on the one cluster.
func TestCluster(t *testing.T) {
	servers := startServers(t)
	for name, test := range map[string]func(*testing.T, *cluster){
		"killed": testSharedRunOutlivesKilledWorker, "handover": testHandOver, "unserved": testNoWorker,
		"mismatch": testDifferentStoreOrKey, "files": testCallersFiles, "prompt": testPromptedSecret,
		"home": testLocalWorkStaysOnOneMachine, "cli": testTemporalCLI, "example": testExampleWorkflow,
		"monitoring": testMonitoring, "pages": testRunPages,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, &cluster{servers: servers, t: t, name: name})
		})
	}
}

type servers struct {
	temporal client.Client
	env      []string
}

// startServers sets both up with the files that docker-compose.yml uses.
func startServers(t *testing.T) servers {
	port := strconv.Itoa(pgtest.FreePort(t))
	temporal := exec.Command("temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
		"--db-filename", filepath.Join(t.TempDir(), "temporal.db"), "--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=off")
	temporal.Env = append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	harness.Launch(t, temporal)
	postgres := pgtest.Start(t)
	s := servers{env: []string{
		"TEMPORAL_ADDRESS=127.0.0.1:" + port, "TEMPORAL_NAMESPACE=" + namespace, "RIVET_STORE_KEY=" + rand.Text(),
		fmt.Sprintf("RIVET_STORE_URL=postgres://rivet_store@127.0.0.1:%d/rivet?sslmode=disable", postgres.Port),
	}}

	deploy := filepath.Join(labtest.Root(), "deploy")
	makeNamespace := []string{"sh", filepath.Join(deploy, "temporal-namespace.sh")}
	for _, argv := range [][]string{
		{"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", filepath.Join(deploy, "databases.sql"), postgres.URL},
		makeNamespace,
		makeNamespace, // Compose runs it at every start.
	} {
		command := exec.Command(argv[0], argv[1:]...)
		command.Env = append(append(os.Environ(), s.env...), "RIVET_DB_PASSWORD="+rand.Text())
		succeed(t, harness.Launch(t, command).Wait())
	}

	var err error
	s.temporal, err = client.Dial(client.Options{
		HostPort: "127.0.0.1:" + port, Namespace: namespace, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
	})
	require.NoError(t, err)
	t.Cleanup(s.temporal.Close)
	return s
}

func succeed(t *testing.T, outcome harness.Outcome) harness.Outcome {
	t.Helper()
	require.Zero(t, outcome.Exit, "stdout: %s\nstderr: %s", outcome.Stdout, outcome.Stderr)
	return outcome
}

// cluster is one project on the servers.
type cluster struct {
	servers
	t    *testing.T
	name string
}

func (c *cluster) queue() string { return workflows.TaskQueue(c.name) }

// machine has its own copy of the project, its own home and its own state directory.
func (c *cluster) machine(files harness.Files, env ...string) *harness.Project {
	all := harness.Files{"bolt-project.yaml": "name: " + c.name + "\n"}
	maps.Copy(all, files)
	project := harness.NewProject(c.t, all)
	project.Env = append(append(project.Env, c.env...), env...)
	return project
}

type worker struct {
	*harness.Process
	project *harness.Project
	address string
}

// startWorker returns once Temporal has seen the worker poll for activities.
func (c *cluster) startWorker(files harness.Files, env ...string) *worker {
	w := &worker{address: fmt.Sprint("127.0.0.1:", pgtest.FreePort(c.t))}
	w.project = c.machine(files, append(env, "RIVET_LISTEN="+w.address)...)
	w.Process = w.project.Start("worker")
	w.AwaitOutput(`"msg":"serving"`)
	harness.Eventually(c.t, "the worker polls", func() bool {
		queue, _ := c.temporal.DescribeTaskQueue(c.t.Context(), c.queue(), enums.TASK_QUEUE_TYPE_ACTIVITY)
		for _, poller := range queue.GetPollers() {
			if w.is(poller.GetIdentity()) {
				return true
			}
		}
		return false
	})
	return w
}

func (w *worker) is(identity string) bool {
	return strings.HasPrefix(identity, fmt.Sprint(w.Cmd.Process.Pid, "@"))
}

func (w *worker) get(t *testing.T, path string) (status int, body string) {
	response, err := http.Get("http://" + w.address + path)
	require.NoError(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(content)
}

func labInventory() harness.Files { return harness.Files{"inventory.yaml": "targets: [h1, h2]\n"} }
