package store_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

func TestChangesThatShareACommitEachHaveTheirOwnOutcome(t *testing.T) {
	t.Parallel()
	f := fixture{t: t, config: store.Config{Dir: t.TempDir(), Key: key, Project: "together"}}
	f.Store = f.open()
	f.run = f.newRun("together", "")
	ctx := t.Context()
	abandoned, abandon := context.WithCancel(ctx)
	defer abandon()
	save := func(ctx context.Context, run string, position int, object string) (string, error) {
		standing, err := f.SaveStep(ctx, run, store.StepResult{
			Position: position, Step: wire.StepApply, Result: record.Result{Status: wire.Success, Object: object},
			Event: &record.Event{Run: run, Kind: record.EventFinished, Text: object},
		})
		return standing.Object, err
	}
	claim := func(token string) (string, error) {
		claim, err := store.Ledger{Store: f.Store, Run: f.run.ID, Step: wire.StepApply}.Confirm(ctx, token)
		return claim.Token, err
	}
	changes := []func() (string, error){
		func() (string, error) { return save(ctx, f.run.ID, 0, "ahead") },
		func() (string, error) { return claim("first") },
		func() (string, error) { return save(ctx, f.run.ID, 1, "first") },
		func() (string, error) { return save(ctx, "no such run", 1, "refused") },
		func() (string, error) { return save(abandoned, f.run.ID, 2, "abandoned") },
		func() (string, error) { return claim("second") },
		func() (string, error) { return save(ctx, f.run.ID, 1, "second") },
	}

	var all sync.WaitGroup
	outcomes := make([]string, len(changes))
	f.BetweenWrites(ctx, func() {
		for i, change := range changes {
			all.Go(func() {
				stands, err := change()
				if outcomes[i] = stands; err != nil {
					outcomes[i] = fmt.Sprint("final: ", fault.Is(err, fault.Store))
				}
			})
			require.Eventually(t, func() bool { return f.ChangesBehindTheWriter() == i }, time.Minute, time.Millisecond)
		}
		abandon()
	})
	all.Wait()

	assert.Equal(t, []string{"ahead", "first", "first", "final: true", "final: false", "first", "first"}, outcomes)
	assert.Equal(t, []string{"0", "1"}, must(f.Column(ctx, `SELECT position FROM steps ORDER BY position`)))
	assert.Equal(t, []string{"1", "2"}, must(f.Column(ctx, `SELECT sequence FROM events ORDER BY sequence`)))
}
