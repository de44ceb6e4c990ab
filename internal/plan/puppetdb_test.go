package plan_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/testing/pdbtest"
	"github.com/rivet/rivet/internal/wire"
)

func (d *driver) withPuppetDB(answer pdbtest.Answer) *pdbtest.Server {
	server := pdbtest.Start(d.t, answer)
	d.Write("bolt-project.yaml", fmt.Sprintf("name: demo\npuppetdb: {server_urls: %q, token: null}", server.URL))
	return server
}

func TestAReplayAsksPuppetDBNothingAndARetrySendsNoCommandAgain(t *testing.T) {
	d := newDriver(t, `plan demo(TargetSpec $targets) {
		$rows = puppetdb_query('nodes {}')
		$known = puppetdb_fact(['a'])
		$uuid = demo::tell()
		$lost = catch_errors() || { puppetdb_command('dropped', 1, {'certname' => 'a'}) }
		run_command('last', $targets)
		return [$rows[0].keys, $known, $uuid, $lost.kind]
	}`, nil).given(wire.Spec{Query: "nodes[certname] {}"})
	// Its action has it run again by every replay.
	d.Write(function("tell", `def tell
		call_function('puppetdb_command', 'taken', 1, { 'certname' => 'a' }).tap { call_function('run_command', 'first', 'a') }
	end`))
	server := d.withPuppetDB(func(asked pdbtest.Request) (int, string) {
		switch {
		case strings.Contains(asked.URI, "dropped"):
			return 0, ""
		case strings.Contains(asked.URI, "taken"):
			return 200, `{"uuid": "u1"}`
		}
		return 200, `[{"facts": {"n": 1}, "certname": "a"}]`
	})

	require.Len(t, d.advance().Parts, 1)
	d.crash()
	d.echo(0)
	assert.Equal(t, []string{"last@a"}, d.work("last@a"))
	assert.Len(t, server.Requests(), 5)

	assert.Equal(t, []string{"last@a"}, d.retry(record.Request{}).work())
	assert.JSONEq(t, `[["facts", "certname"], {"a": {"n": 1}}, "u1", "rivet/outcome-unknown"]`, d.value())
	require.Len(t, server.Requests(), 7)
	assert.JSONEq(t, `{"query": "nodes {}"}`, server.Requests()[5].Body, "a retry reads anew, and keeps its targets")
	assert.Equal(t, "/pdb/query/v4/inventory", server.Requests()[6].URI)
}

func TestACommandInFlightOutlivesItsTurn(t *testing.T) {
	d := newDriver(t, `plan demo() { return puppetdb_command('slow', 1, {'certname' => 'a'}) }`, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := d.withPuppetDB(func(pdbtest.Request) (int, string) {
		interrupt()
		return 200, `{"uuid": "u1"}`
	})
	_, _ = d.attempt(ctx) // It may end either way.
	d.crash()
	assert.JSONEq(t, `"u1"`, d.value())
	assert.Len(t, server.Requests(), 1)
}

func TestAQueryThatMatchesNothingGivesAPlanNoTargets(t *testing.T) {
	d := newDriver(t, `plan demo(TargetSpec $targets = 'all') { return get_targets($targets) }`, nil).given(wire.Spec{Query: "nodes {}"})
	d.withPuppetDB(pdbtest.Always(200, "[]"))
	assert.Equal(t, "[]", d.value())
}
