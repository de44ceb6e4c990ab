package report

import (
	"context"
	"time"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Call is a part or a group of a tree, with those below it.
type Call struct {
	Run     record.Run
	Elapsed time.Duration
	// Targets names all of them, in order.
	Targets []string
	Counts  wire.Counts
	Calls   []Call
}

// calls returns the tree below a run, given all the parts of its root.
func calls(top string, parts []record.Run) []Call {
	below := map[string][]record.Run{}
	for _, part := range parts {
		below[part.Parent] = append(below[part.Parent], part)
	}
	var grow func(parent string) []Call
	grow = func(parent string) (grown []Call) {
		for _, part := range below[parent] {
			grown = append(grown, Call{Run: part, Elapsed: elapsed(part), Calls: grow(part.ID)})
		}
		return grown
	}
	return grow(top)
}

func countTargets(ctx context.Context, records *store.Store, calls []Call) error {
	for i := range calls {
		call := &calls[i]
		items, err := records.Items(ctx, call.Run)
		if err != nil {
			return err
		}
		for _, item := range items {
			call.Targets = append(call.Targets, item.Target)
		}
		call.Counts = record.CountItems(items)
		if err := countTargets(ctx, records, call.Calls); err != nil {
			return err
		}
	}
	return nil
}
