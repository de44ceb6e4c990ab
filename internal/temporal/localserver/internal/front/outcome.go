package front

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"

	"github.com/rivet/rivet/internal/wire"
)

// A workflow that is terminated, or times out, keeps the outcome that it had while it ran, and
// nothing can change that afterwards. Its run has failed.

const cutShort = `("Terminated", "TimedOut")`

var (
	quoted     = regexp.MustCompile(`"[^"]*"|'[^']*'`)
	comparison = regexp.MustCompile("`?\\b" + wire.AttributeOutcome + "\\b`?" +
		`\s*(?i:(!=|<>|not\s+in|not\s+starts_with)|=|in|starts_with)\s*("[^"]*"|'[^']*'|\([^)]*\))`)
)

// withCutShort makes a query take such a workflow's outcome to be "failed".
func withCutShort(query string) string {
	return comparison.ReplaceAllStringFunc(query, func(test string) string {
		parts := comparison.FindStringSubmatch(test)
		negated, values := parts[1] != "", parts[2]
		byPrefix := strings.Contains(strings.ToLower(strings.TrimSuffix(test, values)), "starts_with")
		namesFailed := slices.ContainsFunc(quoted.FindAllString(values, -1), func(value string) bool {
			value = value[1 : len(value)-1]
			outcome := string(wire.Failed)
			return value == outcome || (byPrefix && strings.HasPrefix(outcome, value))
		})
		if namesFailed != negated {
			return fmt.Sprintf("(%s OR (ExecutionStatus IN %s AND %s IS NOT NULL))", test, cutShort, wire.AttributeOutcome)
		}
		return fmt.Sprintf("(%s AND ExecutionStatus NOT IN %s)", test, cutShort)
	})
}

func relabel(execution *workflow.WorkflowExecutionInfo) {
	status, fields := execution.GetStatus(), execution.GetSearchAttributes().GetIndexedFields()
	outcome := fields[wire.AttributeOutcome]
	if outcome != nil && (status == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED || status == enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT) {
		fields[wire.AttributeOutcome] = &common.Payload{Metadata: outcome.GetMetadata(), Data: fmt.Appendf(nil, "%q", wire.Failed)}
	}
}
