package schedule

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	sdk "go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/client"
	"github.com/rivet/rivet/internal/data"
	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/temporal/engine"
	"github.com/rivet/rivet/internal/testing/rig"
)

func standIn(t *testing.T) Schedules {
	c, err := client.Connect(t.Context(), rig.New(t, nil).Site, rig.NewTemporal().Dial, engine.Options{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return Schedules{c}
}

// edit changes the schedule "a" as the Web UI would: its memo stays, and its input is written anew.
func edit(t *testing.T, all Schedules, change func(schedule *sdk.Schedule, input data.Map)) {
	require.NoError(t, all.handle(t.Context(), "a").Update(t.Context(), sdk.ScheduleUpdateOptions{
		DoUpdate: func(current sdk.ScheduleUpdateInput) (*sdk.ScheduleUpdate, error) {
			var input data.Map
			require.NoError(t, data.Decode(workOf(&current.Description).input, &input))
			schedule := current.Description.Schedule
			change(&schedule, input)
			schedule.Action.(*sdk.ScheduleWorkflowAction).Args = []any{input}
			return &sdk.ScheduleUpdate{Schedule: &schedule}, nil
		},
	}))
}

func TestAnEditedScheduleIsShownAsItIsAndSetBack(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*sdk.Schedule, data.Map)
		shown  string
	}{
		"targets":  {func(_ *sdk.Schedule, in data.Map) { in["targets"] = []string{"db", "dns"} }, "facts refresh on db, dns; every 1h"},
		"install":  {func(_ *sdk.Schedule, in data.Map) { in["install"] = true }, "facts refresh on web, installing agents; every 1h"},
		"request":  {func(_ *sdk.Schedule, in data.Map) { in["request"] = "gone" }, "facts refresh on web; every 1h"},
		"interval": {func(s *sdk.Schedule, _ data.Map) { s.Spec.Intervals[0].Every = time.Minute }, "facts refresh on web; every 1m"},
		"offset":   {func(s *sdk.Schedule, _ data.Map) { s.Spec.Intervals[0].Offset = time.Minute }, "facts refresh on web; every 1h, offset 1m"},
		"overlap": {func(s *sdk.Schedule, _ data.Map) { s.Policy.Overlap = enumspb.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL },
			"facts refresh on web; every 1h"},
		"workflow": {func(s *sdk.Schedule, _ data.Map) { s.Action.(*sdk.ScheduleWorkflowAction).Workflow = "ApplyPrep" }, "ApplyPrep on web; every 1h"},
	} {
		t.Run(name, func(t *testing.T) {
			all, hourly := standIn(t), Timing{Every: hour}
			create := func(replace bool) (Outcome, error) {
				return all.Create(t.Context(), "a", hourly, refresh("web"), replace)
			}
			_, err := create(false)
			require.NoError(t, err)
			edit(t, all, test.change)

			described, err := all.Describe(t.Context(), "a")
			require.NoError(t, err)
			assert.Equal(t, test.shown, described.Action+"; "+described.String())
			_, err = create(false)
			assert.True(t, fault.Is(err, KindExists), err)
			for _, want := range []Outcome{Replaced, Unchanged} {
				outcome, err := create(true)
				require.NoError(t, err)
				assert.Equal(t, want, outcome)
			}
		})
	}
}

func TestOnlyWhatAScheduleDoesCounts(t *testing.T) {
	all, order := standIn(t), refresh("web")
	order.Input, order.Request.Overrides = json.RawMessage(`{"targets":["web"],"retries":1}`), data.Map{"ssh": data.Map{"password": "old"}}
	_, err := all.Create(t.Context(), "a", Timing{Every: hour}, order, false)
	require.NoError(t, err)
	edit(t, all, func(*sdk.Schedule, data.Map) {})
	outcome, err := all.Create(t.Context(), "a", Timing{Every: hour}, order, false)
	require.NoError(t, err)
	assert.Equal(t, Unchanged, outcome)

	order.Request.Overrides = data.Map{"ssh": data.Map{"password": "new"}}
	_, err = all.Create(t.Context(), "a", Timing{Every: hour}, order, false)
	assert.True(t, fault.Is(err, KindExists), err)
}

func TestACronLineIsKeptOnlyWhileItIsTrue(t *testing.T) {
	span := func(start, end, step int) []sdk.ScheduleRange {
		return []sdk.ScheduleRange{{Start: start, End: end, Step: step}}
	}
	weekdays := sdk.ScheduleCalendarSpec{
		Second: span(0, 0, 0), Minute: span(0, 59, 15), Hour: span(6, 0, 0), DayOfMonth: span(1, 31, 0), Month: span(1, 12, 0), DayOfWeek: span(1, 5, 0),
	}
	read := func(noted string, calendars ...sdk.ScheduleCalendarSpec) string {
		return timingOf(sdk.ScheduleSpec{Calendars: calendars}, noted).String()
	}
	assert.Equal(t, "0,15,30,45 6 * * MON-fri (UTC)", read("0,15,30,45 6 * * MON-fri", weekdays))
	assert.Equal(t, "*/15 6 * * 1-5 (UTC)", read("*/15 7 * * MON-fri", weekdays))
	late := weekdays
	late.Second = span(30, 0, 0)
	assert.Equal(t, "*/15 6 * * 1-5 (UTC), also 30 */15 6 * * 1-5 *", read("*/15 6 * * MON-fri", weekdays, late))
	assert.Equal(t, "only when triggered", read("@daily"))
}
