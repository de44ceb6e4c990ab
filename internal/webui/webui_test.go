package webui_test

import (
	"cmp"
	"context"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/webui"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

var everyTarget = workflows.Fleet{Targets: workflows.List{"all"}}

// site is a project with its pages.
type site struct {
	*rig.Rig
	t      testing.TB
	client *client.Client
	pages  http.Handler
}

func newSite(t testing.TB, files rig.Files) *site {
	s := &site{Rig: rig.New(t, files), t: t}
	s.client = &client.Client{Site: s.Site, Store: s.Store, Engine: rig.NewTemporal()}
	s.pages = pagesOf(true, s.project)
	return s
}

func (s *site) project(context.Context) (*client.Client, func(), error) {
	return s.client, func() {}, nil
}

func pagesOf(local bool, projects ...webui.Project) http.Handler {
	return webui.Pages(webui.Config{Local: local, Projects: func() []webui.Project { return projects }})
}

// send gets a path, or posts a form to it.
func send(to http.Handler, path string, form url.Values, cookies ...*http.Cookie) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, "http://127.0.0.1"+path, nil)
	if form != nil {
		request = httptest.NewRequest(http.MethodPost, "http://127.0.0.1"+path, strings.NewReader(form.Encode()))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for _, cookie := range cookies {
		request.AddCookie(cookie)
	}
	response := httptest.NewRecorder()
	to.ServeHTTP(response, request)
	return response
}

func (s *site) get(path string) string {
	s.t.Helper()
	response := send(s.pages, path, nil)
	require.Equal(s.t, http.StatusOK, response.Code, "%.2000s", response.Body)
	return response.Body.String()
}

var markup = regexp.MustCompile(`(?s)<head>.*</head>|<script.*</script>|<[^>]*>`)

// read is a page as a person sees it, on one line.
func (s *site) read(path string) string {
	s.t.Helper()
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(s.get(path), " "))), " ")
}

// link is where the first link with a label leads.
func (s *site) link(path, label string) string {
	s.t.Helper()
	found := regexp.MustCompile(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(label) + `</a>`).FindStringSubmatch(s.get(path))
	require.NotNil(s.t, found, "%s has no link %q", path, label)
	return html.UnescapeString(found[1])
}

func (s *site) record(run record.Run) record.Run {
	run.Root, run.WorkflowID = cmp.Or(run.Root, run.ID), cmp.Or(run.WorkflowID, run.ID)
	run, err := s.Store.CreateRun(s.t.Context(), run)
	require.NoError(s.t, err)
	return run
}

func TestAVisitorWithoutTheTokenGetsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.Prepare("said").Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: everyTarget, Command: "echo private"}).Wait()
	const token = `0123456789 "ab;cd+ef"`
	for _, local := range []bool{true, false} {
		guard := webui.Guard{Token: token, Name: "demo", Local: local, Secure: !local, Next: s.pages}
		signIn := send(guard, "/runs/said?rivet-token="+url.QueryEscape(token), nil)
		if !local {
			signIn = send(guard, "/runs/said", url.Values{"token": {token + "\n"}})
			assert.Contains(t, send(guard, "/runs/said", url.Values{"token": {"guess"}}).Body.String(), "That is not the token.")
		}
		require.Equal(t, "/runs/said", signIn.Header().Get("Location"))
		cookie, err := http.ParseSetCookie(signIn.Header().Get("Set-Cookie"))
		require.NoError(t, err)
		assert.Equal(t, !local, cookie.Secure)

		for path, content := range map[string]string{"/runs/": "said", "/runs/said": "private", "/runs/said/log": "private", "/runs/said/text/0": "private"} {
			assert.Contains(t, send(guard, path, nil, cookie).Body.String(), content)
			for _, refused := range []*httptest.ResponseRecorder{
				send(guard, path, nil), send(guard, path+"?rivet-token=", nil), send(guard, path, nil, &http.Cookie{Name: cookie.Name, Value: "guess"}),
				send(webui.Guard{Name: "demo", Local: local, Next: s.pages}, path, nil, &http.Cookie{Name: cookie.Name}),
			} {
				assert.Equal(t, http.StatusUnauthorized, refused.Code, path)
				assert.NotContains(t, refused.Body.String(), content)
			}
		}
	}
}

func TestOnlyTheGivenProjectsAreShown(t *testing.T) {
	t.Parallel()
	s, other := newSite(t, nil), newSite(t, rig.Files{"bolt-project.yaml": "name: other"})
	other.Site.StateDir = s.Site.StateDir
	shared, err := other.Site.OpenStore(t.Context())
	require.NoError(t, err)
	defer shared.Close()
	other.Store, other.client.Store = shared, shared
	other.record(record.Run{ID: "theirs", Command: wire.Reboot})

	for _, path := range []string{"/runs/theirs", "/runs/theirs/log", "/runs/theirs/text/subject", "/runs/theirs.wait-1-250"} {
		assert.Equal(t, http.StatusNotFound, send(s.pages, path, nil).Code, path)
	}
	assert.NotContains(t, s.read("/runs/"), "theirs")

	locked := func(context.Context) (*client.Client, func(), error) {
		return nil, nil, fault.New(fault.Store, "Another key.")
	}
	assert.Contains(t, send(pagesOf(true, locked), "/runs/theirs", nil).Body.String(), "Another key. To have this server read")
	s.pages = pagesOf(true, locked, s.project, other.project)
	assert.Contains(t, s.read("/runs/theirs"), "reboot")
	assert.Contains(t, s.read("/runs/"), "theirs")
}

