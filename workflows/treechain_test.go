package workflows_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/rivet/rivet/internal/testing/rig"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// line is a program that asks for three small parts, one after another.
type line struct {
	env *testsuite.TestWorkflowEnvironment
	// during runs in each part, and says whether the part may take the next turn.
	during   func(part string) bool
	answered chan struct{}

	mutex sync.Mutex
	turns []string
}

func newLine(t *testing.T) *line {
	l := &line{env: rig.New(t, nil).Prepare("line").Env, answered: make(chan struct{}, 1)}
	l.env.RegisterWorkflow(workflows.Tree)
	l.env.RegisterActivityWithOptions(func(_ context.Context, turn wire.Advance) (wire.Progress, error) {
		return l.advance("alone", turn), nil
	}, activity.RegisterOptions{Name: "TestProgram"})
	l.env.RegisterActivityWithOptions(func(_ context.Context, part wire.SmallPart) (wire.SmallEnding, error) {
		if !l.during(part.Run) || part.Then == nil {
			return wire.SmallEnding{}, nil
		}
		return wire.SmallEnding{Turned: true, Progress: l.advance("chained", *part.Then)}, nil
	}, activity.RegisterOptions{Name: string(wire.TakeSmallPart), DisableAlreadyRegisteredCheck: true})
	return l
}

func (l *line) advance(how string, turn wire.Advance) wire.Progress {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if turn.OnlyAnswers {
		l.turns = append(l.turns, "answer "+turn.Answers[0].Text)
		l.answered <- struct{}{}
		return wire.Progress{}
	}
	l.turns = append(l.turns, fmt.Sprint(how, " ", turn.Ended, " ", turn.Logged, len(turn.Answers)))
	progress := wire.Progress{Chains: true, Logged: turn.Logged + 1}
	switch id := fmt.Sprint(turn.Started + 1); {
	case turn.Started > 0 && len(turn.Ended) == 0:
	case turn.Started == 3:
		progress.Done = true
	default:
		progress.Parts = []wire.Part{{ID: id, Small: &wire.SmallPart{Run: id}}}
	}
	return progress
}

func (l *line) run(during func(part string) bool) error {
	l.during = during
	l.env.ExecuteWorkflow(workflows.Tree, workflows.TreeInput{})
	return l.env.GetWorkflowError()
}

func TestALonePartTakesTheNextTurnUnlessItDeclines(t *testing.T) {
	t.Parallel()
	l := newLine(t)
	require.NoError(t, l.run(func(part string) bool { return part != "2" }))
	assert.Equal(t, []string{"alone [] 0 0", "chained [1] 1 0", "alone [2] 2 0", "chained [3] 3 0"}, l.turns)
}

func TestAnAnswerReachesAChainedPartWithoutASecondTurn(t *testing.T) {
	t.Parallel()
	l := newLine(t)
	require.NoError(t, l.run(func(part string) bool {
		if part == "3" {
			l.env.SignalWorkflow(wire.SignalAnswer, "sesame")
			<-l.answered
		}
		return true
	}))
	assert.Equal(t, []string{"alone [] 0 0", "chained [1] 1 0", "chained [2] 2 0", "answer sesame", "chained [3] 3 0"}, l.turns)
}

func TestAChainBreaksToContinueAsNew(t *testing.T) {
	t.Parallel()
	l := newLine(t)
	l.env.SetOnActivityCompletedListener(func(info *activity.Info, _ converter.EncodedValue, _ error) {
		l.env.SetContinueAsNewSuggested(info.ActivityType.Name == string(wire.TakeSmallPart))
	})
	var again *workflow.ContinueAsNewError
	require.ErrorAs(t, l.run(func(string) bool { return true }), &again)
	assert.Equal(t, []string{"alone [] 0 0", "chained [1] 1 0"}, l.turns)
	assert.JSONEq(t, `{"Request": "", "Carried": {"started": 2, "ended": ["2"], "logged": 2}}`, string(again.Input.GetPayloads()[0].GetData()))
}
