package schedule

import (
	"context"
	"slices"
	"strings"
	"time"

	sdk "go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/record"
	"github.com/rivet/rivet/internal/remote/shellquote"
	"github.com/rivet/rivet/internal/store"
	"github.com/rivet/rivet/internal/wire"
)

const timesShown, runsShown = 5, 10

// Description is a schedule's settings and record.
type Description struct {
	Name   string `json:"name"`
	Action string `json:"action"`
	// Arguments is the command line less its secrets, if the schedule was made from one and is unedited.
	Arguments []string `json:"arguments,omitempty"`
	Timing
	Paused    bool        `json:"paused"`
	NextTimes []time.Time `json:"next_times"`
	// Running names the workflows in progress, including any that no worker has picked up.
	Running []string `json:"running"`
	Runs    []Run    `json:"recent_runs"`
	// Skipped counts ticks that came during a run; Missed, those lost to an outage.
	Skipped int `json:"skipped_overlap"`
	Missed  int `json:"missed"`
}

// Run is the outcome of one tick.
type Run struct {
	ID        string         `json:"run_id"`
	Status    wire.RunStatus `json:"status"`
	StartedAt time.Time      `json:"started_at"`
	wire.Counts
	Error *fault.Error `json:"error,omitempty"`
}

// Describe returns a schedule, with up to ten of its latest runs.
func (s Schedules) Describe(ctx context.Context, name string) (Description, error) {
	return s.describe(ctx, name, runsShown)
}

func (s Schedules) describe(ctx context.Context, name string, latestRuns int) (Description, error) {
	described, err := s.handle(ctx, name).Describe(ctx)
	if err != nil {
		return Description{}, s.explain(name, err)
	}
	timing, info := timingOf(*described.Schedule.Spec, definitionOf(described).Timing.Cron), described.Info
	description := Description{
		Name: name, Action: workOf(described).String(), Timing: timing, Paused: described.Schedule.State.Paused,
		NextTimes: []time.Time{}, Running: []string{}, Skipped: info.NumActionsSkippedOverlap, Missed: info.NumActionsMissedCatchupWindow,
	}
	if description.Arguments, err = s.commandLine(ctx, workOf(described)); err != nil {
		return Description{}, err
	} else if description.Arguments != nil {
		description.Action = shellquote.Join(description.Arguments...)
	}
	if !description.Paused {
		description.NextTimes = append(description.NextTimes, info.NextActionTimes[:min(len(info.NextActionTimes), timesShown)]...)
	}
	for _, running := range info.RunningWorkflows {
		description.Running = append(description.Running, running.WorkflowID)
	}
	description.Runs, err = s.recentRuns(ctx, name, latestRuns)
	return description, err
}

func (s Schedules) recentRuns(ctx context.Context, name string, limit int) ([]Run, error) {
	records, err := s.Store.Runs(ctx, store.RunFilter{Schedule: s.id(name), Limit: limit})
	if err != nil {
		return nil, err
	}
	recent := make([]Run, len(records))
	for i, run := range records {
		if run, err = s.Refresh(ctx, run); err != nil && !fault.Is(err, client.KindOtherTemporal) {
			return nil, err
		}
		items, err := s.Store.Items(ctx, run)
		if err != nil {
			return nil, err
		}
		recent[i] = Run{ID: run.ID, Status: run.Status, StartedAt: run.CreatedAt, Counts: record.CountItems(items), Error: run.Ending.Error}
	}
	return recent, nil
}

// List describes the project's schedules, each with its last run.
func (s Schedules) List(ctx context.Context) ([]Description, error) {
	return each(ctx, s, func(name string) (Description, error) { return s.describe(ctx, name, 1) })
}

// Pace is what tells whether a schedule is overdue.
type Pace struct {
	Name      string
	Paused    bool
	ChangedAt time.Time
	// LongestGap is zero for one that ticks only when triggered.
	LongestGap time.Duration
}

// Paces returns that of each schedule.
func (s Schedules) Paces(ctx context.Context) ([]Pace, error) {
	return each(ctx, s, func(name string) (Pace, error) {
		described, err := s.handle(ctx, name).Describe(ctx)
		if err != nil {
			return Pace{}, s.explain(name, err)
		}
		pace := Pace{Name: name, Paused: described.Schedule.State.Paused, ChangedAt: described.Info.CreatedAt}
		if described.Info.LastUpdateAt.After(pace.ChangedAt) {
			pace.ChangedAt = described.Info.LastUpdateAt
		}
		_, pace.LongestGap = timingOf(*described.Schedule.Spec, definitionOf(described).Timing.Cron).gaps()
		return pace, nil
	})
}

// each reads the project's schedules in order of name, less any that turn out to be gone.
func each[T any](ctx context.Context, s Schedules, read func(name string) (T, error)) ([]T, error) {
	// Temporal's list lags behind a create, and the store's misses schedules made elsewhere.
	ids, err := s.Store.Schedules(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := s.Engine.Schedules().List(ctx, sdk.ScheduleListOptions{})
	for err == nil && listed.HasNext() {
		var entry *sdk.ScheduleListEntry
		if entry, err = listed.Next(); err == nil {
			ids = append(ids, entry.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(ids)
	all := []T{}
	for _, id := range slices.Compact(ids) {
		name, ours := strings.CutPrefix(id, s.id(""))
		if !ours {
			continue
		}
		if one, err := read(name); err == nil {
			all = append(all, one)
		} else if !fault.Is(err, KindUnknown) {
			return nil, err
		}
	}
	return all, nil
}
