package schedule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	sdk "go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/render"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/inventory"
	"github.com/rivet/rivet/workflows"
)

// work is what a schedule starts. It is read from the schedule, which anyone may have edited.
type work struct {
	workflow, queue string
	input           []byte
}

func workOf(described *sdk.ScheduleDescription) (found work) {
	action, isWorkflow := described.Schedule.Action.(*sdk.ScheduleWorkflowAction)
	if !isWorkflow {
		return found
	}
	found = work{workflow: fmt.Sprint(action.Workflow), queue: action.TaskQueue, input: []byte("{}")}
	if len(action.Args) > 0 {
		payload, _ := action.Args[0].(*commonpb.Payload) // Describe gives nothing else.
		found.input = payload.GetData()
	}
	return found
}

func (w work) String() string {
	var in struct {
		Targets, Exclude             workflows.List
		Query, Where, Dir            string
		Manifest, Script, Task, Plan string
		Install, Noop                bool
	}
	if data.Decode(w.input, &in) != nil {
		return w.workflow + ", with an input that is not valid"
	}
	switch w.workflow {
	case client.Order{Command: wire.TerraformPlan}.Workflow():
		return string(wire.TerraformPlan) + clause(" in ", in.Dir)
	case client.Order{Command: wire.FactRefresh}.Workflow():
		text := string(wire.FactRefresh) + " on a stored list of targets"
		if len(in.Targets) > 0 {
			text = string(wire.FactRefresh) + " on " + names(in.Targets)
		} else if in.Query != "" {
			text = string(wire.FactRefresh) + " on " + in.Query
		}
		if text += clause(" except ", names(in.Exclude)) + clause(" where ", in.Where); in.Install {
			text += ", installing agents"
		}
		return text
	}
	text := w.workflow + clause(" ", cmp.Or(in.Manifest, in.Script, in.Task, in.Plan)) +
		clause(" on ", cmp.Or(in.Query, names(in.Targets))) + clause(" in ", in.Dir)
	if in.Noop {
		text += ", noop"
	}
	return text
}

// commandLine is the one that the work was made from, if that is known. It is kept sealed.
func (s Schedules) commandLine(ctx context.Context, found work) ([]string, error) {
	var in struct{ Request string }
	_ = data.Decode(found.input, &in) // What is not valid names no request.
	request, err := s.Store.Request(ctx, in.Request)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return request.Scheduled.ArgumentsFor(found.workflow, found.input), err
}

func clause(opening, text string) string {
	if text == "" {
		return ""
	}
	return opening + text
}

func names(patterns []string) string {
	if slices.ContainsFunc(patterns, inventory.HasPassword) {
		return wire.Plural(len(patterns), "pattern")
	}
	return render.Names(patterns)
}

// does reports whether the work is the order's, down to its sealed request.
func (s Schedules) does(ctx context.Context, found work, order client.Order) (bool, error) {
	var foundInput, wantedInput data.Map
	readable := data.Decode(found.input, &foundInput) == nil
	if !readable || found.workflow != order.Workflow() || found.queue != workflows.TaskQueue(s.Site.Name) {
		return false, nil
	}
	if err := data.Decode(order.Input, &wantedInput); err != nil {
		return false, err
	}
	id, _ := foundInput["request"].(string)
	request, err := s.Store.Request(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	has, hasErr := s.fingerprint(client.Order{Request: request}, foundInput)
	wants, wantsErr := s.fingerprint(client.Order{Request: order.Request}, wantedInput)
	return has == wants, errors.Join(hasErr, wantsErr)
}

// fingerprint ignores the order and spacing of the input's fields.
func (s Schedules) fingerprint(order client.Order, input data.Map) (_ string, err error) {
	delete(input, "request")
	if order.Input, err = data.Encode(input); err != nil {
		return "", err
	}
	return order.Fingerprint(s.Store)
}
