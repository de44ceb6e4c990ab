// Package roll decides which batch of targets a plan is run on next, and how the whole run ends.
package roll

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

// The kinds of error with which a rolled plan ends.
const (
	KindCanary fault.Kind = "rivet/canary-failed"
	KindBudget fault.Kind = "rivet/too-many-failures"
	// KindBatch says that every batch was tried, and that some failed.
	KindBatch fault.Kind = "rivet/batch-failed"
)

// Split puts the canaries in a batch of their own, and the other targets in batches of the pace's size.
func Split(targets []string, pace wire.Pace) (batches []record.Batch) {
	canaries := min(pace.Canary, len(targets))
	if canaries > 0 {
		batches = append(batches, record.Batch{Number: 1, Targets: targets[:canaries], Canary: true})
	}
	for some := range slices.Chunk(targets[canaries:], cmp.Or(pace.Batch, len(targets), 1)) {
		batches = append(batches, record.Batch{Number: len(batches) + 1, Targets: some})
	}
	return batches
}

// Resume lays out a retry. Each target stays in its batch, so a change to the inventory moves none
// into a batch that has completed. The targets that have left or joined the selection are named apart.
func Resume(earlier []record.Batch, selected []string) (batches []record.Batch, gone, added []string) {
	isSelected, hasBatch := map[string]bool{}, map[string]bool{}
	for _, name := range selected {
		isSelected[name] = true
	}
	for _, batch := range earlier {
		var staying []string
		for _, name := range batch.Targets {
			if hasBatch[name] = true; isSelected[name] || batch.Completed() {
				staying = append(staying, name)
			} else {
				gone = append(gone, name)
			}
		}
		if batch.Targets = staying; !batch.Completed() {
			batch.Outcome = nil
		}
		if staying != nil {
			batches = append(batches, batch)
		}
	}
	for _, name := range selected {
		if !hasBatch[name] {
			added = append(added, name)
		}
	}
	return batches, gone, added
}

// Roll is the way through some batches.
type Roll struct {
	Batches []record.Batch
	// Budget is how many targets the failed batches may have between them.
	Budget int

	at, failedTargets int
	stopped           fault.Kind
}

// Current is the batch to run, or nil if there are no more.
func (r *Roll) Current() *record.Batch {
	for r.at < len(r.Batches) && r.Batches[r.at].Outcome != nil {
		r.at++
	}
	if r.at == len(r.Batches) || r.stopped != "" {
		return nil
	}
	return &r.Batches[r.at]
}

// Title names a batch for people.
func (r *Roll) Title(batch record.Batch) string {
	title := fmt.Sprintf("batch %d of %d", batch.Number, r.Batches[len(r.Batches)-1].Number)
	if batch.Canary {
		title += " (canary)"
	}
	return title
}

// End ends the current batch. A failure counts all its targets, as none of them reached the plan's end.
func (r *Roll) End(outcome record.PlanOutcome) record.Batch {
	batch := r.Current()
	if batch.Outcome = &outcome; outcome.Error != nil {
		if r.failedTargets += len(batch.Targets); batch.Canary {
			r.stopped = KindCanary
		} else if r.failedTargets > r.Budget {
			r.stopped = KindBudget
		}
	}
	return *batch
}

// Outcome is the whole run's: the list of the batches' values, unless one has failed.
func (r *Roll) Outcome() record.PlanOutcome {
	var failed []int
	var last record.Batch
	untried := 0
	for _, batch := range r.Batches {
		if batch.Outcome == nil {
			untried += len(batch.Targets)
		} else if !batch.Completed() {
			failed, last = append(failed, batch.Number), batch
		}
	}
	if failed == nil {
		return record.PlanOutcome{Value: r.values()}
	}
	summary := "The plan failed on " + r.Title(last)
	if len(failed) > 1 {
		summary = fmt.Sprintf("The plan failed on %d batches, the last being %s", len(failed), r.Title(last))
	}
	if untried > 0 {
		summary += ", which leaves " + wire.Plural(untried, "target") + " untried"
	}
	problem := fault.New(cmp.Or(r.stopped, KindBatch), "%s. %s", summary, last.Outcome.Error.Msg).With("failed_batches", failed)
	maps.Copy(problem.Details, last.Outcome.Error.Details)
	return record.PlanOutcome{Error: problem}
}

func (r *Roll) values() record.Document {
	list := record.Document{{Text: "["}}
	for i, batch := range r.Batches {
		if i > 0 {
			list = append(list, record.Piece{Text: ","})
		}
		list = append(list, batch.Outcome.Value...)
	}
	return append(list, record.Piece{Text: "]"})
}
