package schedule_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/e2e/harness"
	"github.com/rivet/rivet/internal/notify"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/testing/labtest"
)

// The lab's controller is this package's alone, and these ports are below those that the kernel hands out.
const chatAddress, monitoringAddress = "127.0.0.1:9100", "127.0.0.1:9464"

// openChat returns a function that waits for the next event.
func openChat(t *testing.T) (next func() notify.Event) {
	listener, err := net.Listen("tcp", chatAddress)
	require.NoError(t, err)
	events := make(chan notify.Event, 10)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event notify.Event
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&event))
		events <- event
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return func() notify.Event {
		harness.Eventually(t, "an event arrives", func() bool { return len(events) > 0 })
		return <-events
	}
}

func scrape(t *testing.T) string {
	response, err := http.Get("http://" + monitoringAddress + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(page)
}

func TestAScheduledDriftReachesAReceiverThatWasDown(t *testing.T) {
	t.Parallel()
	p := newProject(t, harness.Files{
		"site.pp":    "file { '/etc/watched': content => 'private' }\n",
		"rivet.yaml": "notify:\n  - webhook: {_plugin: env_var, var: CHAT_URL}\n",
	})
	p.Env = append(p.Env, "CHAT_URL=http://"+chatAddress+"/private", "RIVET_LISTEN="+monitoringAddress)
	p.must(strings.Fields("schedule create drift --every 8760h -- apply site.pp -t h1 --noop --fail-on-changes")...)
	first := p.startWorker()
	drifted := p.tickOnce(0)
	first.AwaitOutput("A notification will be tried again")
	assert.Contains(t, scrape(t), `rivet_notifications{project="demo",status="pending"} 1`)
	p.stop(first)
	_, log := first.Output()
	assert.Regexp(t, `"level":"ERROR","msg":"run finished".*"kind":"rivet/drift"`, log)
	assert.NotContains(t, log, "private")

	next := openChat(t)
	p.startWorker()
	event := next()
	assert.Equal(t, drifted.ID, event.Run)
	assert.Equal(t, []string{"h1"}, event.DriftedHosts)
	assert.Regexp(t, "^The schedule `drift` .* found drift.\nDrifted on 1 host: `h1`\n.*\nhttp://127.0.0.1:[^?]*$", event.Text)

	page := scrape(t)
	assert.Contains(t, page, `rivet_schedule_last_outcome{outcome="drift",project="demo",schedule="drift"} 1`)
	assert.Contains(t, page, `rivet_schedule_last_success_timestamp_seconds{project="demo",schedule="drift"} 0`)
	rules, err := os.ReadFile("../../examples/alerts/rules.yaml")
	require.NoError(t, err)
	for _, metric := range regexp.MustCompile(`rivet_\w+`).FindAllString(string(rules), -1) {
		assert.Contains(t, page, "\n"+metric+"{")
	}

	labtest.Run(t, "h1", "printf private >/etc/watched")
	p.tickOnce(1)
	assert.EqualValues(t, "recovered", next().Event)
	assert.Contains(t, scrape(t), `rivet_runs_total{command="apply",outcome="completed",project="demo",schedule="drift"} 1`)
	assert.Greater(t, ask[struct{ Notifications []record.Delivery }](p, "notify", "list", drifted.ID).Notifications[0].Attempts, 1)
}

func TestTheAlertRulesFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	p, dir := newProject(t, nil), filepath.Join(labtest.Root(), "examples/alerts")
	for _, arguments := range [][]string{{"check", "rules", dir + "/rules.yaml"}, {"test", "rules", dir + "/rules_test.yaml"}} {
		outcome := p.Start("promtool", arguments...).Wait()
		assert.Zero(t, outcome.Exit, "%s%s", outcome.Stdout, outcome.Stderr)
	}
}
