package terraform

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rivet/rivet/internal/fault"
)

// forceLocal makes the remote and cloud backends keep only the state elsewhere.
const forceLocal = "TF_FORCE_LOCAL_BACKEND"

// RunsRemotely reports whether the backend may do the work on its own machines. Only its server
// knows for sure.
func (p Pinned) RunsRemotely() bool { return p.Declared.hosted() && p.Env[forceLocal] == "" }

// CheckCanSavePlan refuses a backend whose Terraform plans cannot be held for an answer. The
// remote backend saves none. With cloud, only an admin may read one, and a rejected one can still
// be confirmed on the server.
func (p Pinned) CheckCanSavePlan() error {
	if !p.RunsRemotely() {
		return nil
	}
	return fault.New(KindValidation, "--require-approval does not work with the %s backend, which keeps its plans on the server. "+
		"Leave it out, and review runs there. If the workspace executes locally, set %s=1.", p.Declared.Kind, forceLocal)
}

var (
	plannedChange = regexp.MustCompile(`(?m)^  # (` + address + `) (?:will be|must be|is tainted, so must be|will no longer be|has moved to) (\S+)`)
	plannedTotal  = regexp.MustCompile(`(?m)^Plan: .*?(\d+) to add, (\d+) to change, (\d+) to destroy`)
	plannedOutput = regexp.MustCompile(`(?m)^Changes to Outputs:`)
	deposed       = regexp.MustCompile(` \(deposed object \w+\)$`)
	plannedNone   = regexp.MustCompile(`(?m)^No changes\.`)
)

// ParsePlanText reads the stdout of Plan or PlanDestroy, for a Terraform plan that was not saved.
func ParsePlanText(stdout string) (PlanSummary, error) {
	summary := PlanSummary{Changes: []Change{}, OutputsChanged: plannedOutput.MatchString(stdout)}
	for _, match := range plannedChange.FindAllStringSubmatch(stdout, -1) {
		change := Change{Address: deposed.ReplaceAllString(match[1], ""), Action: map[string]Action{
			"created": Create, "updated": Update, "replaced": Replace, "destroyed": Delete, "imported": Import, "managed": Forget, "removed": Forget,
		}[strings.TrimSuffix(match[2], ",")]}
		if strings.HasPrefix(match[0], "  # "+match[1]+" has moved") {
			change = Change{Address: match[2], Action: Move}
		}
		if change.Action != "" {
			summary.Changes = append(summary.Changes, change)
		}
	}
	if total := plannedTotal.FindStringSubmatch(stdout); total != nil {
		_, _ = fmt.Sscan(strings.Join(total[1:], " "), &summary.Add, &summary.Change, &summary.Destroy) // They are digits.
	}
	// Text that says neither must not pass for a Terraform plan without changes.
	if !summary.HasChanges() && !plannedNone.MatchString(stdout) {
		return PlanSummary{}, fault.New(Plan.errorKind(), "Could not tell from Terraform's output what would change. The run's log has it.")
	}
	return summary, nil
}
