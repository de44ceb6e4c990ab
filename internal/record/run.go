// Package record holds what Rivet remembers of runs, and what follows from it. It has no SQL.
// The JSON forms are stored sealed, so fields may only be added.
package record

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/rivet/rivet/internal/wire"
)

// Run is the record of one workflow execution.
type Run struct {
	ID      string
	Project string
	Command wire.Command
	// Execution is Temporal's ID of the execution. It is empty until a worker has opened the run.
	WorkflowID, Execution string
	// Root is the outermost run that this one is part of, or its own ID.
	Root string
	// Parent is the run or group just above this one. It is empty for a root.
	Parent   string
	Schedule string
	Request  string

	Status                wire.RunStatus
	CreatedAt, FinishedAt time.Time
	TargetCount           int
	// Resolved says that the input was accepted, and the targets are fixed.
	Resolved bool
	// Effect is a root's, over its whole tree. For an earlier release's, it is known once it is Indexed.
	Effect  Effect
	Indexed bool

	Origin Origin
	// Review is set while the run waits for approval.
	Review *Review
	Ending Ending
}

// Origin says who started a run, and with what.
type Origin struct {
	By string `json:"by"`
	// Arguments is the command line, less its secrets.
	Arguments []string `json:"arguments,omitempty"`
	// Reason is the user's own word on why.
	Reason string `json:"reason,omitempty"`
	// Git is the checkout that `starter` was run in. WorkerGit is that of the worker which opened
	// the run, unless the worker was inside `starter`.
	Git       *Checkout `json:"git,omitempty"`
	WorkerGit *Checkout `json:"worker_git,omitempty"`
	// Fingerprint tells whether a repeated command asks for the same run.
	Fingerprint string `json:"fingerprint,omitempty"`

	// Workflow, Input and Queue let anyone start the workflow, should the starter die first.
	Workflow string          `json:"workflow,omitempty"`
	Input    json.RawMessage `json:"input,omitempty"`
	Queue    string          `json:"queue,omitempty"`
	Summary  string          `json:"summary,omitempty"`
	// OwnWorker says that the queue is the run's own, served from inside a starter.
	OwnWorker bool `json:"own_worker,omitempty"`
	// Temporal is nil for a run that `starter` did not start, or that an early release did.
	Temporal *Temporal `json:"temporal,omitempty"`

	// TakesUp names the run that a plan's retry goes on from.
	TakesUp string `json:"takes_up,omitempty"`

	// Call is set for a part that its root recorded, and Fleet if the root also chose its targets.
	Call  *Call       `json:"call,omitempty"`
	Fleet *wire.Fleet `json:"fleet,omitempty"`
	// RootExecution names a part's operations. Its own would be another after a restore to before it began.
	RootExecution string `json:"root_execution,omitempty"`
	// InRoot says that the part is an activity of its root, whose execution it has.
	InRoot bool `json:"in_root,omitempty"`
}

// Review is a plan that waits for an answer.
type Review struct {
	Plan wire.TerraformPlanBrief `json:"plan"`
	// Preview is set for an apply's catalogs, as in wire.Review.
	Preview *wire.Preview `json:"preview,omitempty"`
	// Run holds the plan, and WorkflowID takes the answer.
	Run        string `json:"run"`
	WorkflowID string `json:"workflow_id"`
}

// ScheduleName is what `starter schedule` calls the schedule that started the run, if one did.
func (r Run) ScheduleName() string { return strings.TrimPrefix(r.Schedule, r.Project+"-") }

// ItemSource returns the run that holds a run's items: the last part of a provision, or else itself.
func (r Run) ItemSource(parts []Run) Run {
	if len(parts) == 0 || r.Command != wire.Provision {
		return r
	}
	return parts[len(parts)-1]
}
