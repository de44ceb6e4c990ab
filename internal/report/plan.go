package report

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// loadPlan takes the plan's outcome, unless the run ended otherwise, as by a late cancel.
func (r *Report) loadPlan(ctx context.Context, records *store.Store) error {
	outcome, err := records.PlanOutcome(ctx, r.Run.ID)
	if err != nil || outcome == nil || r.Run.Status.IsOpen() || kindOf(outcome.Error) != kindOf(r.Run.Ending.Error) {
		return err
	}
	pieces := planResults{records, slices.Concat(outcome.Value, outcome.Details)}
	r.Plan, r.Results = outcome, pieces
	for i, piece := range pieces.document {
		if outcome.ListsResults && piece.Target != "" {
			r.Items = append(r.Items, PieceItem(i, piece))
		}
	}
	return nil
}

// IsRefusedPlan reports whether the run is a plan that was refused before it did anything.
func (r *Report) IsRefusedPlan() bool {
	return r.Run.Command == wire.RunPlan && r.Run.Status == wire.Failed && len(r.Calls) == 0 && r.Only == nil && r.Plan.MayBeRefusal()
}

func kindOf(problem *fault.Error) fault.Kind {
	if problem == nil {
		return ""
	}
	return problem.Kind
}

// PieceItem is the item whose Result is that of a piece of a plan's value or error.
func PieceItem(index int, piece record.Piece) record.Item {
	item := record.Item{Position: index, Target: piece.Target, Status: piece.Status, Step: cmp.Or(piece.Step, "action"), Completed: []wire.Step{}}
	if piece.Status == wire.Success && piece.Step != "" {
		item.Completed = append(item.Completed, piece.Step)
	}
	return item
}

// planResults finds a result by its place in a document.
type planResults struct {
	records  *store.Store
	document record.Document
}

func (p planResults) Result(ctx context.Context, _ string, item record.Item) (record.Result, error) {
	piece := p.document[item.Position]
	if piece.Run != "" {
		result, err := p.records.LeanResult(ctx, piece.Run, piece.Position, piece.Step, 0)
		return result.At(piece.File, piece.Line), err
	}
	var made struct {
		Action, Object string
		Value          json.RawMessage
	}
	var failure struct {
		Error *fault.Error `json:"_error"`
	}
	// A plan may put anything in a result of its own. What does not fit is left out here, and stays in its text.
	_ = data.Decode([]byte(piece.Text), &made)
	_ = data.Decode(made.Value, &failure)
	return record.Result{Status: piece.Status, Action: made.Action, Object: made.Object, Value: made.Value, Error: failure.Error}, nil
}
