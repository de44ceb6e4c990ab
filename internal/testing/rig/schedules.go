package rig

import (
	"context"
	"maps"
	"sync"

	"go.temporal.io/api/serviceerror"
	sdk "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/rivet/rivet/internal/temporal/engine"
)

// Schedules can be made, read, changed and deleted. They never tick, and cron lines are not parsed.
func (s *Temporal) Schedules() sdk.ScheduleClient { return &s.schedules }

type schedules struct {
	sdk.ScheduleClient
	byID sync.Map
}

func (all *schedules) Create(ctx context.Context, options sdk.ScheduleOptions) (sdk.ScheduleHandle, error) {
	made, err := asDescribed(sdk.Schedule{
		Action: options.Action, Spec: &options.Spec, State: &sdk.ScheduleState{},
		Policy: &sdk.SchedulePolicies{Overlap: options.Overlap, CatchupWindow: options.CatchupWindow},
	})
	if err != nil {
		return nil, err
	}
	if _, exists := all.byID.LoadOrStore(options.ID, made); exists {
		return nil, temporal.ErrScheduleAlreadyRunning
	}
	return all.GetHandle(ctx, options.ID), nil
}

// List lags behind every create, as Temporal's may.
func (all *schedules) List(context.Context, sdk.ScheduleListOptions) (sdk.ScheduleListIterator, error) {
	return noSchedules{}, nil
}

type noSchedules struct{ sdk.ScheduleListIterator }

func (noSchedules) HasNext() bool { return false }

func (all *schedules) GetHandle(_ context.Context, id string) sdk.ScheduleHandle {
	return scheduleHandle{all: all, id: id}
}

// asDescribed encodes an action's argument and memo, which is how Temporal gives them back.
func asDescribed(schedule sdk.Schedule) (_ sdk.Schedule, err error) {
	action := *schedule.Action.(*sdk.ScheduleWorkflowAction)
	argument, err := engine.DataConverter().ToPayload(action.Args[0])
	if err != nil {
		return schedule, err
	}
	action.Args, action.Memo = []any{argument}, maps.Clone(action.Memo)
	for name, value := range action.Memo {
		if action.Memo[name], err = engine.DataConverter().ToPayload(value); err != nil {
			return schedule, err
		}
	}
	schedule.Action = &action
	return schedule, nil
}

type scheduleHandle struct {
	sdk.ScheduleHandle
	all *schedules
	id  string
}

func (h scheduleHandle) Describe(context.Context) (*sdk.ScheduleDescription, error) {
	found, exists := h.all.byID.Load(h.id)
	if !exists {
		return nil, serviceerror.NewNotFound("no such schedule")
	}
	return &sdk.ScheduleDescription{Schedule: found.(sdk.Schedule)}, nil
}

func (h scheduleHandle) Update(ctx context.Context, options sdk.ScheduleUpdateOptions) error {
	current, err := h.Describe(ctx)
	if err != nil {
		return err
	}
	update, err := options.DoUpdate(sdk.ScheduleUpdateInput{Description: *current})
	if err != nil {
		return err
	}
	changed, err := asDescribed(*update.Schedule)
	h.all.byID.Store(h.id, changed)
	return err
}

func (h scheduleHandle) Delete(ctx context.Context) error {
	_, err := h.Describe(ctx)
	h.all.byID.Delete(h.id)
	return err
}
