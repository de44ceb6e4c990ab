package report

import (
	"context"
	"slices"

	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
)

// Hosts names the targets of the run and of its calls, sorted and each once.
func (r *Report) Hosts() (names []string) {
	for _, item := range r.Items {
		names = append(names, item.Target)
	}
	var add func([]Call)
	add = func(calls []Call) {
		for _, call := range calls {
			names = append(names, call.Targets...)
			add(call.Calls)
		}
	}
	add(r.Calls)
	slices.Sort(names)
	return slices.Compact(names)
}

// Narrow leaves only the part of some targets. A plan's own value goes, as it speaks of all of them.
func (r *Report) Narrow(ctx context.Context, records *store.Store, names []string) (err error) {
	r.Only = slices.Sorted(slices.Values(names))
	r.Items, r.Outputs = slices.DeleteFunc(r.Items, func(item record.Item) bool { return !r.shows(item.Target) }), nil
	if r.IsTree() {
		r.Items, r.Plan, r.Batches = nil, nil, nil
		r.Calls, err = r.narrowCalls(ctx, records, r.Calls)
	}
	return err
}

func (r *Report) shows(name string) bool {
	_, found := slices.BinarySearch(r.Only, name)
	return found
}

func (r *Report) narrowCalls(ctx context.Context, records *store.Store, calls []Call) (kept []Call, err error) {
	for _, call := range calls {
		if call.Calls, err = r.narrowCalls(ctx, records, call.Calls); err != nil {
			return nil, err
		}
		if call.Targets = slices.DeleteFunc(call.Targets, func(name string) bool { return !r.shows(name) }); len(call.Targets) > 0 {
			part, err := Load(ctx, records, call.Run)
			if err == nil {
				err = part.Narrow(ctx, records, call.Targets)
			}
			if err != nil {
				return nil, err
			}
			call.Counts, r.Parts = record.CountItems(part.Items), append(r.Parts, part)
		}
		if len(call.Targets)+len(call.Calls) > 0 {
			kept = append(kept, call)
		}
	}
	return kept, nil
}
