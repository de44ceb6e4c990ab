package plan_test

import (
	"database/sql"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

// newNoting has a plan that sleeps, and then calls a function which adds to the file "calls".
func newNoting(t *testing.T) *driver {
	d := newDriver(t, `plan demo() { ctrl::sleep(60) demo::note() ctrl::sleep(60) }`, nil)
	d.Write(function("note", `def note; File.write('calls', 'x', mode: 'a'); end`))
	d.advance()
	return d
}

func TestAPlanDoesNotGoOnFromAStoreThatIsBehind(t *testing.T) {
	t.Run("in its log", func(t *testing.T) {
		d := newNoting(t)
		d.turn.Logged += 2 // Those of the function.
		assert.Equal(t, fault.OutcomeUnknown, d.failure().Kind)
		assert.Empty(t, d.Read("calls"))
	})
	t.Run("in its results", func(t *testing.T) {
		d := newNoting(t)
		require.NoError(t, d.Store.SetEnding(t.Context(), root, record.Ending{Error: fault.New("rivet/store-behind", "It is.")}))
		assert.EqualValues(t, "rivet/store-behind", d.failure().Kind)
		assert.Empty(t, d.Read("calls"))
	})
}

func TestAStoreThatIsRestoredDuringATurnEndsThePlanAndStopsNoPart(t *testing.T) {
	for name, next := range map[string]string{"it writes": "ctrl::sleep(60)", "it reads": "$said.first['stdout']"} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, `plan demo() { $said = run_command('one', 'a') demo::hold() `+next+` }`, nil)
			d.Write(function("hold", `def hold; File.write('held', 'x'); sleep 0.01 until File.exist?('restored'); end`))
			d.advance()
			d.echo(0)
			db, err := sql.Open("sqlite", d.Store.Location+"?_pragma=busy_timeout(30000)")
			require.NoError(t, err)
			defer db.Close()
			var restoring sync.WaitGroup
			restoring.Go(func() {
				defer d.Write("restored", "")
				assert.Eventually(t, func() bool { return d.Read("held") != "" }, time.Minute, 10*time.Millisecond)
				_, err := db.Exec(`DELETE FROM plan_log; DELETE FROM steps`)
				assert.NoError(t, err)
			})
			progress := d.advance()
			restoring.Wait()
			require.True(t, progress.Done)
			assert.Equal(t, fault.OutcomeUnknown, progress.Error.Kind)
			assert.Empty(t, progress.Unwanted)
		})
	}
}

func TestNoFunctionBeginsOnceACancelIsAccepted(t *testing.T) {
	d := newNoting(t)
	require.NoError(t, d.Store.RequestCancel(t.Context(), root))
	d.step()
	assert.Equal(t, fault.Cancelled, d.last.Error.Kind)
	assert.Empty(t, d.Read("calls"))
}

func TestATurnThatOutlivesItsRunDoesNothing(t *testing.T) {
	d := newNoting(t)
	require.NoError(t, d.Store.FinishRun(t.Context(), root, wire.Failed, 0, record.Ending{}))
	d.turn.Now = d.last.WakeAt
	_, err := d.attempt(t.Context())
	require.ErrorIs(t, err, store.ErrRunClosed)
	_, err = d.Store.CommitPlan(t.Context(), root, d.turn.Logged, store.PlanCommit{})
	require.ErrorIs(t, err, store.ErrRunClosed)
	assert.Empty(t, d.Read("calls"))
}

func TestWorkersThatShareTheTurnsStartOneEvaluatorEach(t *testing.T) {
	d := newDriver(t, `plan demo() {
		return parallelize(['a', 'b']) |$host| { [1, 2].map |$n| { "${demo::note()} ${run_command("${host}${n}", $host).first['stdout']}" } }
	}`, nil)
	path, source := function("note", `def note; File.write('calls', 'x', mode: 'a'); File.size('calls'); end`)
	d.Write(path, "File.write('loads', 'x', mode: 'a')\n"+source)
	other := &scope.Scopes{Site: d.Site, Store: d.Store}
	t.Cleanup(d.scopes.Close)
	t.Cleanup(other.Close)
	for !d.last.Done {
		if len(d.open) > 0 {
			d.echo(0)
		}
		first, err := d.attempt(t.Context())
		require.NoError(t, err)
		d.scopes, other = other, d.scopes
		assert.Equal(t, first, d.advance(), "the same turn, on the other worker")
	}
	assert.JSONEq(t, `[["1 a1", "3 a2"], ["2 b1", "4 b2"]]`, d.value())
	assert.Equal(t, "xx", d.Read("loads"))
}

func TestAWorkerThatWakesLateLeavesADownloadAlone(t *testing.T) {
	// Stdlib's functions are not marked as begun, so this one stalls a turn before its first commit.
	d := newDriver(t, `plan demo() { stall() download_file('/x', 'logs', 'a') }`, rig.Files{
		"modules/stdlib/lib/puppet/functions/stall.rb": `Puppet::Functions.create_function(:stall) do
			def stall
				return if File.exist?('stalled')
				File.write('stalled', 'x')
				sleep 0.01 until File.exist?('downloads')
			end
		end`,
	})
	late := *d
	late.scopes = &scope.Scopes{Site: d.Site, Store: d.Store}
	t.Cleanup(late.crash)
	ended := make(chan error)
	go func() {
		_, err := late.attempt(t.Context())
		ended <- err
	}()
	d.Eventually("the first attempt stalls", func() bool { _, err := os.Stat(d.Path("stalled")); return err == nil })
	d.advance()
	d.Write("arriving/logs/a/x", "downloaded")
	require.NoError(t, os.Rename(d.Path("arriving"), d.Path("downloads")))
	require.NoError(t, <-ended)
	assert.Equal(t, "downloaded", d.Read("downloads/logs/a/x"))
}
