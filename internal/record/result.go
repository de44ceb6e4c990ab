package record

import (
	"encoding/json"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// Result is what one step did on one target, in Bolt's terms. It is stored sealed.
type Result struct {
	Status wire.Status     `json:"status"`
	Action string          `json:"action,omitempty"`
	Object string          `json:"object,omitempty"`
	Value  json.RawMessage `json:"value,omitempty"`
	// Excerpts are long texts that belong under these keys of Value, which has "" for them.
	Excerpts map[string]Excerpt `json:"excerpts,omitempty"`
	// Error is also in Value, under "_error". It stands apart since a fact may have that name.
	Error *fault.Error `json:"error,omitempty"`

	// Sensitive is what Value redacts under "_sensitive". It is kept only for a plan to read.
	Sensitive json.RawMessage `json:"sensitive,omitempty"`

	// Foreign says that a user's code made the error.
	Foreign bool `json:"foreign,omitempty"`
	// Headline is the error's.
	Headline string `json:"headline,omitempty"`

	// Changes counts what Puppet changed, or under noop would have.
	Changes int `json:"changes,omitempty"`
	// Files lists a download that waits in the store.
	Files []FileEntry `json:"files,omitempty"`
	// Terraform is what the workflow was told of a Terraform step.
	Terraform *wire.TerraformReport `json:"terraform,omitempty"`
}

// Problem returns a copy of the error, with what its JSON leaves out.
func (r Result) Problem() *fault.Error {
	problem := *r.Error
	problem.Foreign, problem.Headline = r.Foreign, r.Headline
	return &problem
}

// Ending is how a run ended. It is stored sealed.
type Ending struct {
	Error *fault.Error `json:"error,omitempty"`
	// FailedStep is the stage that a bolt/run-failure speaks of.
	FailedStep wire.Step `json:"failed_step,omitempty"`
	// Brief is the error as history has it, if the run's workflow ended it.
	Brief *wire.Brief `json:"brief,omitempty"`
}
