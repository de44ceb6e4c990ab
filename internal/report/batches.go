package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

// Untried is the status of a batch that has not begun.
const Untried wire.RunStatus = "untried"

// Batch is one of the times that a rolled plan is run.
type Batch struct {
	record.Batch
	Status wire.RunStatus
	// Earlier says that the run is a retry, which left the batch alone.
	Earlier bool
	// Ended has its Plan, and reads the results in that. It is nil unless the batch has an Outcome.
	Ended *Report
}

// loadBatches makes a rolled plan's items its targets, each with the fate of its batch.
func (r *Report) loadBatches(ctx context.Context, records *store.Store) error {
	batches, err := records.Batches(ctx, r.Run.ID)
	if err != nil || len(batches) == 0 {
		return err
	}
	begun := map[string]wire.RunStatus{}
	for _, call := range r.Calls {
		begun[call.Run.ID] = call.Run.Status
	}
	all := planResults{records: records}
	if r.Plan != nil {
		all.document = slices.Concat(r.Plan.Value, r.Plan.Details)
	}
	r.Items = nil
	for _, stored := range batches {
		batch := Batch{Batch: stored, Status: cmp.Or(begun[stored.Group], Untried)}
		if outcome := stored.Outcome; outcome != nil {
			batch.Earlier, batch.Status = batch.Status == Untried, wire.Failed
			if stored.Completed() {
				batch.Status = wire.Completed
			}
			batch.Ended = &Report{Plan: outcome, Results: planResults{records, slices.Concat(outcome.Value, outcome.Details)}, OpenExcerpt: r.OpenExcerpt}
		} else if batch.Status != Untried && r.Run.Status == wire.Failed {
			batch.Status = wire.Failed
		}
		for _, piece := range batch.fates(r.Run.Ending.Error) {
			item := PieceItem(len(all.document), piece)
			if piece.Run == "" && piece.Text == "" {
				item.Step = ""
			}
			r.Items, all.document = append(r.Items, item), append(all.document, piece)
		}
		r.Batches = append(r.Batches, batch)
	}
	r.Results = all
	return nil
}

// fates has a piece for each target. It is the result that the plan lists, unless that is a success
// in a batch which failed: such a target did not reach the plan's end.
func (b Batch) fates(interruption *fault.Error) []record.Piece {
	listed, problem := map[string]record.Piece{}, interruption
	if b.Outcome != nil {
		problem = b.Outcome.Error
		for _, piece := range slices.Concat(b.Outcome.Value, b.Outcome.Details) {
			if b.Outcome.ListsResults && piece.Target != "" && (problem == nil || piece.Status == wire.Failure) {
				listed[piece.Target] = piece
			}
		}
	}
	rest, value := record.Piece{Status: wire.Success}, data.Map{}
	switch {
	case b.Status == Untried:
		rest.Status = wire.Skipped
	case b.Status.IsOpen():
		rest.Status = Running
	case b.Status != wire.Completed:
		rest.Status, value["_error"] = wire.Failure, cmp.Or(problem, fault.New(fault.Cancelled, "The run was cancelled."))
		fallthrough
	default:
		text, _ := data.Encode(data.Map{"action": "plan", "value": value}) // It was read from JSON.
		rest.Text = string(text)
	}
	pieces := make([]record.Piece, len(b.Targets))
	for i, name := range b.Targets {
		rest.Target = name
		pieces[i] = cmp.Or(listed[name], rest)
	}
	return pieces
}
