package render_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

// Each scene goes from a real store, through its report, to text and JSON. Scripts read that JSON,
// so a golden .json file may only gain fields.
func TestRunsMatchTheirGoldenFiles(t *testing.T) {
	for name, play := range scenes {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // For its clock.
				records, err := store.Open(t.Context(), store.Config{Project: "demo", Dir: t.TempDir()})
				require.NoError(t, err)
				defer records.Close()
				s := &stage{t: t, records: records}
				play(s)

				run, err := records.Run(t.Context(), "r1")
				require.NoError(t, err)
				shown, err := report.Load(t.Context(), records, run)
				require.NoError(t, err)
				var text, json strings.Builder
				require.NoError(t, render.RunHuman(t.Context(), &text, shown, s.options))
				require.NoError(t, render.RunJSON(t.Context(), &json, shown, s.options))
				matchGolden(t, name+".txt", text.String())
				matchGolden(t, name+".json", json.String())
			})
		})
	}
}

func matchGolden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, string(want), got, "%s differs. If that is meant, run with -update.", path)
}

// stage writes a scene's records as a worker would. The root run is r1.
type stage struct {
	t       *testing.T
	records *store.Store
	options render.RunOptions
	// run is the one that was begun last.
	run record.Run
}

func (s *stage) begin(id string, spec wire.Spec, targets ...string) {
	time.Sleep(time.Second)
	var err error
	s.run, err = s.records.CreateRun(s.t.Context(), record.Run{ID: id, Root: "r1", WorkflowID: id, Command: spec.Command,
		Origin: record.Origin{By: "ops@bastion", Arguments: strings.Fields(string(spec.Command))}})
	require.NoError(s.t, err)
	_, err = s.records.AdoptRun(s.t.Context(), id, "execution", spec)
	require.NoError(s.t, err)
	var entries []record.Entry
	for position, name := range targets {
		entries = append(entries, record.Entry{Member: wire.Member{Position: position, Name: name}, Target: &target.Target{Name: name}})
	}
	if entries != nil {
		require.NoError(s.t, s.records.FixTargets(s.t.Context(), id, entries))
	}
}

func (s *stage) save(position int, step wire.Step, result record.Result) {
	time.Sleep(time.Second)
	require.NoError(s.t, s.records.SaveSteps(s.t.Context(), s.run.ID, store.StepResult{Position: position, Step: step, Result: result}))
}

func (s *stage) succeed(position int, step wire.Step, object, value string) {
	s.save(position, step, record.Result{Status: wire.Success, Action: string(step), Object: object, Value: []byte(value)})
}

func (s *stage) fail(position int, step wire.Step, problem *fault.Error, value string) {
	var fields data.Map
	require.NoError(s.t, data.Decode([]byte(value), &fields))
	fields["_error"] = problem
	encoded, err := data.Encode(fields)
	require.NoError(s.t, err)
	s.save(position, step, record.Result{Status: wire.Failure, Action: string(step), Value: encoded, Error: problem})
}

func (s *stage) end(id string, status wire.RunStatus, ending record.Ending) {
	require.NoError(s.t, s.records.FinishRun(s.t.Context(), id, status, 0, ending))
}
