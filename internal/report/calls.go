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
func calls(ctx context.Context, records *store.Store, top string, parts []record.Run) ([]Call, error) {
	below := map[string][]record.Run{}
	for _, part := range parts {
		below[part.Parent] = append(below[part.Parent], part)
	}
	var grow func(parent string) ([]Call, error)
	grow = func(parent string) (grown []Call, err error) {
		for _, part := range below[parent] {
			call := Call{Run: part, Elapsed: elapsed(part)}
			items, err := records.Items(ctx, part)
			if err != nil {
				return nil, err
			}
			for _, item := range items {
				call.Targets = append(call.Targets, item.Target)
			}
			call.Counts = record.CountItems(items)
			if call.Calls, err = grow(part.ID); err != nil {
				return nil, err
			}
			grown = append(grown, call)
		}
		return grown, nil
	}
	return grow(top)
}
