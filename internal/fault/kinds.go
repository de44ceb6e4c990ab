package fault

// Kinds that more than one package raises. The others live beside the code that raises them.
const (
	Usage      Kind = "bolt/cli-error"
	File       Kind = "bolt/file-error"
	Validation Kind = "bolt/validation-error"
	Parse      Kind = "bolt/parse-error"
	RunFailure Kind = "bolt/run-failure"

	UnknownPlugin   Kind = "bolt/unknown-plugin"
	UnsupportedHook Kind = "bolt/unsupported-hook"
	Plugin          Kind = "bolt/plugin-error"

	Connect    Kind = "puppetlabs.tasks/connect-error"
	Escalate   Kind = "puppetlabs.tasks/escalate-error"
	TaskFile   Kind = "puppetlabs.tasks/task_file_error"
	Task       Kind = "puppetlabs.tasks/task-error"
	Command    Kind = "puppetlabs.tasks/command-error"
	Unexpected Kind = "puppetlabs.tasks/exception-error"

	OutcomeUnknown Kind = "rivet/outcome-unknown"
	Unsupported    Kind = "rivet/unsupported-transport"
	Limit          Kind = "rivet/limit-exceeded"
	Timeout        Kind = "rivet/timeout"
	Cancelled      Kind = "rivet/cancelled"
	NoTargets      Kind = "rivet/no-targets"
	Drift          Kind = "rivet/drift"
	TerraformDrift Kind = "terraform/drift"
	Engine         Kind = "rivet/engine-error"
	Store          Kind = "rivet/store-error"
)

// IsDrift reports whether the kind is that of a check which found changes.
func (k Kind) IsDrift() bool { return k == Drift || k == TerraformDrift }

// Issue codes, as Bolt spells them.
const (
	CodeConnect Code = "CONNECT_ERROR"
	CodeAuth    Code = "AUTH_ERROR"
	CodeHostKey Code = "HOST_KEY_ERROR"
	CodeExec    Code = "EXEC_ERROR"

	CodeNoPassword  Code = "NO_PASSWORD"
	CodeBadPassword Code = "BAD_PASSWORD"
	CodeSudoDenied  Code = "SUDO_DENIED"

	CodeTmpdir   Code = "TMPDIR_ERROR"
	CodeWrite    Code = "WRITE_ERROR"
	CodeDownload Code = "DOWNLOAD_ERROR"
	CodeMove     Code = "MV_ERROR"

	CodeTask    Code = "TASK_ERROR"
	CodeCommand Code = "COMMAND_ERROR"
)
