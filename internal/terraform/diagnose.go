package terraform

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// Cause says what may be done about a failure. All but Other mean that nothing was changed.
type Cause string

// The causes.
const (
	Other Cause = "other"
	// Locked means that the state lock could not be had, so the step may be tried again.
	Locked Cause = "locked"
	// NeedsInit means that the step may be tried again after Init.
	NeedsInit Cause = "needs-init"
	// StalePlan means that the saved Terraform plan no longer fits the state or the providers.
	StalePlan Cause = "stale-plan"
	// Invalid means a mistake in the configuration or the variables, which no retry mends.
	Invalid Cause = "invalid"
)

// Failure is a step that did not succeed.
type Failure struct {
	// Error has Terraform's diagnostics, which may quote the configuration and its output.
	Error *fault.Error
	Cause Cause
	// Reason is one line with no values, source or output, fit for Temporal's history.
	Reason string
}

const (
	exitError      = 1
	exitHasChanges = 2
	maxMessage     = 64 << 10
)

// The starts of Terraform's and OpenTofu's error titles. Only the part that matches is ever put
// in a Reason, since the rest of a title may hold values.
var (
	lockedTitle = regexp.MustCompile(`^(Error locking state: )?Error acquiring the state lock`)
	staleTitle  = regexp.MustCompile(`^Saved plan (is stale|does not match the given state)`)
	initTitle   = regexp.MustCompile(`^(Backend initialization required|Backend configuration (block has )?changed|` +
		`(HCP Terraform( or Terraform Enterprise)?|Terraform Cloud|Cloud backend) initialization required|` +
		`Module not installed|Module source has changed|Module version requirements have changed|` +
		`Inconsistent dependency lock file|Required plugins are not installed|Missing required provider)`)
	invalidTitle = regexp.MustCompile(`^(No value for required variable|Value for undeclared variable|No configuration files|` +
		`Invalid value for (input )?variable|Invalid target|Invalid backend configuration argument|Cycle|` +
		`Unsupported (Terraform|OpenTofu) Core version|Error asking for state migration action|Unreadable module directory|` +
		`Run variables are currently not supported|Saving a generated plan is currently not supported)`)
	provisionerTitle = regexp.MustCompile(`^(local-exec|remote-exec|file) provisioner error`)
	// Outside a resource, titles like these are about the world rather than the files.
	outsideTitle = regexp.MustCompile(`^(Failed|Error|Unable)`)
)

var (
	errorStart = regexp.MustCompile(`(?m)^Error: `)
	errorPlace = regexp.MustCompile(`\A.*\n\n(  with .*\n)?  on (.+?) line (\d+)`)
	lockField  = regexp.MustCompile(`(?m)^  (ID|Who|Operation|Created): +(\S.*)$`)
	httpLockID = regexp.MustCompile(`already\s+locked:\s+ID=(\S+)`)
)

// diagnostic is one error, from its title on.
type diagnostic string

// place returns the error's "file line n", and whether it is about one resource.
func (d diagnostic) place() (place string, inResource bool) {
	match := errorPlace.FindStringSubmatch(string(d))
	if match == nil {
		return "", false
	}
	return match[2] + " line " + match[3], match[1] != ""
}

// Diagnose explains the step's outcome, or returns nil if it succeeded.
func (i Invocation) Diagnose(outcome job.Outcome) *Failure {
	step := i.Step
	stderr := strings.ToValidUTF8(string(outcome.Stderr), "\uFFFD")
	// A Go program that panics also exits with 2.
	if outcome.ExitCode == 0 || outcome.ExitCode == exitHasChanges && step.command() == "plan" && !strings.Contains(stderr, "\ngoroutine ") {
		return nil
	}
	// Only the first error is sure to be Terraform's own; later ones may be a command's output.
	var first diagnostic
	if start := errorStart.FindStringIndex(stderr); start != nil {
		first = diagnostic(stderr[start[1]:])
	}
	failure := &Failure{Cause: Other}
	if outcome.ExitCode == exitError && !mayHaveChanged(outcome) {
		failure.Cause = classify(step, first)
	}

	failed := fmt.Sprintf("%s %s failed", filepath.Base(cmp.Or(i.Binary, "terraform")), step.command())
	failure.Reason = failed + summarize(first, outcome.ExitCode)
	message := cmp.Or(i.mask(clip(strings.TrimSpace(stderr))), failure.Reason)
	failure.Error = fault.New(step.errorKind(), "%s", message).WithHeadline(i.headline(first, outcome.ExitCode))
	switch {
	case failure.Cause == Locked:
		failure.describeLock(failed, i.unchanged(), first)
	case failure.Cause == StalePlan:
		failure.Error.Msg += "\n\n" + i.unchanged() + " Make a new Terraform plan and review it."
	case step == Init && (initTitle.MatchString(string(first)) || strings.Contains(stderr, "state migration")):
		failure.Error.Msg += "\n\n" + i.migrationAdvice()
	}
	return failure
}

