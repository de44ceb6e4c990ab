package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sort"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/wire"
)

type timerRequest struct {
	callSite
	Seconds float64 `json:"seconds"`
}

// startTimer leaves the seconds out of the match: the deadline is the logged one in any case.
func (e *evaluation) startTimer(ctx context.Context, asked timerRequest) (nothing, error) {
	if err := e.count(asked.callSite); err != nil {
		return nothing{}, err
	}
	timer := asked.entry(record.PlanTimer)
	if asked.Function == "ctrl::sleep" {
		timer.Trace = e.trace(asked.callSite, record.RoleValue)
	}
	decided, _, err := e.consult(ctx, &timer, false)
	if err != nil {
		return nothing{}, err
	}
	timer, logged, err := e.replay(ctx, timer, asked.Loose)
	if err != nil {
		return nothing{}, err
	}
	if !logged {
		// A retry does not sleep again, unless it has changed something that the sleep may be for.
		if timer.Due = e.turn.Now; timer.KeptAt(0) == nil || decided.Changed {
			timer.Due = e.now().Add(duration(asked.Seconds))
		}
		e.log.add(timer)
	}
	e.timers = slices.Insert(e.timers, sort.Search(len(e.timers), func(i int) bool { return e.timers[i].Due.After(timer.Due) }), timer)
	return nothing{}, nil
}

// abandon hears that nothing waits for a request. A part goes on for as long as the plan does.
func (e *evaluation) abandon(ctx context.Context, asked callSite) error {
	if e.dropQuestion(asked.ID) {
		return e.root.Store.Withdraw(ctx, e.root.Run, asked.ID)
	}
	e.dropTimer(asked.ID)
	e.dropHeld(asked.ID)
	return nil
}

func (e *evaluation) dropTimer(id string) {
	if at := slices.IndexFunc(e.timers, func(timer record.PlanEntry) bool { return timer.ID == id }); at == 0 {
		e.timers = e.timers[1:]
	} else if at > 0 {
		e.timers = slices.Delete(e.timers, at, at+1)
	}
}

type delivery struct {
	ID   string  `json:"id"`
	Said *string `json:"said,omitempty"`
	*record.CallEnd
}

// deliver gives one answer to an evaluator whose branches are all blocked.
func (e *evaluation) deliver(ctx context.Context, _ nothing) (delivery, error) {
	for e.log.nextIs(record.PlanPause) {
		if _, err := e.log.pop(ctx); err != nil {
			return delivery{}, err
		}
	}
	var entry record.PlanEntry
	var err error
	if e.log.nextIs(record.PlanAnswer) {
		entry, err = e.log.pop(ctx)
	} else if _, _, err = e.replay(ctx, record.PlanEntry{Kind: record.PlanAnswer}, false); err == nil {
		if entry, err = e.nextAnswer(ctx); err == nil {
			e.log.add(entry)
		}
	}
	if err == nil {
		err = e.settleCall(ctx, entry)
	}
	if problem := refusal(ctx, err); problem != nil {
		err = halt{problem} // No branch is running that could catch it.
	}
	return delivery{ID: entry.ID, Said: entry.Said, CallEnd: entry.Answer}, err
}

// nextAnswer prefers a result to a timer, so that an outage of the worker times nothing out.
func (e *evaluation) nextAnswer(ctx context.Context) (record.PlanEntry, error) {
	for ; len(e.turn.Ended) > 0; e.turn.Ended = e.turn.Ended[1:] {
		if called, isOpen := e.open[e.turn.Ended[0]]; isOpen {
			answer, err := e.answerOf(ctx, called)
			return record.PlanEntry{Kind: record.PlanAnswer, ID: called.ID, Part: &wire.Part{ID: called.Part.ID}, Answer: answer}, err
		}
	}
	if answer, err := e.answerToQuestion(ctx); !errors.Is(err, errLater) {
		return answer, err
	}
	if len(e.timers) > 0 && !e.timers[0].Due.After(e.turn.Now) {
		return record.PlanEntry{Kind: record.PlanAnswer, ID: e.timers[0].ID}, nil
	}
	return e.answerToHeld(ctx)
}

func (e *evaluation) settleCall(ctx context.Context, answer record.PlanEntry) error {
	if answer.Part == nil {
		e.dropTimer(answer.ID)
		e.dropQuestion(answer.ID)
		e.dropHeld(answer.ID)
		return nil
	}
	called := e.open[answer.Part.ID]
	delete(e.open, answer.Part.ID)
	if learn := actionOf(called.Function).learn; learn != nil {
		return learn(e, ctx, called, *answer.Answer)
	}
	return nil
}

// answerOf reads the statuses of a part that has ended, and none of its values.
func (e *evaluation) answerOf(ctx context.Context, called record.PlanEntry) (*record.CallEnd, error) {
	part, err := e.root.Store.Run(ctx, called.Part.ID)
	if err != nil {
		return nil, err
	}
	items, err := e.root.Store.Items(ctx, part)
	if err != nil {
		return nil, err
	}
	answer := &record.CallEnd{Statuses: make([]wire.Status, len(called.Targets)), Steps: make([]wire.Step, len(called.Targets))}
	for _, item := range items {
		answer.Statuses[item.Position], answer.Steps[item.Position] = item.Status, item.Step
	}
	switch problem := part.Ending.Error; {
	case !slices.Contains(answer.Steps, ""):
	case part.Status.IsOpen() || problem == nil:
		answer.Error = fault.New(fault.OutcomeUnknown, "The outcome is unknown: the workflow %s ended without a result for this target. Check the target.", part.ID)
	case problem.Kind != fault.RunFailure || !slices.Contains(answer.Statuses, wire.Failure):
		answer.Error = problem
	}
	return answer, nil
}

// resultsRequest asks for the results at consecutive positions.
type resultsRequest struct {
	callSite
	Run   string      `json:"run"`
	From  int         `json:"from"`
	Steps []wire.Step `json:"steps"`
}

type resultContent struct {
	Action    string          `json:"action"`
	Object    string          `json:"object,omitempty"`
	Value     json.RawMessage `json:"value"`
	Sensitive json.RawMessage `json:"sensitive,omitempty"`
}

// results returns at least the first. They never change, so the log need not know of it.
func (e *evaluation) results(ctx context.Context, asked resultsRequest) (found []resultContent, err error) {
	const maxBatch = 2 << 20
	for i, size := 0, 0; i < len(asked.Steps) && size < maxBatch; i++ {
		result, err := e.root.Store.StepResult(ctx, asked.Run, asked.From+i, asked.Steps[i], 0)
		if err == nil {
			result.Value, err = e.valueForPlan(ctx, asked.Run, asked.Steps[i], result)
		}
		if err != nil {
			return nil, err
		}
		result = result.At(asked.File, asked.Line)
		found = append(found, resultContent{Action: cmp.Or(result.Action, string(asked.Steps[i])), Object: result.Object, Value: result.Value, Sensitive: result.Sensitive})
		size += len(result.Value) + len(result.Sensitive)
	}
	return found, nil
}
