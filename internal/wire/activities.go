package wire

import (
	"encoding/json"
	"time"

	"github.com/rivet/rivet/internal/fault"
)

// Activity is the name under which an activity is registered.
type Activity string

// Bookkeeping, which touches only the store.
const (
	OpenRun       Activity = "OpenRun"
	ListTargets   Activity = "ListTargets"
	RequestCancel Activity = "RequestCancel"
	RecordFailure Activity = "RecordFailure"
	FinishRun     Activity = "FinishRun"
	AskApproval   Activity = "AskApproval"
	NoteAnswer    Activity = "NoteAnswer"
)

// Activities that run once for a run.
const (
	ResolveTargets   Activity = "ResolveTargets"
	GetHooks         Activity = "GetHooks"
	BuildTarball     Activity = "BuildTarball"
	CheckProvision   Activity = "CheckProvision"
	ResolveTerraform Activity = "ResolveTerraform"
	AwaitTurn        Activity = "AwaitTurn"
)

// Opening asks for the run that a workflow execution stands for.
type Opening struct {
	Spec       Spec   `json:"spec"`
	WorkflowID string `json:"workflow_id"`
	Execution  string `json:"execution"`
	// Parent is the workflow ID of the parent, which need not be a run.
	Parent   string `json:"parent,omitempty"`
	Schedule string `json:"schedule,omitempty"`
}

// Opened names that run.
type Opened struct {
	Run              string `json:"run"`
	Project          string `json:"project"`
	SearchAttributes bool   `json:"search_attributes,omitempty"`
	Refusal          *Brief `json:"refusal,omitempty"`
	// Heartbeat, if set, replaces the usual time in which a worker must show that it is alive.
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
	// Fleet is set for a part whose root has already chosen its targets.
	Fleet *Fleet `json:"fleet,omitempty"`
	// Built is set for the retry of a provision whose Terraform part had finished.
	Built *Built `json:"built,omitempty"`
	// Page is the address of the run's page, if the worker knows it.
	Page string `json:"page,omitempty"`
	// Provision is the workflow ID of the provision that the run is a part of.
	Provision string `json:"provision,omitempty"`
}