// headline is the first error's title and place. Warnings may come before it in the message.
func (i Invocation) headline(first diagnostic, exitCode int) string {
	if first == "" {
		return fmt.Sprintf("It ended with exit code %d.", exitCode)
	}
	// A value may be wrapped over lines, so masking comes first.
	title, _, _ := strings.Cut(i.mask(clip(string(first))), "\n")
	if place, _ := first.place(); place != "" {
		return oneLine(title) + " (" + oneLine(place) + ")"
	}
	return oneLine(title)
}

func (i Invocation) unchanged() string {
	if i.MayHaveChanged {
		return "This step changed nothing, but what the run did before it stands."
	}
	return "Nothing was changed."
}

// mayHaveChanged relies on Terraform announcing each change before it starts.
func mayHaveChanged(outcome job.Outcome) bool {
	return outcome.Truncated || changeBegun.Match(outcome.Stdout)
}

func classify(step Step, first diagnostic) Cause {
	title := string(first)
	place, inResource := first.place()
	switch {
	case lockedTitle.MatchString(title):
		return Locked
	case staleTitle.MatchString(title), step == ApplyPlan && strings.HasPrefix(title, "Inconsistent dependency lock file"):
		return StalePlan
	case initTitle.MatchString(title) && step != Init:
		return NeedsInit
	case initTitle.MatchString(title), invalidTitle.MatchString(title),
		(step == Init || step == Get) && strings.Contains(title, "problems during initiali"),
		place != "" && !inResource && !outsideTitle.MatchString(title):
		return Invalid
	}
	return Other
}

func summarize(first diagnostic, exitCode int) string {
	summary := fmt.Sprintf(" with exit code %d", exitCode)
	for _, known := range []*regexp.Regexp{staleTitle, initTitle, invalidTitle, provisionerTitle} {
		if title := known.FindString(string(first)); title != "" {
			summary = ": " + title
		}
	}
	if place, _ := first.place(); place != "" {
		summary += " (" + oneLine(place) + ")"
	}
	return summary
}

func (f *Failure) describeLock(failed, unchanged string, first diagnostic) {
	lock := map[string]string{}
	for _, field := range lockField.FindAllStringSubmatch(string(first), -1) {
		lock[field[1]] = oneLine(field[2])
	}
	// Some releases' HTTP backend describes the lock that it asked for, not the one that is held.
	if held := httpLockID.FindStringSubmatch(string(first)); held != nil && held[1] != lock["ID"] {
		lock = map[string]string{"ID": oneLine(held[1])}
		f.Error.Msg += "\n\nThe Lock Info above is this run's own request. Ask the backend who holds that lock ID."
	}
	f.Error.Headline = "the state lock could not be acquired"
	if id := lock["ID"]; id != "" {
		f.Error.Headline = fmt.Sprintf("the state is locked by %s (lock ID %s)", cmp.Or(lock["Who"], "someone else"), id)
		f.Error.Details["lock_id"] = id
	}
	f.Reason = failed + ": " + f.Error.Headline
	if holder := lock["Who"]; holder != "" {
		f.Error.Details["lock_holder"] = holder
	}
	f.Error.Msg = f.Reason + ". " + unchanged + " Wait for the holder or, if it is gone, use force-unlock yourself.\n\n" + f.Error.Msg
	f.Error.Transient = true
}

// clip cuts at the end of a line, so as not to leave part of a value that would be masked.
func clip(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return text[:strings.LastIndexByte(text[:maxMessage], '\n')+1] + "[cut; the run's log has the rest]"
}
