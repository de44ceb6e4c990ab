package render

import (
	"context"
	"fmt"
	"io"

	"github.com/rivet/rivet/internal/report"
)

// batchesJSON writes what each batch of a rolled plan returned, and the targets of those that never began.
func batchesJSON(ctx context.Context, object *Object, batches []report.Batch) {
	untried := []string{}
	object.List("batches", func(add func(any)) error {
		for _, batch := range batches {
			if batch.Status == report.Untried {
				untried = append(untried, batch.Targets...)
			}
			add(streamed(func(out io.Writer) error { return writeBatchJSON(ctx, out, batch) }))
		}
		return nil
	})
	object.Set("untried", untried)
}

func writeBatchJSON(ctx context.Context, out io.Writer, batch report.Batch) error {
	object := NewObject(out)
	object.Set("number", batch.Number)
	object.Set("canary", batch.Canary)
	object.Set("targets", batch.Targets)
	object.Set("status", batch.Status)
	if batch.Status != report.Untried {
		object.Set("run_id", batch.Group)
	}
	if batch.Earlier {
		object.Set("reused", true)
	}
	if batch.Ended != nil {
		planJSON(ctx, object, batch.Ended)
	}
	object.write("}")
	object.Flush()
	return *object.err
}

// writeBatches shows people how each batch that has begun went.
func writeBatches(ctx context.Context, out io.Writer, batches []report.Batch) error {
	for _, batch := range batches {
		if batch.Status == report.Untried {
			continue
		}
		when := ""
		if batch.Earlier {
			when = " in an earlier run"
		}
		fmt.Fprintf(out, "Batch %d, on %s: %s%s\n", batch.Number, Names(batch.Targets), batch.Status, when)
		if batch.Ended != nil {
			if err := writePlanValue(ctx, out, batch.Ended); err != nil {
				return err
			}
		}
	}
	return nil
}
