package render

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/report"
	"github.com/rivet/rivet/internal/wire"
)

// planJSON writes a plan's value, or its error.
func planJSON(ctx context.Context, object *Object, shown *report.Report) {
	switch problem := shown.Plan.Error; {
	case problem == nil:
		object.Set("value", document(ctx, shown, shown.Plan.Value))
	case shown.Plan.Details == nil:
		object.Set("_error", problem)
	default:
		object.Nest("_error", func(failure *Object) { planError(ctx, failure, shown) })
	}
}

func planError(ctx context.Context, failure *Object, shown *report.Report) {
	problem := shown.Plan.Error
	failure.Set("kind", problem.Kind)
	failure.Set("msg", problem.Msg)
	failure.Set("details", document(ctx, shown, shown.Plan.Details))
	if problem.Code != "" {
		failure.Set("issue_code", problem.Code)
	}
}

// document reads its results one at a time.
func document(ctx context.Context, shown *report.Report, pieces record.Document) streamed {
	return func(out io.Writer) error {
		for i, piece := range pieces {
			var err error
			if piece.Run == "" {
				_, err = out.Write([]byte(piece.Text))
			} else {
				err = writeResult(ctx, out, shown, report.PieceItem(i, piece))
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func writeResult(ctx context.Context, out io.Writer, shown *report.Report, item record.Item) error {
	result, err := shown.Result(ctx, item)
	if err != nil {
		return err
	}
	head := struct {
		Target string      `json:"target"`
		Action string      `json:"action"`
		Object *string     `json:"object"`
		Status wire.Status `json:"status"`
	}{Target: item.Target, Action: cmp.Or(result.Action, string(item.Step), actionOf(shown.Source.Command)), Status: item.Status}
	if result.Value == nil {
		result.Value = json.RawMessage("{}")
	}
	if result.Object != "" {
		head.Object = &result.Object
	}
	text, err := data.Encode(head)
	if err == nil {
		_, err = out.Write(append(text[:len(text)-1], `,"value":`...))
	}
	if err == nil {
		err = result.WriteValue(out, func(excerpt record.Excerpt) io.Reader { return shown.OpenExcerpt(ctx, excerpt) })
	}
	if err == nil {
		_, err = out.Write([]byte("}"))
	}
	return err
}

// writePlanValue shows people a value that is not just the results above it.
func writePlanValue(ctx context.Context, out io.Writer, shown *report.Report) error {
	if shown.Batches != nil {
		return writeBatches(ctx, out, shown.Batches)
	}
	if shown.Plan == nil || shown.Plan.Value == nil || shown.Plan.ListsResults {
		return nil
	}
	var compact, indented bytes.Buffer
	if err := document(ctx, shown, shown.Plan.Value)(escaping{&compact}); err != nil {
		return err
	}
	if compact.String() == "null" {
		_, err := fmt.Fprintln(out, "Plan completed successfully with no result")
		return err
	}
	if err := json.Indent(&indented, compact.Bytes(), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, indented.String())
	return err
}

// WithPlace adds to a copy of a plan's error the file and line that its details have.
func WithPlace(problem *fault.Error) *fault.Error {
	placed := *problem
	if file, line := problem.Details["file"], problem.Details["line"]; file != nil && line != nil {
		placed.Msg += fmt.Sprintf(" (%v:%v)", file, line)
	}
	return &placed
}
