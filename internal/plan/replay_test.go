package plan_test

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func TestAPlanThatIsLostAtEveryTurnRepeatsNothing(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$began = Timestamp().strftime('%s.%N')
		$ticket = demo::ticket()
		out::message('once')
		$before = file::read('demo/note')
		$a = get_target('a')
		set_var($a, 'order', [])
		$echoed = parallelize(['x', 'y']) |$word| {
			$said = run_plan('demo::say', 'text' => "${word} ${ticket[0]} ${began}")
			set_var($a, 'order', $a.vars['order'] + $word)
			$said == "${word} ${ticket[0]} ${began}"
		}
		ctrl::sleep(3600)
		out::message('after')
		return [$echoed, $a.vars['order'], $before, $ticket[1].unwrap, $ticket[2], $ticket[3] =~ Regexp, $ticket[4]]
	}`, rig.Files{
		"files/note":   "first",
		"plans/say.pp": `plan demo::say($text) { return run_command($text, 'a').first['stdout'] }`,
	})
	d.Write(function("ticket", `def ticket
		File.write('tickets', 'x', mode: 'a')
		[rand.to_s, Puppet::Pops::Types::PSensitiveType::Sensitive.new('s'), Bolt::Target.new('b'), /r/, { '__rivet' => ['target', 'c'] }]
	end`))

	require.Len(t, d.advance().Parts, 2)
	d.Write("files/note", "second")
	d.Write("plans/say.pp", "plan demo::say($text) { fail('edited') }")
	for !d.last.Done {
		d.crash()
		d.step()
	}
	assert.JSONEq(t, `[[true, true], ["y", "x"], "first", "s", "b", true, {"__rivet": ["target", "c"]}]`, d.value())
	assert.Equal(t, "x", d.Read("tickets"))
	assert.Equal(t, []string{"once", "after"}, d.messages())
	assert.Equal(t, 2, d.turn.Started)

	parts, err := d.Store.Parts(t.Context(), root)
	require.NoError(t, err)
	var tree []string
	for _, part := range parts {
		tree = append(tree, part.ID+" in "+part.Parent+": "+string(part.Status))
	}
	assert.ElementsMatch(t, []string{
		"run.1 in run: completed", "run.1.1 in run.1: completed", "run.1.2 in run.1.1: completed",
		"run.2 in run: completed", "run.2.1 in run.2: completed", "run.2.2 in run.2.1: completed",
	}, tree)
}

func TestATurnIsOneCommitAndMayBeRepeated(t *testing.T) {
	d := newDriver(t, `plan demo() {
		[1, 2].each |$n| { run_command(sprintf('%s', ['echo', $n].join(' ').upcase), 'a') }
		return lookup('none', undef, undef, 'done')
	}`, nil)
	for !d.last.Done {
		if len(d.open) > 0 {
			d.echo(0)
		}
		first, err := d.attempt(t.Context())
		require.NoError(t, err)
		assert.Equal(t, first, d.advance())
	}
	var commits []string
	for _, row := range d.log() {
		var entries []string
		for _, entry := range row {
			entries = append(entries, strings.TrimSpace(string(entry.Kind)+" "+entry.Function))
		}
		commits = append(commits, strings.Join(entries, ", "))
	}
	assert.Equal(t, []string{"start demo, call run_command, pause", "answer, call run_command, pause", "answer, record lookup"}, commits)
	assert.Equal(t, `"done"`, d.value())
}

func TestAFunctionThatWasCutOffIsNotCalledAgain(t *testing.T) {
	d := newDriver(t, "plan demo() {\n demo::die()\n run_command('next', 'a') }", nil)
	d.Write(function("die", `def die
		File.write('calls', 'x', mode: 'a')
		Process.kill(:KILL, Process.pid)
	end`))
	problem := d.failure()
	assert.Equal(t, fault.OutcomeUnknown, problem.Kind)
	assert.Equal(t, json.Number("2"), problem.Details["line"])
	assert.Equal(t, "x", d.Read("calls"))
	assert.Zero(t, d.turn.Started)
}

func TestAHandOverWaitsForAFunctionThatHasBegun(t *testing.T) {
	d := newDriver(t, `plan demo() { return demo::slow() }`, nil)
	d.Write(function("slow", `def slow
		File.write('calls', 'x', mode: 'a')
		sleep 0.01 until File.exist?('go')
		'finished'
	end`))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := d.attempt(ctx)
		ended <- err
	}()
	d.Eventually("the function runs", func() bool {
		_, err := os.Stat(d.Path("calls"))
		return err == nil
	})
	stop()
	d.Write("go", "")
	require.Error(t, <-ended)
	assert.Equal(t, `"finished"`, d.value())
	assert.Equal(t, "x", d.Read("calls"))
}

func TestAReplayThatAsksForSomethingElseStartsNothing(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$words = ['echo']
		demo::spoil($words)
		run_command($words.join(' '), 'a')
		run_command('next', 'a')
	}`, nil)
	d.Write(function("spoil", "def spoil(list)\n list << 'more'\n nil\n end"))
	d.advance()
	d.crash()
	problem := d.failure()
	assert.Equal(t, plan.KindDiverged, problem.Kind)
	assert.Equal(t, map[string]any{"file": d.Path("plans/init.pp"), "line": json.Number("4")}, problem.Details)
	assert.Equal(t, 1, d.turn.Started)
}

