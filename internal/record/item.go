package record

import "github.com/rivet/rivet/internal/wire"

// Item is one target's part in a run, without its result, which StepResult reads.
type Item struct {
	Position int
	Target   string
	Status   wire.Status
	// Step has the result that speaks for the target. It is empty if none does.
	Step wire.Step
	// Completed lists the steps that succeeded, in order.
	Completed []wire.Step
}

// Settled is a success that leaves its target with no more to do, as a preview without changes does.
const Settled wire.Status = "settled"

// Take adds the end of one step. The final step is the one whose success is the target's.
func (i *Item) Take(step wire.Step, status wire.Status, final wire.Step) {
	if status == Settled {
		status, final = wire.Success, step
	}
	if status == wire.Success && step != wire.StepHook {
		i.Completed = append(i.Completed, step)
	}
	// A failure is never outranked by a later skip.
	if status == wire.Failure || (i.Status != wire.Failure && (status == wire.Skipped || step == final)) {
		i.Status, i.Step = status, step
	}
}

// CountItems adds up items by status.
func CountItems(items []Item) (counts wire.Counts) {
	for _, item := range items {
		switch item.Status {
		case wire.Success:
			counts.Succeeded++
		case wire.Failure:
			counts.Failed++
		case wire.Skipped:
			counts.Skipped++
		}
	}
	return counts
}
