package reconcile_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/reconcile"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/journal"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/wire"
)

type history []engine.Call

func (history) Input(context.Context, engine.Ref) (json.RawMessage, error) {
	return nil, engine.ErrNoExecution
}

func (h history) Calls(context.Context, engine.Ref, map[string]bool) ([]engine.Call, error) {
	return h, nil
}

// openRun stores the run "r", whose first of two targets has the first try of its apply.
func openRun(t *testing.T) (*store.Store, record.Run) {
	records, err := store.Open(t.Context(), store.Config{Project: "demo", Dir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { _ = records.Close() })
	run, err := records.CreateRun(t.Context(), record.Run{ID: "r", Root: "r", Command: wire.Apply})
	require.NoError(t, err)
	require.NoError(t, records.FixTargets(t.Context(), "r", []record.Entry{
		{Member: wire.Member{Name: "a"}, Target: &target.Target{}}, {Member: wire.Member{Position: 1, Name: "b"}, Target: &target.Target{}},
	}))
	require.NoError(t, records.SaveSteps(t.Context(), "r", store.StepResult{Step: wire.StepApply, Result: record.Result{Status: wire.Success}}))
	return records, run
}

func TestWhatCountsAsBehind(t *testing.T) {
	for name, test := range map[string]struct {
		call     engine.Call
		kind     fault.Kind
		stranded bool
	}{
		"a stored result":  {call: engine.Call{Run: "r", Step: wire.StepApply, Reported: true}},
		"a step in flight": {call: engine.Call{Run: "r", Step: wire.StepApply, Position: 1}},
		"a lost result":    {call: engine.Call{Run: "r", Step: wire.StepApply, Position: 1, Reported: true}, kind: reconcile.KindBehind},
		"a lost later try": {call: engine.Call{Run: "r", Step: wire.StepApply, Try: 1, Reported: true}, kind: reconcile.KindBehind},
		"a lost plan":      {call: engine.Call{Run: "r", Step: wire.StepTerraformPlan, Reported: true}, kind: reconcile.KindBehind, stranded: true},
		"a first turn":     {call: engine.Call{Run: "r"}},
		"a lost turn":      {call: engine.Call{Run: "r", Logged: 1}, kind: fault.OutcomeUnknown, stranded: true},
		"a lost part":      {call: engine.Call{Run: "r.apply", Step: wire.StepApply}, kind: fault.OutcomeUnknown, stranded: true},
	} {
		t.Run(name, func(t *testing.T) {
			records, run := openRun(t)
			finding, err := reconcile.Run(t.Context(), records, history{test.call}, run)
			require.NoError(t, err)
			assert.Equal(t, test.stranded, finding.Stranded)
			if test.kind == "" {
				assert.Nil(t, finding.Problem)
				return
			}
			assert.Equal(t, test.kind, finding.Problem.Kind)

			run, err = records.Run(t.Context(), "r")
			require.NoError(t, err)
			closing, err := reconcile.Closing(t.Context(), records, history{test.call}, run, wire.Closing{Status: wire.Completed})
			require.NoError(t, err)
			assert.Equal(t, wire.Failed, closing.Status, "the finding outlasts the gap that it filled")
			assert.Equal(t, test.kind, closing.Error.Kind)
		})
	}
}

func TestAChangeInFlightCanBeCollectedButNotCalledUnstarted(t *testing.T) {
	records, run := openRun(t)
	_, err := reconcile.Run(t.Context(), records, history{
		{Run: "r", Step: wire.StepFacts, Reported: true}, {Run: "r", Step: wire.StepApply, Position: 1},
	}, run)
	require.NoError(t, err)

	ledger := store.Ledger{Store: records, Run: "r", Position: 1, Step: wire.StepApply}
	claim, err := ledger.Confirm(t.Context(), string(journal.Abandoned))
	require.NoError(t, err)
	assert.NotEqual(t, string(journal.Abandoned), claim.Token)
	for _, offered := range []string{"the target's", "a later one"} {
		claim, err = ledger.Confirm(t.Context(), offered)
		require.NoError(t, err)
		assert.Equal(t, "the target's", claim.Token)
	}
}

func TestAPlaceIsFreedThoughItsStepNeverReports(t *testing.T) {
	for name, notice := range map[string]func(*testing.T, *store.Store){
		"the part was terminated": func(t *testing.T, records *store.Store) {
			require.NoError(t, reconcile.Ended(t.Context(), records, "not in the store", "r"))
		},
		"the result was lost": func(t *testing.T, records *store.Store) {
			reconcile.Stalled(t.Context(), records, history{{Run: "r", Step: wire.StepApply, Position: 1, Reported: true}}, "r")
		},
	} {
		t.Run(name, func(t *testing.T) {
			records, run := openRun(t)
			other, err := records.CreateRun(t.Context(), record.Run{ID: "other", Root: "r", Command: wire.Apply})
			require.NoError(t, err)
			takes := func(part record.Run) bool {
				has, err := records.TakeSlot(t.Context(), part, store.StepKey{Position: 1, Step: wire.StepApply}, 1)
				require.NoError(t, err)
				return has
			}
			require.True(t, takes(run))
			require.False(t, takes(other))

			notice(t, records)
			assert.True(t, takes(other))
			_, unknown, err := records.Unfinished(t.Context(), run, record.Retrying{})
			require.NoError(t, err)
			assert.Equal(t, []string{"b"}, unknown)
		})
	}
}

func TestAPlanWhoseEndIsLostDoesNotComplete(t *testing.T) {
	records, _ := openRun(t)
	plan, err := records.CreateRun(t.Context(), record.Run{ID: "plan", Root: "plan", Command: wire.RunPlan})
	require.NoError(t, err)
	closing, err := reconcile.Closing(t.Context(), records, history{{Run: "plan", Logged: 1}}, plan, wire.Closing{Status: wire.Completed})
	require.NoError(t, err)
	assert.Equal(t, wire.Failed, closing.Status)
}

func TestAPartThatItsRootCutShortHidesNoChange(t *testing.T) {
	records, part := openRun(t)
	_, err := store.Ledger{Store: records, Run: "r", Position: 1, Step: wire.StepApply}.Confirm(t.Context(), "the target's")
	require.NoError(t, err)
	require.NoError(t, reconcile.Leftovers(t.Context(), records, []record.Run{part}))
	_, unknown, err := records.Unfinished(t.Context(), part, record.Retrying{})
	require.NoError(t, err)
	assert.Equal(t, []string{"b"}, unknown)
}

func TestAPartDoesNotEndWithLostResultsAsSkipped(t *testing.T) {
	for name, c := range map[string]struct {
		closing wire.Closing
		lost    bool
	}{
		"completed":         {wire.Closing{Status: wire.Completed}, true},
		"partial":           {wire.Closing{Status: wire.Partial}, true},
		"failed at last":    {wire.Closing{Status: wire.Failed, FailedStep: wire.StepApply, Error: wire.FailedOn(wire.Apply, 1)}, true},
		"failed on the way": {wire.Closing{Status: wire.Failed, FailedStep: wire.StepInstall, Error: wire.FailedOn(wire.Apply, 1)}, false},
		"halted":            {wire.Closing{Status: wire.Failed, Error: &wire.Brief{Kind: "rivet/canary-failed"}}, false},
		"cancelled":         {wire.Closing{Status: wire.Cancelled}, false},
	} {
		t.Run(name, func(t *testing.T) {
			records, part := openRun(t)
			_, err := records.CreateRun(t.Context(), record.Run{ID: "plan", Root: "plan", Command: wire.RunPlan})
			require.NoError(t, err)
			part.Root = "plan"

			closing, err := reconcile.ClosingPart(t.Context(), records, part, c.closing)
			require.NoError(t, err)
			_, unknown, err := records.Unfinished(t.Context(), part, record.Retrying{})
			require.NoError(t, err)
			root, err := records.Run(t.Context(), "plan")
			require.NoError(t, err)
			if !c.lost {
				assert.Equal(t, c.closing, closing)
				assert.Empty(t, unknown)
				assert.Nil(t, reconcile.Noted(root))
				return
			}
			assert.Equal(t, wire.Failed, closing.Status)
			assert.Equal(t, []string{"b"}, unknown)
			assert.NotNil(t, reconcile.Noted(root))
		})
	}
}

// partsHistory has calls only for a reader who opens their part's workflow.
type partsHistory struct{ history }

func (h partsHistory) Calls(_ context.Context, _ engine.Ref, settled map[string]bool) ([]engine.Call, error) {
	return slices.DeleteFunc(slices.Clone(h.history), func(call engine.Call) bool { return settled[call.Run] }), nil
}

func TestAPartThatWasCutShortIsCheckedAsItsPlanEnds(t *testing.T) {
	for _, lost := range []bool{true, false} {
		records, _ := openRun(t)
		ctx := t.Context()
		plan, err := records.CreateRun(ctx, record.Run{ID: "plan", Root: "plan", Command: wire.RunPlan})
		require.NoError(t, err)
		part, err := records.CreateRun(ctx, record.Run{ID: "plan.1", WorkflowID: "plan.1", Root: "plan", Command: wire.Apply})
		require.NoError(t, err)
		require.NoError(t, records.FixTargets(ctx, part.ID, []record.Entry{{Member: wire.Member{Name: "a"}, Target: &target.Target{}}}))
		require.NoError(t, records.FinishRun(ctx, part.ID, wire.Cancelled, 1, record.Ending{}))
		_, err = records.CommitPlan(ctx, plan.ID, 0, store.PlanCommit{Outcome: &record.PlanOutcome{}})
		require.NoError(t, err)

		taken := partsHistory{history{{Run: part.ID, Step: wire.StepApply, Reported: lost}}}
		closing, err := reconcile.Closing(ctx, records, taken, plan, wire.Closing{Status: wire.Completed})
		require.NoError(t, err)
		_, unknown, err := records.Unfinished(ctx, part, record.Retrying{})
		require.NoError(t, err)
		assert.Equal(t, lost, closing.Status == wire.Failed)
		assert.Equal(t, lost, slices.Equal(unknown, []string{"a"}))
	}
}
