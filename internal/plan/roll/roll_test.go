package roll_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/plan/roll"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

func TestBatchesAreTakenUntilTooManyTargetsHaveFailed(t *testing.T) {
	for name, c := range map[string]struct {
		targets, bad string
		pace         wire.Pace
		budget       int
		tried        string
		kind         fault.Kind
	}{
		"a canary and pairs":        {targets: "abcdef", pace: wire.Pace{Canary: 1, Batch: 2}, tried: "a bc de f"},
		"a canary alone":            {targets: "abcd", pace: wire.Pace{Canary: 1}, tried: "a bcd"},
		"only canaries":             {targets: "ab", pace: wire.Pace{Canary: 5}, tried: "ab"},
		"no targets":                {},
		"the first failure stops":   {targets: "abcdef", bad: "c", pace: wire.Pace{Batch: 2}, tried: "ab cd", kind: roll.KindBudget},
		"a batch counts whole":      {targets: "abcdef", bad: "c", pace: wire.Pace{Batch: 2}, budget: 1, tried: "ab cd", kind: roll.KindBudget},
		"just within the budget":    {targets: "abcdef", bad: "c", pace: wire.Pace{Batch: 2}, budget: 2, tried: "ab cd ef", kind: roll.KindBatch},
		"failures add up":           {targets: "abcdef", bad: "ac", pace: wire.Pace{Batch: 2}, budget: 3, tried: "ab cd", kind: roll.KindBudget},
		"no budget covers a canary": {targets: "abc", bad: "a", pace: wire.Pace{Canary: 1}, budget: 9, tried: "a", kind: roll.KindCanary},
	} {
		t.Run(name, func(t *testing.T) {
			r := roll.Roll{Batches: roll.Split(strings.Split(c.targets, ""), c.pace), Budget: c.budget}
			var tried []string
			for batch := r.Current(); batch != nil; batch = r.Current() {
				tried = append(tried, strings.Join(batch.Targets, ""))
				outcome := record.PlanOutcome{Value: record.Document{{Text: "1"}}}
				if slices.ContainsFunc(batch.Targets, func(name string) bool { return strings.Contains(c.bad, name) }) {
					outcome = record.PlanOutcome{Error: fault.New("demo/bad", "It is bad.")}
				}
				r.End(outcome)
			}
			assert.Equal(t, c.tried, strings.Join(tried, " "))
			if problem := r.Outcome().Error; c.kind == "" {
				assert.Nil(t, problem)
			} else {
				assert.Equal(t, c.kind, problem.Kind)
				assert.Contains(t, problem.Msg, "It is bad.")
			}
		})
	}
}

func TestARetryKeepsEachTargetInItsBatch(t *testing.T) {
	earlier := roll.Split(strings.Split("abcdefg", ""), wire.Pace{Batch: 2})
	earlier[0].Outcome, earlier[1].Outcome = &record.PlanOutcome{}, &record.PlanOutcome{Error: fault.New("demo/bad", "")}
	batches, gone, added := roll.Resume(earlier, strings.Split("zbdg", ""))
	assert.Equal(t, []record.Batch{earlier[0], {Number: 2, Targets: []string{"d"}}, {Number: 4, Targets: []string{"g"}}}, batches)
	assert.Equal(t, []string{"c", "e", "f"}, gone)
	assert.Equal(t, []string{"z"}, added)
}
