package engine

import (
	"context"
	"encoding/json"
	"errors"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/wire"
)

// Call is a step on a target, as history knows it.
type Call struct {
	Run      string    `json:"run"`
	Step     wire.Step `json:"step"`
	Position int       `json:"position"`
	Try      int       `json:"try"`
	// Reported says that its activity completed, which it does only once the store has its result.
	Reported bool `json:"-"`
}

// CallsOf reads an activity's input, and returns the steps that it takes on targets.
func CallsOf(activity string, input []byte) (calls []Call) {
	var asked struct {
		Call
		Targets int `json:"targets"`
	}
	if json.Unmarshal(input, &asked) != nil {
		return nil
	}
	switch wire.Activity(activity) {
	case asked.Step.TargetActivity(), asked.Step.TerraformActivity():
		return []Call{asked.Call}
	case wire.TakeSmallPart:
		for position := range asked.Targets {
			calls = append(calls, Call{Run: asked.Run, Step: asked.Step, Position: position})
		}
	}
	return calls
}

// Calls lists the steps that an execution, its children and its continuations have asked for.
func (e *Engine) Calls(ctx context.Context, ref Ref) ([]Call, error) {
	return callsFrom(ref, func(ref Ref) client.HistoryEventIterator { return e.history(ctx, ref) })
}

func (e *Engine) history(ctx context.Context, ref Ref) client.HistoryEventIterator {
	return e.Client.GetWorkflowHistory(ctx, ref.WorkflowID, ref.Execution, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
}

func callsFrom(first Ref, open func(Ref) client.HistoryEventIterator) (calls []Call, err error) {
	for unread := []Ref{first}; len(unread) > 0; unread = unread[1:] {
		scheduledBy := map[int64][]int{} // An event's ID, to its calls' indices.
		for events := open(unread[0]); events.HasNext(); {
			event, err := events.Next()
			if err = classify(err); errors.Is(err, ErrNoExecution) && unread[0] != first {
				break // A run may outlive the retention of its first children.
			} else if err != nil {
				return nil, err
			}
			switch what := event.GetAttributes().(type) {
			case *history.HistoryEvent_ActivityTaskScheduledEventAttributes:
				scheduled := what.ActivityTaskScheduledEventAttributes
				for _, call := range CallsOf(scheduled.GetActivityType().GetName(), argument(scheduled.GetInput())) {
					scheduledBy[event.GetEventId()] = append(scheduledBy[event.GetEventId()], len(calls))
					calls = append(calls, call)
				}
			case *history.HistoryEvent_ActivityTaskCompletedEventAttributes:
				for _, at := range scheduledBy[what.ActivityTaskCompletedEventAttributes.GetScheduledEventId()] {
					calls[at].Reported = true
				}
			case *history.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes:
				child := what.ChildWorkflowExecutionStartedEventAttributes.GetWorkflowExecution()
				unread = append(unread, Ref{WorkflowID: child.GetWorkflowId(), Execution: child.GetRunId()})
			case *history.HistoryEvent_WorkflowExecutionContinuedAsNewEventAttributes:
				unread = append(unread, Ref{WorkflowID: unread[0].WorkflowID, Execution: what.WorkflowExecutionContinuedAsNewEventAttributes.GetNewExecutionRunId()})
			}
		}
	}
	return calls, nil
}

// Input returns the input that an execution was started with.
func (e *Engine) Input(ctx context.Context, ref Ref) (json.RawMessage, error) {
	events := e.history(ctx, ref)
	if !events.HasNext() {
		return nil, ErrNoExecution
	}
	started, err := events.Next()
	if err != nil {
		return nil, classify(err)
	}
	return argument(started.GetWorkflowExecutionStartedEventAttributes().GetInput()), nil
}

// argument returns the one argument that Rivet's workflows and activities take.
func argument(input *common.Payloads) json.RawMessage {
	if payloads := input.GetPayloads(); len(payloads) > 0 {
		return payloads[0].GetData()
	}
	return json.RawMessage("{}")
}
