package plan_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/retry"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// retry closes the run, and turns the driver to a retry of it.
func (d *driver) retry(request record.Request) *driver {
	d.t.Helper()
	ctx, earlier, id := d.t.Context(), d.turn.Run, d.turn.Run+"-again"
	d.crash()
	require.NoError(d.t, d.Store.FinishRun(ctx, earlier, wire.Failed, 0, record.Ending{}))
	spec, err := d.Store.Spec(ctx, earlier)
	require.NoError(d.t, err)
	request.RetryOf = earlier
	spec.Request = d.Request(request)
	_, err = d.Store.CreateRun(ctx, record.Run{
		ID: id, Root: id, WorkflowID: id, Command: wire.RunPlan, Request: spec.Request, Origin: record.Origin{Workflow: "RunPlan", TakesUp: earlier},
	})
	require.NoError(d.t, err)
	d.turn, d.last, d.open = wire.Advance{Run: id, Room: 250, Now: time.Now()}, wire.Progress{}, nil
	return d.given(spec)
}

// work runs the plan until it ends or asks, and returns what was done, as WHAT@TARGET. That is also each one's stdout.
func (d *driver) work(failing ...string) (done []string) {
	d.t.Helper()
	for ctx := d.t.Context(); !d.advance().Done && (len(d.open) > 0 || !d.last.WakeAt.IsZero()); {
		require.Nil(d.t, d.last.Error)
		if len(d.open) == 0 {
			d.turn.Now, done = d.last.WakeAt, append(done, "sleep")
		}
		for _, id := range d.open {
			part, err := d.Store.Run(ctx, id)
			require.NoError(d.t, err)
			names, err := d.Store.FirstTargets(ctx, id, 10)
			require.NoError(d.t, err)
			for i, name := range names {
				request := d.request(id)
				what := strings.TrimSuffix(string(part.Command.FinalStep())+" "+request.Code, " ")
				if request.Part.Each != nil {
					what += " " + request.Part.Each[i]["for"].(string)
				}
				done = append(done, strings.TrimPrefix(what, "command ")+"@"+name)
				result, value := record.Result{Status: wire.Success}, data.Map{"stdout": done[len(done)-1], "run": d.turn.Run}
				if slices.Contains(failing, done[len(done)-1]) {
					result.Status, result.Error = wire.Failure, fault.New(fault.Command, "It failed.")
					value["_error"] = result.Error
				}
				result.Value, _ = json.Marshal(value)
				require.NoError(d.t, d.Store.SaveSteps(ctx, id, store.StepResult{Position: i, Step: part.Command.FinalStep(), Result: result}))
			}
			require.NoError(d.t, d.Store.FinishRun(ctx, id, wire.Completed, len(names), record.Ending{}))
		}
		d.turn.Ended, d.open = d.open, nil
	}
	return done
}

func TestARetryIsGivenTheValuesThatKeepItMatched(t *testing.T) {
	path, ticket := function("ticket", `def ticket; File.write('tickets', 'x', mode: 'a'); rand(1 << 60); end`)
	d := newDriver(t, `plan demo() {
		$name = prompt('Name')
		run_command("open ${name} ${demo::ticket()} ${Timestamp().strftime('%N')}", 'a')
		ctrl::sleep(3600)
		$set = run_task_with('demo::use', ['a', 'b', 'c']) |$target| { {'for' => $target.name} }
		run_command(lookup('last'), 'a')
		return $set.map |$result| { $result['run'] }
	}`, rig.Files{
		path: ticket, "tasks/use.sh": "#!/bin/sh\n",
		"hiera.yaml": "version: 5\nplan_hierarchy: [{name: all, path: common.yaml}]\n", "data/common.yaml": "last: wrong\n",
	})
	d.advance()
	d.answer("", "web")
	d.work("task b@b")
	d.Write("plans/init.pp", "# The lines move.\n"+d.Read("plans/init.pp"))

	d.retry(record.Request{})
	require.Len(t, d.advance().Parts, 1, "it neither asks nor sleeps again")
	d.crash()
	assert.Equal(t, []string{"task b@b", "wrong@a"}, d.work("wrong@a"))

	d.Write("data/common.yaml", "last: right\n")
	d.retry(record.Request{})
	pruned, err := d.Store.Prune(t.Context(), store.Retention{})
	require.NoError(t, err)
	assert.Zero(t, pruned.Runs)
	assert.Equal(t, []string{"right@a"}, d.work())
	assert.JSONEq(t, `["run", "run-again", "run"]`, d.value())
	assert.Equal(t, "x", d.Read("tickets"))

	require.NoError(t, d.Store.FinishRun(t.Context(), d.turn.Run, wire.Completed, 0, record.Ending{}))
	pruned, err = d.Store.Prune(t.Context(), store.Retention{})
	require.NoError(t, err)
	assert.Equal(t, 3, pruned.Runs)
}

