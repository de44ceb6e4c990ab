package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

func TestBlocksKeepTheirVariablesOutOfHistoryAndShareUnchangedTargets(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$all = get_targets(Integer[100, 139].map |$n| { "t${n}" })
		$word = ['made', 'up'].join('-')
		[1, 2].each |$round| {
			$all[39].set_var('round', $round)
			apply($all[0, 2], '_description' => $word, '_run_as' => $word) { notify { $word: } }
		}
	}`, nil)
	var blocks []*record.Block
	for d.advance(); !d.last.Done; d.advance() {
		blocks = append(blocks, d.request(d.open[0]).Part.Block)
		d.end(0, record.Result{Status: wire.Success})
		d.crash()
	}
	assert.Equal(t, "null", d.value())
	require.Len(t, blocks, 2)
	assert.Contains(t, string(blocks[0].Scope), "made-up")
	assert.Contains(t, string(d.history), `"no_prep":true`)
	assert.NotContains(t, string(d.history), "made-up")
	assert.NotContains(t, string(d.history), "notify")

	assert.Equal(t, blocks[0].Shelves[0], blocks[1].Shelves[0])
	first, err := d.Store.Blob(t.Context(), store.Scratch(root), blocks[0].Shelves[1])
	require.NoError(t, err)
	assert.Contains(t, string(first), `"round":1`, "it is as it was at the call")
}

func TestAReplayNotesTheSameResources(t *testing.T) {
	d := newDriver(t, `plan demo() {
		$a = get_target('a')
		$file = $a.set_resources({'type' => File, 'title' => '/x'})[0]
		$early = $file.state
		demo::mark($file)
		run_command('true', $a)
		return [$early, $a.resource('file', '/x')['marked'], Target.new('a').resources]
	}`, nil)
	d.Write(function("mark", "def mark(resource); resource.set_state('marked' => true); nil; end"))
	d.advance()
	d.crash()
	assert.JSONEq(t, `[{}, true, {}]`, d.value())
}
