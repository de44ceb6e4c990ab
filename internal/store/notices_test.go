package store_test

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

func (f fixture) notifying() fixture {
	f.config.Notifies = func() bool { return true }
	f.Store = f.open()
	return f
}

func (f fixture) end(run string, status wire.RunStatus, problem *fault.Error) {
	require.NoError(f.t, f.FinishRun(f.t.Context(), run, status, 0, record.Ending{Error: problem}))
}

func (f fixture) newPart(id string) record.Run {
	return must(f.CreateRun(f.t.Context(), record.Run{ID: id, Root: f.run.ID, Parent: f.run.ID, Command: wire.Apply}))
}

func outcomes(f fixture) {
	ctx := f.t.Context()
	f.end(f.newPart("outcomes.part").ID, wire.Failed, nil)
	var took []time.Duration
	for _, id := range []string{"tick-1", "tick-2"} {
		f.end(f.newRun(id, "hourly").ID, wire.Failed, fault.New(fault.TerraformDrift, "changes"))
		f.end(id, wire.Completed, nil)
		ended := must(f.Run(ctx, id))
		took = append(took, ended.FinishedAt.Sub(ended.CreatedAt))
	}
	want := []record.Outcome{{
		Command: wire.Apply, Schedule: "hourly", Status: wire.Failed, Cause: record.CauseDrift,
		Runs: 2, Duration: took[0] + took[1], LastAt: must(f.Run(ctx, "tick-2")).FinishedAt, LastDuration: took[1],
	}}
	assert.Empty(f.t, must(f.Notices(ctx)), "the project has no receivers")
	require.Equal(f.t, 2, must(f.Prune(ctx, store.Retention{})).Runs)
	assert.Equal(f.t, want, must(f.Outcomes(ctx)))
}

func notices(f fixture) {
	f = f.notifying()
	ctx, part := f.t.Context(), f.newPart("notices.part")
	for _, question := range []record.Question{{ID: "go"}, {ID: "go"}, {ID: "passphrase", AtTerminal: true}} {
		require.NoError(f.t, f.Ask(ctx, part, question))
	}
	f.end(part.ID, wire.Failed, nil)
	f.end(f.run.ID, wire.Partial, nil)
	f.end(f.newRun("cancelled", "").ID, wire.Cancelled, nil)
	left := must(f.Notices(ctx))
	require.Len(f.t, left, 3)
	assert.Equal(f.t, []string{"notices", "go", "notices", ""}, []string{left[0].Run, left[0].Question, left[1].Run, left[1].Question})
	assert.Zero(f.t, must(f.Prune(ctx, store.Retention{})).Runs, "nobody has been told of them")

	for _, notice := range left {
		require.NoError(f.t, f.Route(ctx, notice, "work", nil))
	}
	assert.Empty(f.t, must(f.Notices(ctx)))
	assert.Equal(f.t, "work", must(f.WorkOf(ctx, f.run.ID)))
	assert.True(f.t, must(f.WasFailing(ctx, "work", time.Now())))
	assert.False(f.t, must(f.WasFailing(ctx, "work", left[1].At)))
	assert.False(f.t, must(f.WasFailing(ctx, "other work", time.Now())))
	assert.Empty(f.t, must(f.FailedTargets(ctx, f.run.ID)))
	assert.Equal(f.t, 2, must(f.Prune(ctx, store.Retention{})).Runs)
}

func deliveries(f fixture) {
	f = f.notifying()
	ctx := f.t.Context()
	f.end(f.run.ID, wire.Failed, nil)
	notice := must(f.Notices(ctx))[0]
	require.NoError(f.t, f.Route(ctx, notice, "work", []record.Delivery{{Event: "e", Receiver: "a"}, {Event: "e", Receiver: "b"}}))
	require.NoError(f.t, f.Route(ctx, notice, "work", []record.Delivery{{Event: "e", Receiver: "late"}}))
	pending := must(f.PendingDeliveries(ctx))
	require.Len(f.t, pending, 2)
	assert.Len(f.t, must(f.Deliveries(ctx, "", 0)), 2, "pending ones are past any limit")

	one, other := pending[0], pending[1]
	assert.True(f.t, must(f.ClaimDelivery(ctx, one, 0)))
	assert.False(f.t, must(f.ClaimDelivery(ctx, one, 0)), "that attempt has been made")
	one.Attempts++
	assert.True(f.t, must(f.ClaimDelivery(ctx, one, time.Hour)), "its holder has died")
	one.Attempts++
	assert.False(f.t, must(f.ClaimDelivery(ctx, one, time.Hour)), "it is held")

	one.DueAt = time.UnixMicro(7)
	require.NoError(f.t, f.SettleDelivery(ctx, one, []record.Delivery{other}))
	for _, d := range must(f.PendingDeliveries(ctx)) {
		assert.Equal(f.t, one.DueAt, d.DueAt)
	}
	assert.Zero(f.t, must(f.Prune(ctx, store.Retention{})).Runs)

	one.State, other.State = record.Delivered, record.Undelivered
	require.NoError(f.t, f.SettleDelivery(ctx, one, nil))
	require.NoError(f.t, f.SettleDelivery(ctx, other, nil))
	assert.Equal(f.t, 1, must(f.CountDeliveries(ctx, record.Undelivered)))
	assert.Len(f.t, must(f.Deliveries(ctx, f.run.ID, 1)), 1)
	assert.Empty(f.t, must(f.Deliveries(ctx, "another", 5)))
	assert.Equal(f.t, 1, must(f.Prune(ctx, store.Retention{})).Runs)
}
