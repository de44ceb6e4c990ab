package wire

import (
	"maps"
	"slices"
)

// commandKind is what the rest of Rivet needs to know of a command.
type commandKind struct {
	workflow string
	// final is the step whose result is a successful target's result.
	final Step
	// plain commands use none of the project's modules.
	plain bool
	// terraform commands run Terraform and nothing else.
	terraform bool
	// brief commands are one step that needs nothing done first.
	brief bool
}

var commandKinds = map[Command]commandKind{
	ApplyPrep:          {workflow: "ApplyPrep", final: StepFacts},
	FactRefresh:        {workflow: "FactRefresh", final: StepFacts},
	Apply:              {workflow: "Apply", final: StepApply},
	RunCommand:         {workflow: "RunCommand", final: StepCommand, plain: true, brief: true},
	RunScript:          {workflow: "RunScript", final: StepScript, brief: true},
	RunTask:            {workflow: "RunTask", final: StepTask, brief: true},
	Upload:             {workflow: "UploadFile", final: StepUpload, plain: true},
	Download:           {workflow: "DownloadFile", final: StepDownload, plain: true},
	Reboot:             {workflow: "Reboot", final: StepReboot, plain: true},
	WaitUntilAvailable: {workflow: "WaitUntilAvailable", final: StepWait, plain: true},
	GetResources:       {workflow: "GetResources", final: StepQuery},
	Lookup:             {workflow: "Lookup", final: StepLookup},
	Provision:          {workflow: "Provision"},
	RunPlan:            {workflow: "RunPlan"},
	TerraformApply:     {workflow: "TerraformApply", final: StepApply, plain: true, terraform: true},
	TerraformPlan:      {workflow: "TerraformPlan", final: StepTerraformPlan, plain: true, terraform: true},
	TerraformRefresh:   {workflow: "TerraformRefresh", final: StepRefresh, plain: true, terraform: true},
	TerraformOutput:    {workflow: "TerraformOutput", final: StepOutput, plain: true, terraform: true},
	TerraformDestroy:   {workflow: "TerraformDestroy", final: StepDestroy, plain: true, terraform: true},
}

// stepKind names the activity that takes a step on a target, and the plan function that it stands for.
type stepKind struct {
	activity Activity
	function string
}

var targetSteps = map[Step]stepKind{
	StepWait:     {"WaitForSSH", "wait_until_available"},
	StepInstall:  {"RunHook", "apply_prep"},
	StepFacts:    {"RunFactsTask", "run_task"},
	StepCompile:  {"CompileCatalog", "apply"},
	StepPreview:  {"PreviewCatalog", "apply"},
	StepApply:    {"ApplyCatalog", "apply"},
	StepQuery:    {"QueryResources", "get_resources"},
	StepCommand:  {"RunCommand", "run_command"},
	StepScript:   {"RunScript", "run_script"},
	StepTask:     {"RunTask", "run_task"},
	StepUpload:   {"UploadFile", "upload_file"},
	StepDownload: {"DownloadFile", "download_file"},
	StepReboot:   {"Reboot", "reboot"},
	StepLookup:   {"Lookup", "lookup"},
}

var terraformSteps = map[Step]Activity{
	StepInit: "TerraformInit", StepTerraformPlan: "TerraformPlan", StepApply: "TerraformApply",
	StepDestroy: "TerraformDestroy", StepRefresh: "TerraformRefresh", StepOutput: "TerraformOutput",
}

// Commands lists those that have a workflow.
func Commands() []Command { return slices.Sorted(maps.Keys(commandKinds)) }

// Workflow names the workflow that carries out the command.
func (c Command) Workflow() string { return commandKinds[c].workflow }

// FinalStep is the step whose result is a successful target's result.
func (c Command) FinalStep() Step { return commandKinds[c].final }

// IsTerraform reports whether the command runs Terraform and nothing else.
func (c Command) IsTerraform() bool { return commandKinds[c].terraform }

// UsesCode reports whether the command may use the project's modules.
func (c Command) UsesCode() bool { return !commandKinds[c].plain }

// IsBrief reports whether the command is one step that needs nothing done first.
func (c Command) IsBrief() bool { return commandKinds[c].brief }

// Revisits reports whether a run may take several steps on one host.
func (c Command) Revisits() bool {
	return c == ApplyPrep || c == Apply || c == Provision || c == RunPlan
}

// Branches reports whether a run's parts may be many, and side by side.
func (c Command) Branches() bool { return c == RunPlan }

// TargetActivity is the activity that takes a step on one target.
func (s Step) TargetActivity() Activity { return targetSteps[s].activity }

// TerraformActivity is the activity that takes a Terraform step.
func (s Step) TerraformActivity() Activity { return terraformSteps[s] }

// Function is Bolt's name for a step on a target.
func (s Step) Function() string { return targetSteps[s].function }

// RunsCatalog reports whether the result of a step on a target has Puppet's report.
func (s Step) RunsCatalog() bool { return s == StepApply || s == StepPreview }

// TargetSteps lists the steps that have a TargetActivity.
func TargetSteps() []Step { return slices.Sorted(maps.Keys(targetSteps)) }

// TerraformSteps lists the steps that have a TerraformActivity.
func TerraformSteps() []Step { return slices.Sorted(maps.Keys(terraformSteps)) }
