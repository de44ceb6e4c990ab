package workflows

import (
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/temporal"
)

// Status is how a run ended.
type Status string

// A failed or cancelled run returns an error, from which ResultOf gets its Result.
const (
	Completed Status = "completed"
	Partial   Status = "partial"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Result sums up a run. `starter run show RunID` prints every target's result.
type Result struct {
	RunID  string `json:"run_id"`
	Status Status `json:"status"`

	TargetCount int `json:"target_count"`
	Succeeded   int `json:"succeeded"`
	Failed      int `json:"failed"`
	Skipped     int `json:"skipped"`
	// Stopped counts the targets whose work a cancel stopped midway, which also count as skipped.
	// StoppedTargets names the first ten.
	Stopped        int      `json:"stopped_midway,omitempty"`
	StoppedTargets []string `json:"stopped_targets,omitempty"`
	// Failures are the first ten.
	Failures []Failure `json:"failures,omitempty"`
	// Error is why the run failed as a whole.
	Error *Failure `json:"error,omitempty"`

	// Outputs are Terraform's, as {sensitive, type, value}, if they were asked for. Sensitive
	// ones are left out, and so are all of them if they pass 128 KiB.
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`
	// OutputsNote says which outputs are not there, and why.
	OutputsNote string `json:"outputs_note,omitempty"`
	// ApprovedBy is who approved the run's change, as they named themselves.
	ApprovedBy string `json:"approved_by,omitempty"`
	// Page is where a signed-in person can read all of the run, if the worker knows that address.
	Page string `json:"page,omitempty"`
}

// Failure is an error as history shows it, without anything that a user's own code printed.
type Failure struct {
	Target string `json:"target,omitempty"`
	Kind   string `json:"kind"`
	Reason string `json:"reason"`
}

// ResultOf returns the Result that the error of a failed or cancelled run carries.
func ResultOf(err error) (Result, bool) {
	var result Result
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.HasDetails() {
		err := failed.Details(&result)
		return result, err == nil
	}
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.HasDetails() {
		err := cancelled.Details(&result)
		return result, err == nil
	}
	return result, false
}
