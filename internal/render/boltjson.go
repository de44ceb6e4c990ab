package render

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// BoltJSON writes a run that has ended as Bolt's command of the same name would: a plan's value or
// error alone, an apply's or a lookup's results as a list, and any other's as "items".
func BoltJSON(ctx context.Context, out io.Writer, shown *report.Report) error {
	problem := OwnError(shown)
	switch shown.Run.Command {
	case wire.RunPlan:
		switch {
		case shown.Plan == nil:
			return JSON(out, problem)
		case shown.Plan.Error == nil:
			return alone(out, func(o *Object) { o.value(document(ctx, shown, shown.Plan.Value)) })
		case shown.Plan.Details == nil:
			return JSON(out, shown.Plan.Error)
		}
		failure := NewObject(out)
		planError(ctx, failure, shown)
		return failure.Close()
	case wire.Apply, wire.Lookup:
		return alone(out, func(o *Object) { o.list(boltItems(ctx, shown, unpreparedFirst(shown.Items))) })
	}
	object := NewObject(out)
	object.List("items", boltItems(ctx, shown, shown.Items))
	object.Set("target_count", len(shown.Items))
	object.Set("elapsed_time", int(shown.Elapsed.Seconds()))
	if problem != nil {
		object.Set("_error", problem)
	}
	return object.Close()
}

// OwnError is why a run ended, unless that is just that some of its targets failed.
func OwnError(shown *report.Report) *fault.Error {
	if problem := shown.Run.Ending.Error; problem != nil && (problem.Kind != fault.RunFailure || shown.Run.Command == wire.RunPlan) {
		return problem
	}
	return nil
}

func boltItems(ctx context.Context, shown *report.Report, items []record.Item) func(add func(any)) error {
	return func(add func(any)) error {
		for _, item := range items {
			add(streamed(func(out io.Writer) error { return writeResult(ctx, out, shown, item) }))
		}
		return nil
	}
}

// unpreparedFirst is the order of an apply's results in Bolt.
func unpreparedFirst(items []record.Item) []record.Item {
	rank := func(item record.Item) int {
		if item.Status == wire.Failure && preparing(item.Step) {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b record.Item) int { return cmp.Compare(rank(a), rank(b)) })
}

func preparing(step wire.Step) bool {
	return step != wire.StepCompile && step != wire.StepLookup && !step.RunsCatalog()
}