func TestEditedWorkRunsAgainOnlyByConsent(t *testing.T) {
	path, mark := function("mark", `def mark; File.write('marks', '1', mode: 'a'); end`)
	d := newDriver(t, `plan demo() {
		parallelize(['a', 'b']) |$host| {
			upload_file('demo/conf', '/conf', $host)
			run_command('reload', 'c')
		}
		demo::mark()
		run_command('last', 'a')
	}`, rig.Files{path: mark, "files/conf": "one"})
	d.work("last@a")
	d.Write("files/conf", "two")
	d.Write(path, strings.Replace(mark, "'1'", "'2'", 1))

	assert.Empty(t, d.retry(record.Request{}).work())
	assert.Equal(t, retry.KindUnconfirmed, d.failure().Kind)
	assert.Len(t, d.failure().Details["calls"], 2)

	assert.Empty(t, d.retry(record.Request{Detached: true}).work())
	d.crash()
	d.answer("", "yes")
	assert.Equal(t, []string{"upload@a", "upload@b"}, d.work())
	assert.Contains(t, d.prompts()[0].Preface[1], "demo::mark")
	d.answer("", "")
	assert.Equal(t, "1", d.Read("marks"))

	assert.Equal(t, []string{"last@a"}, d.retry(record.Request{RetryEdited: true}).work())
	assert.Equal(t, "12", d.Read("marks"))
}

func TestARolledRetryLeavesFinishedBatchesAloneAndGathersFactsForItsApply(t *testing.T) {
	d := newDriver(t, `plan demo(TargetSpec $targets) {
		apply_prep($targets)
		apply($targets) { notify { 'wrong': } }
		return get_targets($targets).map |$target| { $target.facts['run'] }
	}`, rig.Files{"inventory.yaml": "targets: [a, b, c, d]"}).given(wire.Spec{Targets: []string{"all"}, Canary: 1, BatchSize: "2"})
	d.work("apply@c")
	d.Write("plans/init.pp", strings.Replace(d.Read("plans/init.pp"), "wrong", "right", 1))

	assert.Equal(t, []string{"facts@c", "apply@c", "facts@d", "apply@d"}, d.retry(record.Request{}).work())
	assert.JSONEq(t, `[["run"], ["run", "run-again"], ["run-again"]]`, d.value())
	assert.True(t, d.rolled().Batches[0].Reused)
}

func TestARetryDoesNotTakeOneMachinesWorkForAnothers(t *testing.T) {
	d := newDriver(t, `plan demo() {
		run_command('first', 'all')
		download_file('/log', 'logs', 'all')
	}`, rig.Files{"inventory.yaml": "targets: [{name: a, uri: one}, {name: b, uri: two}]"})
	d.work("download@b")
	d.Write("downloads/logs/a/log", "kept")
	d.Write("inventory.yaml", "targets: [{name: a, uri: 'admin@one:22'}, {name: b, uri: three}]")

	assert.Empty(t, d.retry(record.Request{}).work())
	assert.Equal(t, []string{"first@b", "download@b"}, d.retry(record.Request{RetryEdited: true}).work())
	assert.Equal(t, "kept", d.Read("downloads/logs/a/log"))
}

func TestWorkThatMayHaveHappenedIsRepeatedOnlyOnRequest(t *testing.T) {
	path, once := function("once", `def once
		File.write('calls', 'x', mode: 'a')
		Process.kill(:KILL, Process.pid) if File.size('calls') == 1
	end`)
	d := newDriver(t, `plan demo() { catch_errors() || { demo::once() } run_command('change', ['a', 'b']) }`, rig.Files{path: once})
	d.advance()
	_, err := store.Ledger{Store: d.Store, Run: d.open[0], Step: wire.StepCommand}.Confirm(t.Context(), "started")
	require.NoError(t, err)

	assert.Equal(t, []string{"change@b"}, d.retry(record.Request{RetryEdited: true}).work())
	assert.Equal(t, fault.RunFailure, d.failure().Kind)
	assert.Equal(t, "x", d.Read("calls"))
	assert.Equal(t, []string{"change@a"}, d.retry(record.Request{RetryUnknown: true}).work())
	assert.Equal(t, "xx", d.Read("calls"))
}

func TestARunIsTakenUpOnlyOnce(t *testing.T) {
	d := newDriver(t, `plan demo() { run_command('change', 'a') }`, nil)
	d.work("change@a")
	_, err := d.Store.CreateRun(t.Context(), record.Run{ID: "faster", Root: "faster", Command: wire.RunPlan, Origin: record.Origin{TakesUp: root}})
	require.NoError(t, err)
	assert.Empty(t, d.retry(record.Request{}).work())
	assert.Contains(t, d.failure().Msg, "another retry")
}
