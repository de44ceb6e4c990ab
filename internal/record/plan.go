package record

import (
	"encoding/json"
	"io/fs"
	"slices"
	"time"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/wire"
)

// PlanEntryKind says which fields of a PlanEntry are set.
type PlanEntryKind string

// The kinds of entry in a plan's log.
const (
	PlanStart    PlanEntryKind = "start"    // the plan Function is run, with Targets for its -t
	PlanCall     PlanEntryKind = "call"     // an action became Part, or got a Refusal
	PlanTimer    PlanEntryKind = "timer"    // a branch waits until Due
	PlanAnswer   PlanEntryKind = "answer"   // the call or timer ID was given its Answer
	PlanBegun    PlanEntryKind = "begun"    // a Ruby function that may change something was about to run
	PlanRecord   PlanEntryKind = "record"   // a Ruby function had an Outcome
	PlanBatch    PlanEntryKind = "batch"    // the batches were laid out, or the one with the ID ended
	PlanQuestion PlanEntryKind = "question" // a branch asked something, and waits unless Said is set
	PlanHeld     PlanEntryKind = "held"     // a retry held a call back, as it would repeat finished work
	PlanPause    PlanEntryKind = "pause"    // every branch was blocked, and there was no answer to give
)

// PlanEntry is one line of a plan's log, which holds all that a replay could not work out again.
type PlanEntry struct {
	Kind PlanEntryKind `json:"kind"`
	// ID is the path of the branch, and a number within it.
	ID string `json:"id,omitempty"`

	Function string   `json:"function,omitempty"`
	File     string   `json:"file,omitempty"`
	Line     int      `json:"line,omitempty"`
	Targets  []string `json:"targets,omitempty"`
	// Digest stands for the other arguments.
	Digest string `json:"digest,omitempty"`

	Part    *wire.Part   `json:"part,omitempty"`
	Refusal *fault.Error `json:"refusal,omitempty"`
	Due     time.Time    `json:"due,omitzero"`
	Answer  *CallEnd     `json:"answer,omitempty"`
	// Said is the answer to a question.
	Said *string `json:"said,omitempty"`
	// Outcome has a "value" or an "error" in the evaluator's own form, or says "rerun".
	Outcome json.RawMessage `json:"outcome,omitempty"`

	// Trace is for a retry of this run, and Reuse is set in one. A call that reuses everything has no Part.
	Trace *Trace `json:"trace,omitempty"`
	Reuse *Reuse `json:"reuse,omitempty"`
}

// CallEnd is how a call ended on each of its targets, in order. Their values stay with the part.
type CallEnd struct {
	Statuses []wire.Status `json:"statuses"`
	// Steps have the results that speak for the targets. One is empty if none does.
	Steps []wire.Step `json:"steps"`
	// Error is the failure of the targets that have no result. Without it, they are left out.
	Error *fault.Error `json:"error,omitempty"`
}

// PartArguments are those of a plan's call that other runs show in history. A plan may have made
// them from secrets.
type PartArguments struct {
	Object      string `json:"object,omitempty"`
	Destination string `json:"destination,omitempty"`
	RunAs       string `json:"run_as,omitempty"`
	// Each has a task's parameters for each position, if they differ.
	Each []data.Map `json:"each,omitempty"`
	// File, if set, is what to upload.
	File          *HeldFile       `json:"file,omitempty"`
	RetryInterval time.Duration   `json:"retry_interval,omitempty"`
	Terraform     *wire.Terraform `json:"terraform,omitempty"`
	Reboot        *wire.Restart   `json:"reboot,omitempty"`

	Block *Block `json:"block,omitempty"`
	// NoModules sends the targets none.
	NoModules bool `json:"no_modules,omitempty"`
	// InstallAs is the user who installs the agent, and does not gather the facts.
	InstallAs string `json:"install_as,omitempty"`
}

// HeldFile is a small file that a request holds itself.
type HeldFile struct {
	Name    string      `json:"name"`
	Mode    fs.FileMode `json:"mode"`
	Content []byte      `json:"content"`
}

// PlanOutcome is how a plan ended.
type PlanOutcome struct {
	// Value is set unless Error is, whose whole details are in Details.
	Value   Document     `json:"value,omitempty"`
	Error   *fault.Error `json:"error,omitempty"`
	Details Document     `json:"details,omitempty"`
	// ListsResults says that the value is a ResultSet, or the error that of a failed action.
	ListsResults bool `json:"lists_results,omitempty"`
	// Unwanted are the parts of blocks that ran out of time, if they had not ended by then.
	Unwanted []string `json:"unwanted,omitempty"`
}

// MayBeRefusal reports whether a plan that ended so, and made no call, never got to run. It takes nil.
func (o *PlanOutcome) MayBeRefusal() bool {
	kinds := []fault.Kind{"bolt/pal-error", "bolt/invalid-plan", "bolt/unknown-plan", "bolt/cli-error"}
	return o == nil || (o.Error != nil && (o.Details == nil || slices.Contains(kinds, o.Error.Kind)))
}

// Document is JSON in pieces, so that it need not hold the results that it contains.
type Document []Piece

// Piece is some Text, or if Target is set a result: as Text if the plan made it, else by reference.
type Piece struct {
	Text   string      `json:"text,omitempty"`
	Target string      `json:"target,omitempty"`
	Status wire.Status `json:"status,omitempty"`

	Run      string    `json:"run,omitempty"`
	Position int       `json:"position,omitempty"`
	Step     wire.Step `json:"step,omitempty"`
	File     string    `json:"file,omitempty"`
	Line     int       `json:"line,omitempty"`
}

// At returns the result as a plan sees it: a failure names the line that asked for it, unless a
// task made the error itself.
func (r Result) At(file string, line int) Result {
	if r.Value == nil {
		r.Value = json.RawMessage("{}")
	}
	var value map[string]json.RawMessage
	var problem data.Map
	if r.Error == nil || r.Foreign || file == "" || data.Decode(r.Value, &value) != nil || data.Decode(value["_error"], &problem) != nil {
		return r
	}
	// What was just decoded can be encoded.
	value["_error"], _ = data.Encode(data.DeepMerge(data.Map{"details": data.Map{"file": file, "line": line}}, problem))
	r.Value, _ = data.Encode(value)
	return r
}

// CodeLogIsBehind tells that ending from the unknown outcome of a call which the log has.
const CodeLogIsBehind = "LOG_IS_BEHIND"

// LogIsBehind ends a plan whose log is shorter than Temporal knows it to have been.
func LogIsBehind() *fault.Error {
	return fault.New(fault.OutcomeUnknown, "The store is behind Temporal, as after it was restored from a backup, "+
		"and lacks some of the plan's calls. What they changed is unknown, so check the targets.").WithCode(CodeLogIsBehind)
}
