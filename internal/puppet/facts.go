package puppet

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

const oldestPuppet = 6

// Facts are what one collection found.
type Facts struct {
	// JSON is one object, in Puppet's key order. A key named _error is a fact like any other.
	JSON json.RawMessage
	// Warnings name facts that were altered or left out, and a Puppet that is too old.
	Warnings []string
}

// FactsJob gathers a node's facts, with the custom and external facts of a FactsBundle.
func FactsJob(n Node, plugins Bundle) (job.Job, error) {
	return n.job(request{Action: "facts"}, plugins)
}

// VerifyJob has a device's transport check its connection, and then does what a FactsJob does.
func VerifyJob(device Node, plugins Bundle) (job.Job, error) {
	return device.job(request{Action: "verify"}, plugins)
}

// ParseFacts reads the outcome of a FactsJob.
func ParseFacts(outcome job.Outcome) (Facts, *fault.Error) {
	found, failure := readOutcome(outcome, failureKinds{noPuppet: fault.Task, noAnswer: fault.Task})
	if failure != nil {
		return Facts{}, failure
	}
	if err := data.CheckCount(found.Facts); err != nil {
		return Facts{}, fault.New(fault.Limit, "Puppet's answer cannot be read: %v. Have the host's facts report less.", err)
	}
	if !isObject(found.Facts) {
		return Facts{}, fault.New(fault.Task, "Puppet's answer holds no facts.").WithCode(fault.CodeTask)
	}
	return Facts{JSON: found.Facts, Warnings: append(found.Warnings, versionWarnings(gjson.GetBytes(found.Facts, "clientversion").String())...)}, nil
}

func versionWarnings(version string) []string {
	first, _, _ := strings.Cut(version, ".")
	if major, err := strconv.Atoi(first); err != nil || major >= oldestPuppet {
		return nil
	}
	return []string{fmt.Sprintf("Puppet %s is not supported. Upgrade the agent to version %d or later.", version, oldestPuppet)}
}