// Built is what an earlier run's Terraform made.
type Built struct {
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`
	LeftOut string                     `json:"left_out,omitempty"`
}

// Fleet is the size and pace of a run whose targets are resolved.
type Fleet struct {
	// Positions counts the targets, and the proxies that are there only for their devices.
	Positions int `json:"positions"`
	Targets   int `json:"targets"`
	// Failed counts the targets that had failed in the run that this one goes on from.
	Failed int  `json:"failed,omitempty"`
	Pace   Pace `json:"pace"`
	// HomeQueue reaches the machine that resolved the targets.
	HomeQueue string `json:"home_queue"`
	// Refusal is set if the run cannot go on. The whole error is in the store.
	Refusal *Brief `json:"refusal,omitempty"`
}

// Pace bounds how fast a run changes its targets.
type Pace struct {
	Window int `json:"window"`
	Canary int `json:"canary,omitempty"`
	Batch  int `json:"batch,omitempty"`
	// Budget is the number of failures that the run tolerates; nil is any number.
	Budget *int `json:"budget,omitempty"`
}

// Hooks is what GetHooks found.
type Hooks struct {
	ToInstall int   `json:"to_install"`
	Tally     Tally `json:"tally"`
}

// TarballRequest asks for the modules' content that a step needs.
type TarballRequest struct {
	Run  string `json:"run"`
	Step Step   `json:"step"`
}

// Tarball addresses that content in the store.
type Tarball struct {
	Digest  string `json:"digest,omitempty"`
	Refusal *Brief `json:"refusal,omitempty"`
}

// Stage is one step for all of a run's targets.
type Stage struct {
	Run     string `json:"run"`
	Step    Step   `json:"step"`
	Tarball string `json:"tarball,omitempty"`
	// Deadline, if set, is when the stage must be over.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Span is the positions From up to, but not including, To.
type Span struct {
	Stage
	From int `json:"from"`
	To   int `json:"to"`
}

// Member is a target as history knows it.
type Member struct {
	Position int    `json:"position"`
	Name     string `json:"name"`
	// AtHome says that its steps run on the worker's own machine.
	AtHome bool `json:"at_home,omitempty"`
}

// Assignment is one step on one target.
type Assignment struct {
	Stage
	Member
}

// Mishap is an assignment whose activity broke, instead of returning a result.
type Mishap struct {
	Assignment
	Message string `json:"message"`
}

// Report is how an assignment ended. A proxy that is not a target itself reports no status.
type Report struct {
	Status Status `json:"status,omitempty"`
	Error  *Brief `json:"error,omitempty"`
	// Changes counts what Puppet changed, or would have.
	Changes int `json:"changes,omitempty"`
}

// TargetFailure is one failed target of a Tally.
type TargetFailure struct {
	Target string `json:"target"`
	Brief
}

// Tally adds up reports, and does not grow with their number.
type Tally struct {
	Succeeded int             `json:"succeeded,omitempty"`
	Failed    int             `json:"failed,omitempty"`
	Skipped   int             `json:"skipped,omitempty"`
	First     []TargetFailure `json:"first,omitempty"`
	// Changes were on as many targets as Changed says. FirstChanged names some of them.
	Changes      int      `json:"changes,omitempty"`
	Changed      int      `json:"changed,omitempty"`
	FirstChanged []string `json:"first_changed,omitempty"`
}

const firstNamed, maxName = 10, 255

// Count adds one report.
func (t *Tally) Count(target string, report Report) {
	if report.Changes > 0 {
		t.Add(Tally{Changes: report.Changes, Changed: 1, FirstChanged: []string{Shorten(target, maxName)}})
	}
	switch report.Status {
	case Success:
		t.Succeeded++
	case Skipped:
		t.Skipped++
	case Failure:
		t.Add(Tally{Failed: 1, First: []TargetFailure{{Target: Shorten(target, maxName), Brief: *report.Error}}})
	}
}

// Add adds another tally.
func (t *Tally) Add(other Tally) {
	t.Succeeded += other.Succeeded
	t.Failed += other.Failed
	t.Skipped += other.Skipped
	t.First = append(t.First, other.First[:min(len(other.First), firstNamed-len(t.First))]...)
	t.Changes += other.Changes
	t.Changed += other.Changed
	t.FirstChanged = append(t.FirstChanged, other.FirstChanged[:min(len(other.FirstChanged), firstNamed-len(t.FirstChanged))]...)
}

// Total is the number of reports.
func (t Tally) Total() int { return t.Succeeded + t.Failed + t.Skipped }

// Closing records how a run ended.
type Closing struct {
	Run    string    `json:"run"`
	Status RunStatus `json:"status"`
	// Error is used unless an activity has stored the whole error.
	Error      *Brief `json:"error,omitempty"`
	FailedStep Step   `json:"failed_step,omitempty"`
}

// Cancel makes it the closing of a cancelled run.
func (c *Closing) Cancel() {
	c.Status, c.FailedStep, c.Error = Cancelled, "", &Brief{Kind: fault.Cancelled, Reason: "The run was cancelled."}
}

// Counts are a run's targets by their final status.
type Counts struct {
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
}

// Closed is how a run was recorded.
type Closed struct {
	Counts
	// Cancelled says that the store had a cancel which the workflow may not have heard of yet.
	Cancelled bool `json:"cancelled,omitempty"`
	// Stopped counts the skipped targets whose work had begun, and FirstStopped names some of them.
	Stopped      int      `json:"stopped,omitempty"`
	FirstStopped []string `json:"first_stopped,omitempty"`
}

// Workplace is where a Terraform run happens.
type Workplace struct {
	HomeQueue string `json:"home_queue"`
	// HasTurn says that no other run was using the state, so this one need not wait.
	HasTurn   bool   `json:"has_turn,omitempty"`
	NeedsInit bool   `json:"needs_init,omitempty"`
	Refusal   *Brief `json:"refusal,omitempty"`
}

// Turn is a place in the queue for a Terraform state.
type Turn struct {
	Run string `json:"run"`
	// Behind names the run that has the state. It is empty once the turn has come.
	Behind string `json:"behind,omitempty"`
}

// TerraformItem names the one item in the results of a Terraform run, as in Bolt.
const TerraformItem = "localhost"

// TerraformCall is one try of one Terraform step.
type TerraformCall struct {
	Run  string `json:"run"`
	Step Step   `json:"step"`
	// Try numbers the calls of a run, so that each is a separate operation in the journal.
	Try int `json:"try"`
	// Plan is the digest of the saved Terraform plan to apply.
	Plan string `json:"plan,omitempty"`
	// AfterChange says that the state to read is the one that this run wrote.
	AfterChange bool `json:"after_change,omitempty"`
	// AfterFailedChange says that an earlier try may have changed something before it failed.
	AfterFailedChange bool `json:"after_failed_change,omitempty"`
}

// TerraformCause says whether trying a failed Terraform step again is safe and could help.
type TerraformCause string

// The causes. Nothing was changed after CauseLocked or CauseNeedsInit.
const (
	CauseOther     TerraformCause = "other"
	CauseLocked    TerraformCause = "locked"
	CauseNeedsInit TerraformCause = "needs-init"
	CauseFinal     TerraformCause = "final"
)

// TerraformReport is how a TerraformCall ended.
type TerraformReport struct {
	Report
	Cause TerraformCause      `json:"cause,omitempty"`
	Plan  *TerraformPlanBrief `json:"plan,omitempty"`
	// Did counts what a failed apply or destroy had done.
	Did string `json:"did,omitempty"`
	// Outputs leaves out what is sensitive, and is absent if it would be large.
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`
	// LeftOut says which outputs are not there, and why.
	LeftOut string `json:"left_out,omitempty"`
}

// TerraformPlanBrief sums up a saved Terraform plan.
type TerraformPlanBrief struct {
	Digest     string `json:"digest"`
	Add        int    `json:"add"`
	Change     int    `json:"change"`
	Destroy    int    `json:"destroy"`
	HasChanges bool   `json:"has_changes"`
	// First lists the first changes, destroys first, as "ACTION ADDRESS". More counts the rest.
	First []string `json:"first,omitempty"`
	More  int      `json:"more,omitempty"`
}

// Preview sums up the noop run of an apply that needs approval.
type Preview struct {
	Changes int `json:"changes"`
	// Targets have those changes. The Failed ones are left out of the apply.
	Targets int `json:"targets"`
	Failed  int `json:"failed"`
}

func (p Preview) String() string {
	if p.Failed == 0 {
		return ChangesOn(p.Changes, p.Targets)
	}
	return ChangesOn(p.Changes, p.Targets) + ", leaving out " + Plural(p.Failed, "host") + " that failed"
}

// Review is a change that waits for an answer, or has just got one.
type Review struct {
	// Preview is set if the change is Puppet's. Plan then has only a digest and a count.
	Preview *Preview `json:"preview,omitempty"`

	Run      string             `json:"run"`
	Plan     TerraformPlanBrief `json:"plan"`
	Approved bool               `json:"approved,omitempty"`
	By       string             `json:"by,omitempty"`
	Comment  string             `json:"comment,omitempty"`
}
