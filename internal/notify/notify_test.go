package notify_test

import (
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/notify"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/workflows"
)

// project has a webhook that checks signatures, and answers with status.
type project struct {
	*rig.Rig
	t      *testing.T
	status atomic.Int32

	mutex sync.Mutex
	taken []notify.Event
}

// newProject puts the webhook's address in the place of URL.
func newProject(t *testing.T, config string, files rig.Files) *project {
	t.Parallel()
	p := &project{Rig: rig.New(t, files), t: t}
	p.status.Store(http.StatusOK)
	secret, err := p.courier().Secret(t.Context())
	require.NoError(t, err)
	verifier, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var event notify.Event
		assert.NoError(t, verifier.Verify(body, r.Header))
		assert.NoError(t, json.Unmarshal(body, &event))
		assert.NotContains(t, string(body), "private")
		p.mutex.Lock()
		defer p.mutex.Unlock()
		w.Header().Set("Location", "/")
		if w.WriteHeader(int(p.status.Load())); p.status.Load() == http.StatusOK {
			p.taken = append(p.taken, event)
		}
	}))
	t.Cleanup(server.Close)
	p.Write("rivet.yaml", strings.ReplaceAll(config, "URL", server.URL+"/private"))
	return p
}

// courier is a new one each time, as after a crash.
func (p *project) courier() *notify.Courier {
	return &notify.Courier{Site: p.Site, Store: p.Store, Logger: slog.New(slog.DiscardHandler)}
}

// run fails on the targets until the project has a file named "mended".
func (p *project) run(id string, targets ...string) {
	p.Prepare(id).Start(workflows.RunCommand, workflows.RunCommandInput{
		Fleet: workflows.Fleet{Targets: targets}, Command: "echo private; test -e " + p.Path("mended"),
	}).Wait()
}

func link(run record.Run) string { return "https://pages.test/" + run.ID }

func (p *project) flush() []record.Delivery {
	assert.NoError(p.t, p.courier().Route(p.t.Context(), link))
	left, err := p.courier().Flush(p.t.Context())
	assert.NoError(p.t, err)
	return left
}

func (p *project) events() (told []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, event := range p.taken {
		told = append(told, event.Run+" "+string(event.Event))
	}
	return told
}

func TestEachReceiverIsToldWhatItAskedFor(t *testing.T) {
	p := newProject(t, "notify: [{webhook: 'URL'}, {when: completed, command: [./page, 'a b']}]", rig.Files{
		"page":           "#!/bin/sh\ncat >>\"$1\"\n",
		"inventory.yaml": "config: {transport: local}\ntargets: [a, {name: '<!channel>`', uri: b}]",
	})
	p.run("first", "all")
	p.Write("mended", "")
	p.run("other", "a")
	p.run("second", "all")
	p.run("third", "all")
	require.Empty(t, p.flush())

	require.Equal(t, []string{"first failed", "second recovered"}, p.events())
	assert.Equal(t, []string{"<!channel>`", "a"}, p.taken[0].FailedHosts)
	assert.Equal(t, "`command run` in the project `demo` failed.\nFailed on 2 hosts: `&lt;!channel&gt;'`, `a`\n"+
		"`starter run show first`\nhttps://pages.test/first", p.taken[0].Text)
	assert.Regexp(t, `^.*"run_id":"other".*\n.*"run_id":"second".*\n.*"run_id":"third".*\n$`, p.Read("a b"))
}

func TestAnEventOutlastsADeadReceiverAndArrivesOnceInOrder(t *testing.T) {
	p := newProject(t, "notify: [{webhook: 'URL'}, {command: [sh, -c, 'cat >>told']}]", nil)
	p.run("first", "a")
	p.run("second", "b")
	for _, status := range []int32{http.StatusServiceUnavailable, http.StatusFound} {
		p.status.Store(status)
		left := p.flush()
		require.Len(t, left, 2)
		assert.Regexp(t, `^The webhook answered with the status \d+\.$`, left[0].Problem)
		assert.Zero(t, left[1].Attempts)
	}
	assert.Equal(t, 2, strings.Count(p.Read("told"), "\n"), "the other receiver did not wait")
	pruned, err := p.Store.Prune(t.Context(), store.Retention{})
	require.NoError(t, err)
	assert.Zero(t, pruned.Runs)

	p.status.Store(http.StatusOK)
	var couriers sync.WaitGroup
	for range 4 {
		couriers.Go(func() { assert.Empty(t, p.flush()) })
	}
	couriers.Wait()
	assert.Equal(t, []string{"first failed", "second failed"}, p.events())
}

func TestAMistakeInTheFileLosesNoEvent(t *testing.T) {
	p := newProject(t, "notify: [{webhook: 'URL'}]", nil)
	sound := p.Read("rivet.yaml")
	p.Write("rivet.yaml", "notfy: []")
	p.run("meanwhile", "a")
	require.ErrorContains(t, p.courier().Route(t.Context(), link), "notfy")
	p.Write("rivet.yaml", sound)
	require.Empty(t, p.flush())
	assert.Equal(t, []string{"meanwhile failed"}, p.events())
}

func TestAQuestionIsToldWithoutItsText(t *testing.T) {
	p := newProject(t, "notify: [{webhook: 'URL'}]", nil)
	run, err := p.Store.CreateRun(t.Context(), record.Run{ID: "asks", Root: "asks"})
	require.NoError(t, err)
	require.NoError(t, p.Store.Ask(t.Context(), run, record.Question{ID: "1", Text: "private"}))
	require.Empty(t, p.flush())
	require.Equal(t, []string{"asks waiting"}, p.events())
	assert.Contains(t, p.taken[0].Text, "starter run answer asks")
}

func TestAMissIsExplainedWithoutTheAddress(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	p := newProject(t, `notify:
- webhook: `+closed.URL+`/private
- webhook: {_plugin: env_var, var: NO_SUCH_HOOK}
- command: [./absent]
- command: [sh, -c, 'echo private >&2; exit 3']
- command: [sleep, '600']`, nil)
	config, err := p.Site.Config()
	require.NoError(t, err)
	for i, want := range []string{"connection refused", "NO_SUCH_HOOK", "could not run", "exit code 3", "took longer than"} {
		courier := p.courier()
		if want == "took longer than" {
			courier.Timeout = time.Millisecond
		}
		miss := courier.Try(t.Context(), config.Receivers[i])
		assert.Contains(t, miss.Reason, want)
		assert.NotContains(t, miss.Reason, "private")
	}
}
