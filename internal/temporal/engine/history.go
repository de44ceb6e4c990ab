package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/wire"
)

// Call is a step on a target, or a turn of a plan, as history knows it.
type Call struct {
	Run      string    `json:"run"`
	Step     wire.Step `json:"step"`
	Position int       `json:"position"`
	Try      int       `json:"try"`
	// Logged is set for a turn: the plan's log has had this many rows.
	Logged int `json:"logged"`
	// Reported says that its activity completed, which it does only once the store has its result.
	Reported bool `json:"-"`
}

// CallsOf reads an activity's input, and returns the steps that it takes on targets, and its turn.
func CallsOf(activity string, input []byte) (calls []Call) {
	var asked struct {
		Call
		Targets int   `json:"targets"`
		Then    *Call `json:"then"`
	}
	if json.Unmarshal(input, &asked) != nil {
		return nil
	}
	switch wire.Activity(activity) {
	case asked.Step.TargetActivity(), asked.Step.TerraformActivity(), wire.AdvancePlan:
		return []Call{asked.Call}
	case wire.TakeSmallPart:
		for position := range asked.Targets {
			calls = append(calls, Call{Run: asked.Run, Step: asked.Step, Position: position})
		}
		if asked.Then != nil {
			calls = append(calls, *asked.Then)
		}
	}
	return calls
}

// Calls lists the steps that an execution, its children and its continuations have asked for. It
// does not read the children whose IDs are in settled.
func (e *Engine) Calls(ctx context.Context, ref Ref, settled map[string]bool) (calls []Call, err error) {
	err = e.withHistory(ctx, ref, func(from Ref) error {
		calls, err = callsFrom(from, settled, func(ref Ref) client.HistoryEventIterator { return e.history(ctx, ref) })
		return err
	})
	return calls, err
}

// withHistory reads a chain from its latest execution if it has outlived the retention of its first.
func (e *Engine) withHistory(ctx context.Context, ref Ref, read func(from Ref) error) error {
	err := read(ref)
	if !errors.Is(err, ErrNoExecution) || !ref.Continues {
		return err
	}
	return e.on(ctx, ref, func(execution string) error { return read(Ref{WorkflowID: ref.WorkflowID, Execution: execution}) })
}

// TerminateParts ends the children that a tree's root has left running, as it does if it is terminated.
func (e *Engine) TerminateParts(ctx context.Context, root Ref, reason string) error {
	var open []string
	err := e.on(ctx, root, func(execution string) (err error) {
		open, err = openParts(e.history(ctx, Ref{WorkflowID: root.WorkflowID, Execution: execution}))
		return err
	})
	for _, id := range open {
		if failed := e.Terminate(ctx, Ref{WorkflowID: id}, reason); !errors.Is(failed, ErrNoExecution) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

// openParts names the children that an execution started or inherited, but for those that it saw complete.
func openParts(events client.HistoryEventIterator) (open []string, err error) {
	for events.HasNext() {
		event, err := events.Next()
		if err != nil {
			return nil, err
		}
		switch what := event.GetAttributes().(type) {
		case *history.HistoryEvent_WorkflowExecutionStartedEventAttributes:
			var input struct{ Carried wire.Carried }
			if started := what.WorkflowExecutionStartedEventAttributes; started.GetContinuedExecutionRunId() != "" &&
				json.Unmarshal(argument(started.GetInput()), &input) == nil {
				open = input.Carried.Open
			}
		case *history.HistoryEvent_StartChildWorkflowExecutionInitiatedEventAttributes:
			open = append(open, what.StartChildWorkflowExecutionInitiatedEventAttributes.GetWorkflowId())
		case *history.HistoryEvent_StartChildWorkflowExecutionFailedEventAttributes: // The ID is a stranger's.
			open = without(open, what.StartChildWorkflowExecutionFailedEventAttributes.GetWorkflowId())
		case *history.HistoryEvent_ChildWorkflowExecutionCompletedEventAttributes:
			open = without(open, what.ChildWorkflowExecutionCompletedEventAttributes.GetWorkflowExecution().GetWorkflowId())
		}
	}
	return open, nil
}

func without(ids []string, id string) []string {
	return slices.DeleteFunc(ids, func(other string) bool { return other == id })
}

func (e *Engine) history(ctx context.Context, ref Ref) client.HistoryEventIterator {
	return e.Client.GetWorkflowHistory(ctx, ref.WorkflowID, ref.Execution, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
}

func callsFrom(first Ref, settled map[string]bool, open func(Ref) client.HistoryEventIterator) (calls []Call, err error) {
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
				completed := what.ActivityTaskCompletedEventAttributes
				for _, at := range scheduledBy[completed.GetScheduledEventId()] {
					var progress wire.Progress
					if calls[at].Reported = true; calls[at].Step == "" && json.Unmarshal(argument(completed.GetResult()), &progress) == nil {
						calls[at].Logged = max(calls[at].Logged, progress.Logged)
					}
				}
			case *history.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes:
				child := what.ChildWorkflowExecutionStartedEventAttributes.GetWorkflowExecution()
				if !settled[child.GetWorkflowId()] {
					unread = append(unread, Ref{WorkflowID: child.GetWorkflowId(), Execution: child.GetRunId()})
				}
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
