package wire

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/rivet/rivet/internal/fault"
)

// Brief is an error as history may show it: short, and free of anything that a user's own code
// printed, since that may be a secret.
type Brief struct {
	Kind   fault.Kind `json:"kind"`
	Reason string     `json:"reason"`
}

// BriefOf reduces an error to a Brief.
func BriefOf(err *fault.Error) Brief {
	const maxKind, maxReason = 80, 300
	return Brief{Kind: fault.Kind(Shorten(string(err.Kind), maxKind)), Reason: Shorten(safeReason(err), maxReason)}
}

func safeReason(err *fault.Error) string {
	switch kind := err.Kind; {
	case err.Foreign:
	case slices.Contains([]fault.Kind{
		fault.Connect, fault.Escalate, fault.TaskFile, fault.OutcomeUnknown, fault.Unsupported, fault.Limit,
		fault.Timeout, fault.Cancelled, fault.Engine, fault.Store, fault.Usage, fault.NoTargets, fault.UnknownPlugin, fault.UnsupportedHook,
		"bolt/unknown-task", "bolt/no-implementation", "bolt.inventory/wildcard-error", "terraform/validation-error",
	}, kind):
		return err.Msg
	case kind == "bolt/resource-failure":
		return "Puppet could not apply some resources."
	}
	if code, isNumber := exitCode(err); isNumber && !err.Foreign {
		return "It ended with exit code " + code + "."
	}
	return "`starter run show` has the message."
}

func exitCode(err *fault.Error) (string, bool) {
	switch code := err.Details["exit_code"].(type) {
	case int, json.Number:
		return fmt.Sprint(code), true
	}
	return "", false
}

// FailedOn is the error of a run that some of its targets failed.
func FailedOn(command Command, targets int) *Brief {
	return &Brief{Kind: fault.RunFailure, Reason: fmt.Sprintf("%s failed on %s.", command, Plural(targets, "target"))}
}
