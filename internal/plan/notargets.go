package plan

import (
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope"
)

// search is what came of all of a plan's looking for targets. A plan may name its targets itself,
// so only its end shows that it had none.
type search struct{ made, found bool }

func (s *search) note(names []string) { s.made, s.found = true, s.found || len(names) > 0 }

// checkGiven stops a plan that needs targets before it begins, if its -t matches none.
func (e *evaluation) checkGiven(patterns []string) error {
	if !e.root.NeedsTargets() {
		return nil
	}
	names, err := e.hosts.Select(patterns)
	if err == nil && len(names) == 0 {
		return scope.NoTargetsError()
	}
	return err
}

// judgeSearch is the outcome of a plan, given what it has found.
func (e *evaluation) judgeSearch(outcome record.PlanOutcome) record.PlanOutcome {
	switch {
	case outcome.Error != nil || e.search.found || !e.search.made:
	case e.root.NeedsTargets():
		return record.PlanOutcome{Error: scope.NoTargetsError()}
	default:
		e.tell(record.EventWarning, scope.NoTargetsWarning)
	}
	return outcome
}
