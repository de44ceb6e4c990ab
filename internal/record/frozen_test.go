package record_test

import (
	"testing"

	"github.com/rivet/rivet/internal/bolt/target"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/scope/pin"
	"github.com/rivet/rivet/internal/testing/frozen"
)

func TestSealedValuesAreFrozen(t *testing.T) {
	frozen.Package(t, map[string]any{
		"Error":       fault.Error{},
		"Target":      target.Target{},
		"Ending":      record.Ending{},
		"Event":       record.Event{},
		"Question":    record.Question{},
		"Answer":      record.Answer{},
		"Approval":    record.Approval{},
		"Call":        record.Call{},
		"Pin":         pin.Pin{},
		"Origin":      record.Origin{},
		"Request":     record.Request{},
		"Result":      record.Result{},
		"Review":      record.Review{},
		"Batch":       record.Batch{},
		"Delivery":    record.Delivery{},
		"PlanEntry":   record.PlanEntry{},
		"PlanOutcome": record.PlanOutcome{},
	})
}
