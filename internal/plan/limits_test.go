package plan_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan"
	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
)

func TestARunawayPlanEndsAtALimitThatItCannotCatch(t *testing.T) {
	for name, c := range map[string]struct{ body, message string }{
		"plans":     {`run_plan('demo', '_catch_errors' => true)`, "nested more than the limit of 100"},
		"functions": {`demo::again()`, "nests too deeply"},
		"calls":     {`parallelize(Array(201)) |$n| { ctrl::sleep(1) }`, "limit of 200 actions"},
		"memory":    {`Integer[1, 40].reduce('x') |$text, $n| { "${text}${text}" }`, "limit of 300 MiB of memory"},
		"log":       {`ctrl::do_until() || { out::message(sprintf('%10000s', 'x')) }`, "log has passed the limit of 1 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDriver(t, "plan demo() { catch_errors() || { "+c.body+" } }", rig.Files{"functions/again.pp": "function demo::again() { demo::again() }"})
			d.runner.Limits = plan.Limits{Calls: 200, Memory: 300 << 20, Log: 1 << 20}
			problem := d.failure()
			assert.Equal(t, fault.Limit, problem.Kind)
			assert.Contains(t, problem.Msg, c.message)
		})
	}
}

func TestACancelStopsAPlanThatOnlySpins(t *testing.T) {
	d := newDriver(t, `plan demo() { file::write('spinning', '') ctrl::do_until() || { false } }`, nil)
	ended := make(chan wire.Progress)
	go func() {
		progress, err := d.attempt(t.Context())
		assert.NoError(t, err)
		ended <- progress
	}()
	d.Eventually("it spins", func() bool {
		_, err := os.Stat(d.Path("spinning"))
		return err == nil
	})
	require.NoError(t, d.Store.RequestCancel(t.Context(), root))
	assert.Equal(t, fault.Cancelled, (<-ended).Error.Kind)
}

func TestWhatAPlanComputesStaysOutOfHistory(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$secret = lookup('token')
		run_command("login ${secret}", 'a', "As ${secret}", '_run_as' => $secret, '_env_vars' => {'T' => Sensitive($secret)})
		write_file($secret, "/${secret}", 'a')
		run_task('demo::use', 'a', 'Use the token', 'token' => Sensitive($secret))
		fail_plan($secret, 'bolt/cli-error')
	}`, rig.Files{
		"hiera.yaml":       "version: 5\nplan_hierarchy: [{name: all, path: common.yaml}]\n",
		"data/common.yaml": "token: made-up\n",
		"tasks/use.sh":     "#!/bin/sh\n",
		"tasks/use.json":   `{"parameters": {"token": {"type": "String", "sensitive": true}}}`,
	})
	assert.Equal(t, "made-up", d.failure().Msg)
	assert.Equal(t, "made-up", d.request(root + ".3").Params["token"])
	assert.Contains(t, string(d.history), "Use the token (init.pp:5)")
	assert.NotContains(t, string(d.history), "made-up")
}

func TestADownloadEmptiesNothingOutsideItsOwnDirectory(t *testing.T) {
	d := newDriver(t, `plan demo() {
		return [' ..', '. ', '', '/', 'a/../..', './'].map |$to| { catch_errors() || { download_file('/x', $to, 'a') }.kind }.unique
	}`, rig.Files{"downloads/earlier/file": "kept"})
	assert.JSONEq(t, `["bolt/validation-error"]`, d.value())
	assert.Equal(t, "kept", d.Read("downloads/earlier/file"))
}