func TestAWorkflowLeadsToItsOwnRun(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	for id, execution := range map[string]string{"again": "first", "again.second": "second"} {
		s.record(record.Run{ID: id, WorkflowID: "again", Command: wire.RunTask})
		_, err := s.Store.AdoptRun(t.Context(), id, execution, wire.Spec{Object: "task::" + execution})
		require.NoError(t, err)
	}
	assert.Contains(t, s.read("/runs/again?execution=first"), "task::first")
	assert.Contains(t, s.read("/runs/again?execution=second"), "task::second")
	assert.Contains(t, s.read("/runs/again.task-251-500?execution=shard"), "task::first")
	assert.Equal(t, http.StatusNotFound, send(s.pages, "/runs/again?execution=unopened", nil).Code)
	assert.NotContains(t, s.link("/runs/again", "Workflow"), rig.UIToken)
}

func TestAFailureShowsItsCommandAndEachTargetsOutputAsText(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Files{"inventory.yaml": "config: {transport: local}\ntargets: [a, {name: '<i>b</i>', uri: b}]"})
	const command = `printf '<script>disk full\033[2J\n' >&2; exit 3`
	s.Prepare("full").Start(workflows.RunCommand, workflows.RunCommandInput{
		Fleet: everyTarget, Options: workflows.Options{Request: s.Request(record.Request{Payload: wire.Payload{Code: command}})},
	}).Wait()

	assert.Contains(t, s.read("/runs/full"), command)
	assert.Contains(t, s.read("/runs/full"), `2 failed failed <i>b</i> a <script>disk full\x1b[2J The command failed with exit code 3`)
	assert.NotRegexp(t, "<script|<i>|\033", s.get("/runs/full"))
	log := send(s.pages, s.link("/runs/full", "&lt;i&gt;b&lt;/i&gt;"), nil)
	assert.Equal(t, "text/plain; charset=utf-8", log.Header().Get("Content-Type"))
	assert.Contains(t, log.Body.String(), "[<i>b</i>] err: <script>disk full")
	assert.NotContains(t, log.Body.String(), "[a]")
}

func TestATasksSensitiveResultStaysMasked(t *testing.T) {
	t.Parallel()
	s := newSite(t, rig.Files{"tasks/tell.sh": "#!/bin/sh\necho '{\"said\": \"aloud\", \"_sensitive\": \"whispered\"}'\n"})
	s.Prepare("told").Start(workflows.RunTask, workflows.RunTaskInput{Fleet: everyTarget, Task: "demo::tell"}).Wait().Expect(workflows.Completed)
	assert.Contains(t, s.read("/runs/told"), `demo::tell`)
	assert.Contains(t, s.read("/runs/told"), `"said": "aloud"`)
	assert.NotContains(t, s.get("/runs/told")+s.get("/runs/told/log")+s.get("/runs/told/text/0"), "whispered")
}

func TestACancelledRunTellsStoppedFromUntouched(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	fleet := everyTarget
	fleet.Concurrency = 1
	run := s.Prepare("cut").Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: fleet, Command: "echo half way; echo >" + s.Path("begun") + "; sleep 600"})
	s.Eventually("the first has begun", func() bool { return s.Read("begun") != "" })
	assert.Contains(t, s.read("/runs/cut"), "running a not finished b c")
	run.Env.CancelWorkflow()
	run.Wait()
	assert.Regexp(t, `stopped midway a half way .* skipped b c$`, s.read("/runs/cut"))
}

func TestAnApplyShowsEachTargetsChangesBeforeAndAfterApproval(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	ctx, run := t.Context(), s.record(record.Run{ID: "drift", Command: wire.Apply})
	report := func(step wire.Step, status, message string) {
		value := `{"report": {"status": "changed", "resource_statuses": {"File[/etc/motd]": {"resource": "File[/etc/motd]",
			"events": [{"status": "` + status + `", "message": "` + message + `"}]}}}}`
		require.NoError(t, s.Store.SaveSteps(ctx, run.ID, store.StepResult{Step: step, Result: record.Result{Status: wire.Success, Changes: 1, Value: []byte(value)}}))
	}
	require.NoError(t, s.Store.FixTargets(ctx, run.ID, hostEntries(1)))
	report(wire.StepPreview, "noop", "should be 0644")
	require.NoError(t, s.Store.Ask(ctx, run, record.Question{ID: "approve", Review: &record.Review{Run: run.ID, Plan: wire.TerraformPlanBrief{Digest: "shown"}, Preview: &wire.Preview{}}}))
	assert.Regexp(t, `would change host0\. .*File\[/etc/motd\]: should be 0644`, s.read("/runs/drift"))
	report(wire.StepApply, "success", "changed to 0644")
	assert.Regexp(t, `succeeded host0\. .*File\[/etc/motd\]: changed to 0644`, s.read("/runs/drift"))
}
