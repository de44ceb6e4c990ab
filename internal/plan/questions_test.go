package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

func (d *driver) prompts() []record.Question {
	d.t.Helper()
	all, err := d.Store.Questions(d.t.Context(), d.turn.Run)
	require.NoError(d.t, err)
	return record.OpenPrompts(all)
}

func (d *driver) answer(id, text string) wire.Progress {
	d.t.Helper()
	require.NoError(d.t, d.Store.AnswerPrompt(d.t.Context(), record.Run{ID: d.turn.Run, Root: d.turn.Run}, id, record.Answer{Text: text}))
	return d.advance()
}

func TestBranchesAskAtOnceAndAreAnsweredInAnyOrder(t *testing.T) {
	d := newDriver(t, `plan demo() {
		background() || { prompt('Password', 'sensitive' => true).unwrap.length }
		background() || { prompt::menu('Size', [10, 20, 1]) }
		background() || { prompt::menu('Go on', {'y' => 'proceed', 'n' => 'stop'}, 'default' => 'stop') }
		return wait()
	}`, nil)
	require.True(t, d.advance().Asking)
	assert.Len(t, d.prompts(), 3)
	d.answer("3.1", "")
	require.True(t, d.answer("1.1", "made-up").Asking)
	d.crash()
	d.answer("2.1", "1")
	assert.JSONEq(t, `[7, 10, "stop"]`, d.value())
	assert.NotContains(t, string(d.history), "made-up")
}

func TestASignalAnswersOneQuestionHoweverOftenItsTurnIsTaken(t *testing.T) {
	d := newDriver(t, `plan demo() { return [prompt('First'), prompt('Second')] }`, nil)
	d.advance()
	d.turn.Answers, d.turn.Now = []wire.Answer{{Text: "yes"}}, d.turn.Now.Add(time.Second)
	d.advance()
	d.crash()
	require.True(t, d.advance().Asking)
	d.answer("", "no")
	assert.JSONEq(t, `["yes", "no"]`, d.value())
}

func TestAQuestionGoesWithTheBlockThatRanOutOfTime(t *testing.T) {
	d := newDriver(t, `plan demo() {
		wait(background() || { prompt('Anyone') }, 60, '_catch_errors' => true)
		run_command('x', 'a')
	}`, nil)
	require.True(t, d.advance().Asking)
	d.step()
	assert.False(t, d.last.Asking)
	assert.Empty(t, d.prompts())
}
