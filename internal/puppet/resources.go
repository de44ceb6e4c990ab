package puppet

import (
	"encoding/json"
	"slices"

	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/job"
)

// ResourcesJob reads the state of a node's resources, with the types of a FactsBundle. A query is
// TYPE, for all of that type, or TYPE/TITLE.
func ResourcesJob(n Node, plugins Bundle, queries []string) (job.Job, error) {
	return n.job(request{Action: "resources", Queries: queries}, plugins)
}

// ParseResources reads the outcome of a ResourcesJob. The value has a list under "resources".
func ParseResources(outcome job.Outcome) (json.RawMessage, *fault.Error) {
	found, failure := readOutcome(outcome, failureKinds{noPuppet: fault.Task, noAnswer: fault.Task})
	if failure != nil {
		return nil, failure
	}
	if err := data.CheckCount(found.Resources); err != nil {
		return nil, fault.New(fault.Limit, "Puppet's answer cannot be read: %v. Ask for fewer resources.", err)
	}
	if len(found.Resources) == 0 {
		return nil, fault.New(fault.Task, "Puppet's answer holds no resources.").WithCode(fault.CodeTask)
	}
	return slices.Concat([]byte(`{"resources":`), found.Resources, []byte("}")), nil
}