func TestAFunctionThatYieldsIsRunAgainAroundItsRecordedCalls(t *testing.T) {
	d := newDriver(t, `plan demo() {
		return demo::with_file() |$path| { [upload_file($path, '/to', 'a').ok, demo::count()] }
	}`, nil)
	d.Write(function("with_file", `dispatch(:with_file) { block_param }
	def with_file
		require 'tempfile'
		Tempfile.create('held', Dir.pwd) { |file| file.write('inside'); file.flush; yield file.path }
	end`))
	d.Write(function("count", "def count\n File.write('calls', 'x', mode: 'a')\n end"))
	upload := d.advance().Parts[0]
	d.crash()
	assert.JSONEq(t, `[true, 1]`, d.value())
	assert.Equal(t, "inside", string(d.request(upload.ID).Part.File.Content))
	assert.Equal(t, "x", d.Read("calls"))
}

func TestAPartThatEndsWithoutResultsIsNoSuccess(t *testing.T) {
	d := newDriver(t, `plan demo() { return run_command('x', 'a', '_catch_errors' => true).first.error.kind }`, nil)
	d.turn.Ended, d.open = []string{d.advance().Parts[0].ID}, nil
	assert.Equal(t, `"rivet/outcome-unknown"`, d.value())
}

func TestATimeoutStopsABlockAndReplaysAlike(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$slow = background('slow') || { catch_errors() || { run_command('hang', 'a') } run_command('never', 'a') }
		$late = wait($slow, 60, '_catch_errors' => true)[0]
		run_command('after', 'a')
		return [$late.kind, $late.details['future'], $slow.state]
	}`, nil)
	hanging := d.advance().Parts[0].ID
	d.turn.Now = d.last.WakeAt
	d.advance()
	d.crash()
	d.step()
	assert.Equal(t, wire.Progress{Done: true, Unwanted: []string{hanging}, Logged: 3, Chains: true}, d.last)
	assert.JSONEq(t, `["bolt/future-timeout-error", "slow", "error"]`, d.value())
	assert.Equal(t, 2, d.turn.Started)
}

func TestOnlyTheValuesThatAPlanReadsAreLoaded(t *testing.T) {
	d := newDriver(t, `plan demo() { $set = run_command('x', 'all') return [$set.ok, $set.error_set.count, $set.map |$r| { $r.status }] }`, nil)
	d.advance()
	unreadable := map[string]record.Excerpt{"stdout": {Run: root, Operation: "missing", Spans: []record.Span{{Size: 1}}}}
	d.end(0, record.Result{Status: wire.Success, Value: json.RawMessage(`{"stdout": ""}`), Excerpts: unreadable})
	assert.JSONEq(t, `[true, 0, ["success", "success", "success"]]`, d.value())
}
