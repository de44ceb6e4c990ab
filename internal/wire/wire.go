// Package wire is what Temporal's history holds: names, statuses and digests. Its JSON forms are
// frozen, so fields may only be added.
package wire

// Command is what a run does, as the command line spells it.
type Command string

// The commands that are runs.
const (
	ApplyPrep        Command = "apply-prep"
	FactRefresh      Command = "facts refresh"
	Apply            Command = "apply"
	RunCommand       Command = "command run"
	RunScript        Command = "script run"
	RunTask          Command = "task run"
	Upload           Command = "file upload"
	Download         Command = "file download"
	Reboot           Command = "reboot"
	TerraformApply   Command = "terraform apply"
	TerraformPlan    Command = "terraform plan"
	TerraformRefresh Command = "terraform refresh"
	TerraformOutput  Command = "terraform output"
	TerraformDestroy Command = "terraform destroy"
	Provision        Command = "provision"
	RunPlan          Command = "plan run"
	Lookup           Command = "lookup"
	// Group is no command. It marks a row of a tree that only holds others, and has no workflow.
	Group Command = "group"
)

// WaitUntilAvailable is a run only as part of a plan.
const WaitUntilAvailable Command = "wait until available"

// GetResources is a run only as part of a plan.
const GetResources Command = "get resources"

// Step is one thing that a run does to a target.
type Step string

// The steps of runs on a fleet.
const (
	StepWait     Step = "wait"
	StepHook     Step = "hook" // finding the hook, which touches no host
	StepInstall  Step = "install"
	StepFacts    Step = "facts"
	StepCompile  Step = "compile"
	StepPreview  Step = "preview" // the noop run that an approver sees
	StepApply    Step = "apply"
	StepQuery    Step = "query" // of the state of resources
	StepCommand  Step = "command"
	StepScript   Step = "script"
	StepTask     Step = "task"
	StepUpload   Step = "upload"
	StepDownload Step = "download"
	StepReboot   Step = "reboot"
	StepLookup   Step = "lookup"
)

// The steps of Terraform runs, beside StepApply.
const (
	StepInit          Step = "init"
	StepTerraformPlan Step = "plan"
	StepDestroy       Step = "destroy"
	StepRefresh       Step = "refresh"
	StepOutput        Step = "output"
)

// RunStatus is the state of a run.
type RunStatus string

// The states of a run.
const (
	Running   RunStatus = "running"
	Waiting   RunStatus = "waiting"
	Completed RunStatus = "completed"
	Partial   RunStatus = "partial"
	Failed    RunStatus = "failed"
	Cancelled RunStatus = "cancelled"
)

// IsOpen reports whether the run has yet to end.
func (s RunStatus) IsOpen() bool { return s == Running || s == Waiting }

// Status is how a step, or a target's part in a run, ended.
type Status string

// The ways in which a target's work ends.
const (
	Success Status = "success"
	Failure Status = "failure"
	Skipped Status = "skipped"
)

// The search attributes of every run.
const (
	AttributeProject = "RivetProject"
	AttributeOutcome = "RivetOutcome"
	AttributeCommand = "RivetCommand"
)

// The signals that answer a plan.
const (
	SignalApprove = "approve"
	SignalReject  = "reject"
)

// SignalAnswer answers any other question.
const SignalAnswer = "answer"

// SignalWaiting tells a provision whether its part waits for an answer.
const SignalWaiting = "part-waits"

// Answer is the optional payload of those signals.
type Answer struct {
	By      string `json:"by,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Plan, if set, limits the answer to the plan with this digest.
	Plan string `json:"plan,omitempty"`
	// Text answers a prompt. Question names it, and is needed only if several are open.
	Text     string `json:"answer,omitempty"`
	Question string `json:"question,omitempty"`
}

// MaxRemark is the most characters in a run's reason, or in the comment on an answer.
const MaxRemark = 1000

// FactsTask is the name under which Bolt reports the gathering of facts.
const FactsTask = "apply_helpers::custom_facts"
