package record

// Batch is one of the times that a rolled plan is run.
type Batch struct {
	// Number counts from 1. A retry keeps the numbers.
	Number  int      `json:"number"`
	Targets []string `json:"targets"`
	Canary  bool     `json:"canary,omitempty"`
	// Group is the ID of its row in the tree, which is there once it has begun. For a batch that a
	// retry left alone, it is in the earlier run's tree.
	Group string `json:"group"`
	// Outcome is set once the plan has come to an end of its own on this batch.
	Outcome *PlanOutcome `json:"outcome,omitempty"`
}

// Completed reports whether the plan has succeeded on the batch.
func (b Batch) Completed() bool { return b.Outcome != nil && b.Outcome.Error == nil }
