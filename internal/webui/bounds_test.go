package webui_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

func hostEntries(hosts int) (entries []record.Entry) {
	for i := range hosts {
		name := fmt.Sprintf("host%d.", i)
		entries = append(entries, record.Entry{Member: wire.Member{Position: i, Name: name}, Target: &target.Target{Name: name}, Proxy: record.NoProxy})
	}
	return entries
}

// fleet stores a command that has ended on many hosts, with the results that resultOf gives.
func (s *site) fleet(id string, hosts int, resultOf func(position int) record.Result) {
	ctx := s.t.Context()
	s.record(record.Run{ID: id, Command: wire.RunCommand})
	results := make([]store.StepResult, hosts)
	for i := range hosts {
		results[i] = store.StepResult{Position: i, Step: wire.StepCommand, Result: resultOf(i)}
	}
	require.NoError(s.t, s.Store.FixTargets(ctx, id, hostEntries(hosts)))
	require.NoError(s.t, s.Store.SaveSteps(ctx, id, results...))
	require.NoError(s.t, s.Store.FinishRun(ctx, id, wire.Partial, hosts, record.Ending{}))
}

func lastFails(hosts int) func(int) record.Result {
	return func(position int) record.Result {
		status := map[bool]wire.Status{true: wire.Failure, false: wire.Success}[position == hosts-1]
		return record.Result{Status: status, Value: fmt.Appendf(nil, `{"merged_output": "said %d."}`, position)}
	}
}

func TestManyTargetsComeInPagesWithFailuresFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.fleet("wide", 250, lastFails(250))

	assert.Contains(t, s.read("/runs/wide"), "1 failed 249 succeeded This page has 1 to 100 of 250. Next page failed host249. said 249. succeeded host0.")
	second := s.link("/runs/wide", "Next page")
	all := s.read("/runs/wide") + s.read(second) + s.read(s.link(second, "Next page"))
	for i := range 250 {
		require.Equal(t, 1, strings.Count(all, fmt.Sprintf("host%d. said %[1]d.", i)), i)
	}
	assert.Regexp(t, "249 succeeded failed host249. said 249.$", s.read(s.link("/runs/wide", "1 failed")))
	assert.Regexp(t, "Targets 1 succeeded succeeded host137. said 137.$", s.read("/runs/wide?name=t137"))
	assert.Contains(t, s.read("/runs/wide?name=nobody&after=7"), "No target matches.")
	assert.Contains(t, s.read("/runs/wide?after=-5"), "1 to 100")
	assert.Contains(t, s.read("/runs/wide?after=999"), "250 to 250")
	assert.Equal(t, http.StatusNotFound, send(s.pages, "/runs/wide/text/250", nil).Code)
}

func TestLongOutputShowsItsEndsAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	// The first fits in a result, and the second is stored in pieces.
	for _, lines := range []int{9000, 200000} {
		id := fmt.Sprint("lines-", lines)
		s.Prepare(id).Start(workflows.RunCommand, workflows.RunCommandInput{Fleet: workflows.Fleet{Targets: workflows.List{"a"}}, Command: fmt.Sprint("seq ", lines)}).Wait()
		assert.Less(t, len(s.get("/runs/"+id)), 24<<10)
		head, tail, _ := strings.Cut(s.read("/runs/"+id), " Cut here, as it is long. Read the whole text ")
		_, head, _ = strings.Cut(head, "succeeded a ")

		whole := strings.Fields(s.get(s.link("/runs/"+id, "Read the whole text")))
		require.Len(t, whole, lines)
		first, last := strings.Fields(head), strings.Fields(tail)
		require.Greater(t, min(len(first), len(last)), 1000)
		assert.Equal(t, whole[:len(first)], first)
		assert.Equal(t, whole[lines-len(last):], last)
	}
}

func TestManyCallsBeginWithThoseInTrouble(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	root := s.record(record.Run{ID: "long", Command: wire.RunPlan})
	for i := range 205 {
		part := s.record(root.NewPart(fmt.Sprint(i), "", wire.RunCommand, record.Call{Title: fmt.Sprintf("call %d.", i), File: "init.pp", Line: 3}))
		require.NoError(t, s.Store.FinishRun(t.Context(), part.ID, map[bool]wire.RunStatus{true: wire.Failed, false: wire.Completed}[i == 203], 0, record.Ending{}))
	}
	assert.Regexp(t, `1 not completed 205 in all Call Status Targets Took Where call 203\. failed \S+ init.pp:3$`, s.read("/runs/long"))
	assert.Contains(t, s.read(s.link("/runs/long", "call 203.")), "Part of long Called at init.pp:3")
	assert.Contains(t, s.read(s.link(s.link("/runs/long", "205 in all"), "Next page")), "This page has 201 to 205 of 205.")
}

// stalled is a browser that reports when it is first sent something, and reads no more.
type stalled struct {
	*httptest.ResponseRecorder
	sent func()
}

func (s stalled) Write([]byte) (int, error) {
	s.sent()
	return 0, io.ErrClosedPipe
}

func TestTheStoreIsClosedBeforeABrowserIsWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t, nil)
	s.fleet("read", 1, lastFails(1))
	var opened, closed, sent int
	pages := pagesOf(true, func(context.Context) (*client.Client, func(), error) {
		opened++
		return s.client, func() { closed++ }, nil
	})
	for _, path := range []string{"/runs/", "/runs/read", "/runs/read/log", "/runs/read/text/0"} {
		pages.ServeHTTP(stalled{httptest.NewRecorder(), func() {
			sent++
			assert.Equal(t, opened, closed, path)
		}}, httptest.NewRequest(http.MethodGet, path, nil))
	}
	assert.Equal(t, [2]int{4, 4}, [2]int{opened, sent})
}

func BenchmarkPage(b *testing.B) {
	const hosts, size = 100_000, 16 << 20
	s := newSite(b, nil)
	s.fleet("wide", hosts, lastFails(hosts))
	s.fleet("loud", 100, func(int) record.Result {
		return record.Result{Status: wire.Success, Value: []byte(`{"merged_output": ""}`), Excerpts: map[string]record.Excerpt{
			"merged_output": {Run: "loud", Operation: "all", Spans: []record.Span{{Stream: journal.Stdout, Size: size}}},
		}}
	})
	output := store.OutputFrom{Output: store.Output{Run: "loud", Operation: "all", Stream: journal.Stdout}}
	require.NoError(b, s.Store.PutOutput(b.Context(), output, []byte(strings.Repeat("<line>.\n", size/8))))
	for name, path := range map[string]string{"100000 hosts": "/runs/wide", "100 hosts of 16 MiB": "/runs/loud", "16 MiB whole": "/runs/loud/text/0"} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				b.ReportMetric(float64(len(s.get(path))), "page-bytes")
			}
		})
	}
}
