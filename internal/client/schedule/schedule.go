// Package schedule keeps a project's Temporal Schedules.
package schedule

import (
	"context"
	"errors"
	"regexp"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/markdown"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/workflows"
)

// The kinds of error that this package raises.
const (
	KindUnknown fault.Kind = "rivet/unknown-schedule"
	KindExists  fault.Kind = "rivet/schedule-exists"
)

const definitionMemo = "definition"

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Outcome says what Create did.
type Outcome string

// The outcomes of Create.
const (
	Created   Outcome = "created"
	Replaced  Outcome = "replaced"
	Unchanged Outcome = "unchanged"
)

// definition is what Rivet notes in a schedule's action. An edit elsewhere leaves it stale, so only
// the spelling of its cron line is read back. The rest is for earlier releases.
type definition struct {
	Timing      Timing `json:"timing"`
	Action      string `json:"action"`
	Fingerprint string `json:"fingerprint"`
}

// Schedules are those of one project.
type Schedules struct{ *client.Client }

// id keeps apart the schedules of projects that share a namespace. A project's name has no dash.
func (s Schedules) id(name string) string { return s.Site.Name + "-" + name }

func (s Schedules) handle(ctx context.Context, name string) sdk.ScheduleHandle {
	return s.Engine.Schedules().GetHandle(ctx, s.id(name))
}

// CheckName refuses a name that would not do in a run's ID.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fault.New(fault.Usage, "%q cannot name a schedule. Use up to 64 letters, digits, dots, dashes and underscores.", name)
	}
	return nil
}

// Create makes a schedule. One that exists is left alone if it is the same, and is otherwise
// changed only if replace is set.
func (s Schedules) Create(ctx context.Context, name string, timing Timing, order client.Order, replace bool) (Outcome, error) {
	fingerprint, err := order.Fingerprint(s.Store)
	if err != nil {
		return "", err
	}
	timing = timing.normal()
	wanted := definition{Timing: timing, Action: string(order.Command) + " " + order.Subject, Fingerprint: fingerprint}
	existing, err := s.handle(ctx, name).Describe(ctx)
	exists, same := err == nil, false
	if exists {
		same, err = s.matches(ctx, existing, timing, order)
	}
	switch {
	case err != nil && !isNotFound(err):
		return "", err
	case same:
		return Unchanged, nil
	case exists && !replace:
		return "", fault.New(KindExists, "The schedule %s already exists, with other settings. Add --replace to change it.", name)
	}

	if order.Arguments != nil {
		order.Request.Scheduled = &record.Scheduled{Arguments: order.Arguments, Command: order.Command, Input: order.Input}
	}
	request, input, err := order.Place(ctx, s.Store, s.id(name))
	if err != nil {
		return "", err
	}
	action := &sdk.ScheduleWorkflowAction{
		ID: s.id(name), Workflow: order.Workflow(), Args: []any{input}, TaskQueue: workflows.TaskQueue(s.Site.Name),
		Memo: map[string]any{definitionMemo: wanted}, StaticSummary: order.Summary(),
		StaticDetails: "Started by the schedule " + markdown.Escape(name) + ".",
	}
	outcome, err := s.put(ctx, name, timing, action, exists)
	switch {
	case errors.Is(err, temporal.ErrScheduleAlreadyRunning):
		// Someone else made it just now. Theirs may be the same.
		if err := s.Store.DropRequest(ctx, request); err != nil {
			return "", err
		}
		return s.Create(ctx, name, timing, order, replace)
	case errors.As(err, new(*serviceerror.InvalidArgument)):
		return "", errors.Join(fault.New(fault.Usage, "Temporal refused the schedule: %v", err), s.Store.DropRequest(ctx, request))
	case err != nil:
		return "", err // The request stays, as Temporal may have made the schedule.
	}
	return outcome, s.Store.ReleaseRequests(ctx, s.id(name), request)
}

func (s Schedules) matches(ctx context.Context, existing *sdk.ScheduleDescription, timing Timing, order client.Order) (bool, error) {
	if timingOf(*existing.Schedule.Spec, timing.Cron) != timing || *existing.Schedule.Policy != policyFor(timing) {
		return false, nil
	}
	return s.does(ctx, workOf(existing), order)
}

// policyFor skips overlaps: ticks missed in an outage all come due at once, and that leaves one of
// them. So the window only has to reach back to the last.
func policyFor(timing Timing) sdk.SchedulePolicies {
	return sdk.SchedulePolicies{Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: timing.catchupWindow()}
}

func (s Schedules) put(ctx context.Context, name string, timing Timing, action sdk.ScheduleAction, exists bool) (Outcome, error) {
	spec, policy := timing.spec(), policyFor(timing)
	if !exists {
		_, err := s.Engine.Schedules().Create(ctx, sdk.ScheduleOptions{
			ID: s.id(name), Spec: spec, Action: action, Overlap: policy.Overlap, CatchupWindow: policy.CatchupWindow,
		})
		return Created, err
	}
	return Replaced, s.handle(ctx, name).Update(ctx, sdk.ScheduleUpdateOptions{
		DoUpdate: func(current sdk.ScheduleUpdateInput) (*sdk.ScheduleUpdate, error) {
			return &sdk.ScheduleUpdate{Schedule: &sdk.Schedule{
				Spec: &spec, Action: action, Policy: &policy, State: current.Description.Schedule.State,
			}}, nil
		},
	})
}

// definitionOf returns the zero value for a schedule that Rivet did not make.
func definitionOf(described *sdk.ScheduleDescription) (found definition) {
	if action, isWorkflow := described.Schedule.Action.(*sdk.ScheduleWorkflowAction); isWorkflow {
		if payload, isEncoded := action.Memo[definitionMemo].(*commonpb.Payload); isEncoded {
			_ = converter.GetDefaultDataConverter().FromPayload(payload, &found)
		}
	}
	return found
}

// Pause stops the ticks until Resume.
func (s Schedules) Pause(ctx context.Context, name string) error {
	return s.explain(name, s.handle(ctx, name).Pause(ctx, sdk.SchedulePauseOptions{Note: "Paused by " + client.Caller()}))
}

// Resume undoes Pause.
func (s Schedules) Resume(ctx context.Context, name string) error {
	return s.explain(name, s.handle(ctx, name).Unpause(ctx, sdk.ScheduleUnpauseOptions{Note: "Resumed by " + client.Caller()}))
}

// Trigger ticks now. Like any tick, it is skipped if the last run is still going.
func (s Schedules) Trigger(ctx context.Context, name string) error {
	return s.explain(name, s.handle(ctx, name).Trigger(ctx, sdk.ScheduleTriggerOptions{Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP}))
}

// Delete removes a schedule. A run that it has started goes on.
func (s Schedules) Delete(ctx context.Context, name string) error {
	if err := s.handle(ctx, name).Delete(ctx); err != nil {
		return s.explain(name, err)
	}
	return s.Store.ReleaseRequests(ctx, s.id(name), "")
}

func isNotFound(err error) bool {
	return errors.As(err, new(*serviceerror.NotFound))
}

func (s Schedules) explain(name string, err error) error {
	if isNotFound(err) {
		return fault.New(KindUnknown, "The project %s has no schedule %q. `starter schedule list` shows its schedules.", s.Site.Name, name)
	}
	return err
}
