package plan_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/step"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/labtest"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func TestMain(m *testing.M) { labtest.Main(m, labtest.Options{}) }

const root = "run"

// driver gives the plan "demo" its turns as the workflow would, with real Puppet. It stands in for
// the parts, so that a test chooses their order and their results, and the moment of a crash.
type driver struct {
	*rig.Rig
	runner *plan.Runner
	scopes *scope.Scopes
	t      testing.TB

	turn wire.Advance
	last wire.Progress
	// open are the parts that have been started and have not ended.
	open []string
	// history has all that the workflow was told.
	history []byte
}

func newDriver(t testing.TB, source string, files rig.Files) *driver {
	t.Helper()
	labtest.Need()
	d := &driver{Rig: rig.New(t, files), t: t, turn: wire.Advance{Run: root, Room: 250, Now: time.Now()}}
	d.Write("plans/init.pp", source)
	// With a cache of its own, each test would compile Puppet again.
	cache := filepath.Join(labtest.Dir(), "compiler-cache")
	require.NoError(t, errors.Join(os.MkdirAll(cache, 0o700), os.MkdirAll(d.Site.StateDir, 0o700), os.Symlink(cache, d.Site.CompilerCache())))
	d.runner = &plan.Runner{Steps: &step.Runner{Store: d.Store}, Limits: plan.DefaultLimits()}
	d.scopes = &scope.Scopes{Site: d.Site, Store: d.Store}
	t.Cleanup(d.crash)

	_, err := d.Store.CreateRun(t.Context(), record.Run{ID: root, Root: root, WorkflowID: root, Command: wire.RunPlan})
	require.NoError(t, err)
	_, err = d.Store.AdoptRun(t.Context(), root, "execution", wire.Spec{Command: wire.RunPlan, Object: "demo"})
	require.NoError(t, err)
	return d
}

// function is a Ruby function of the project's, in the form that rig.Files takes.
func function(name, body string) (path, source string) {
	return "lib/puppet/functions/demo/" + name + ".rb", "Puppet::Functions.create_function(:'demo::" + name + "') do\n" + body + "\nend\n"
}

// crash loses the evaluator, and all else that is not in the store.
func (d *driver) crash() { d.scopes.Close() }

// attempt takes the turn without the workflow's hearing of it.
func (d *driver) attempt(ctx context.Context) (wire.Progress, error) {
	part, release, err := d.scopes.Acquire(ctx, d.turn.Run)
	if err != nil {
		return wire.Progress{}, err
	}
	defer release()
	return d.runner.Advance(ctx, step.Attempt{Part: part, Number: 1}, d.turn)
}

func (d *driver) advance() wire.Progress {
	d.t.Helper()
	var err error
	d.last, err = d.attempt(d.t.Context())
	require.NoError(d.t, err)
	told, err := json.Marshal(d.last)
	require.NoError(d.t, err)
	d.history, d.turn.Ended, d.turn.Logged = append(d.history, told...), nil, d.last.Logged
	for _, part := range d.last.Parts {
		d.open, d.turn.Started = append(d.open, part.ID), d.turn.Started+1
	}
	return d.last
}

func (d *driver) request(id string) record.Request {
	d.t.Helper()
	part, err := d.Store.Run(d.t.Context(), id)
	require.NoError(d.t, err)
	request, err := d.Store.Request(d.t.Context(), part.Request)
	require.NoError(d.t, err)
	return request
}

// end gives every target of an open part the same result.
func (d *driver) end(index int, result record.Result) {
	d.t.Helper()
	ctx, id := d.t.Context(), d.open[index]
	part, err := d.Store.Run(ctx, id)
	require.NoError(d.t, err)
	results := make([]store.StepResult, part.TargetCount)
	for i := range results {
		results[i] = store.StepResult{Position: i, Step: part.Command.FinalStep(), Result: result}
	}
	require.NoError(d.t, d.Store.SaveSteps(ctx, id, results...))
	require.NoError(d.t, d.Store.FinishRun(ctx, id, wire.Completed, part.TargetCount, record.Ending{}))
	d.open, d.turn.Ended = append(d.open[:index], d.open[index+1:]...), append(d.turn.Ended, id)
}

// echo ends a part with its command for its stdout.
func (d *driver) echo(index int) {
	d.t.Helper()
	value, err := data.Encode(data.Map{"stdout": d.request(d.open[index]).Code})
	require.NoError(d.t, err)
	d.end(index, record.Result{Status: wire.Success, Value: value})
}

// step ends the newest part, or else lets the time pass, and gives the plan a turn.
func (d *driver) step() {
	d.t.Helper()
	if len(d.open) > 0 {
		d.echo(len(d.open) - 1)
	} else if !d.last.WakeAt.IsZero() {
		d.turn.Now = d.last.WakeAt
	}
	d.advance()
}

type ending struct {
	Value json.RawMessage `json:"value"`
	Error *fault.Error    `json:"_error"`
}

// finish runs the plan to its end, and returns what `run show` would print.
func (d *driver) finish() (ended ending) {
	d.t.Helper()
	for !d.last.Done {
		require.Nil(d.t, d.last.Error)
		d.step()
	}
	ctx := d.t.Context()
	run, err := d.Store.Run(ctx, d.turn.Run)
	require.NoError(d.t, err)
	run.Status = wire.Completed
	shown, err := report.Load(ctx, d.Store, run)
	require.NoError(d.t, err)
	var printed strings.Builder
	require.NoError(d.t, render.RunJSON(ctx, &printed, shown, render.RunOptions{}))
	require.NoError(d.t, data.Decode([]byte(printed.String()), &ended))
	return ended
}

func (d *driver) value() string {
	d.t.Helper()
	ended := d.finish()
	require.Nil(d.t, ended.Error)
	return string(ended.Value)
}

func (d *driver) failure() *fault.Error {
	d.t.Helper()
	ended := d.finish()
	require.NotNil(d.t, ended.Error, "it returned %s", ended.Value)
	return ended.Error
}

func (d *driver) messages() (said []string) {
	d.t.Helper()
	_, err := d.Store.Events(d.t.Context(), root, 0, func(event record.Event) {
		if event.Kind == record.EventMessage {
			said = append(said, event.Text)
		}
	})
	require.NoError(d.t, err)
	return said
}

// log returns the entries of each commit.
func (d *driver) log() (rows [][]record.PlanEntry) {
	d.t.Helper()
	count, err := d.Store.PlanLogRows(d.t.Context(), root)
	require.NoError(d.t, err)
	for i := range count {
		row, _, err := d.Store.PlanLogRow(d.t.Context(), root, i)
		require.NoError(d.t, err)
		rows = append(rows, row)
	}
	return rows
}
