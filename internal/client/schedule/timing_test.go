package schedule

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/settings"
	"github.com/rivet/rivet/workflows"
)

const hour, minute, second = workflows.Duration(time.Hour), workflows.Duration(time.Minute), workflows.Duration(time.Second)

func TestBadTimingsAreExplained(t *testing.T) {
	for timing, want := range map[Timing]string{
		{}:                                      "either --every",
		{Every: hour, Cron: "@daily"}:           "either --every",
		{Every: second / 2}:                     "whole number of seconds",
		{Every: second * 3 / 2}:                 "whole number of seconds",
		{Cron: "@daily", TimeZone: "Mars/Base"}: "not a time zone",
		{Cron: "@daily", TimeZone: "Local"}:     "not a time zone",
		{Cron: " "}:                             "not valid",
		{Cron: "* * * *"}:                       "not valid",
		{Cron: "0 0 3 * * *"}:                   "not valid",
		{Cron: "61 * * * *"}:                    "not valid",
		{Cron: "0 0 * * 8"}:                     "not valid",
		{Cron: "0 0 30 2 *"}:                    "no day that exists",
		{Cron: "TZ=UTC"}:                        "--time-zone",
		{Cron: "CRON_TZ=Asia/Tokyo 0 3 * * *"}:  "--time-zone",
		{Cron: "@every 5m"}:                     "with --every",
	} {
		err := timing.Check()
		assert.True(t, fault.Is(err, fault.Usage), timing)
		assert.ErrorContains(t, err, want, timing)
	}
}

func TestLimitsFitBetweenTicks(t *testing.T) {
	for timing, want := range map[Timing][2]workflows.Duration{
		{Every: second}:           {15 * second, 20 * second},
		{Every: 10 * minute}:      {5 * minute, 9 * minute},
		{Every: 10 * hour}:        {10 * minute, 9 * hour},
		{Cron: "0,10 3 * * *"}:    {5 * minute, 9 * minute},
		{Cron: "0 0 * * 6-7"}:     {10 * minute, 24 * hour / 10 * 9},
		{Cron: "0 0 * * 3-7/3"}:   {10 * minute, 72 * hour / 10 * 9},
		{Cron: "0 0 * * 1-7/2"}:   {10 * minute, 24 * hour / 10 * 9},
		{Cron: "*/10 * 29 feb *"}: {5 * minute, 9 * minute},
	} {
		perTarget, whole := timing.Limits(settings.Defaults().ScheduleFloor)
		assert.Equal(t, want, [2]workflows.Duration{perTarget, whole}, timing)
	}
}

func TestTheFloorCanBeLowered(t *testing.T) {
	perTarget, whole := Timing{Every: second}.Limits(3 * time.Second)
	assert.Equal(t, [2]workflows.Duration{3 * second, 4 * second}, [2]workflows.Duration{perTarget, whole})
}

func TestCatchingUpReachesTheLastTick(t *testing.T) {
	assert.Equal(t, 65*time.Minute, Timing{Every: hour, Jitter: 5 * minute}.catchupWindow())
	assert.Equal(t, 72*time.Hour, Timing{Cron: "0 6 * * 1-5"}.catchupWindow())
	assert.Equal(t, 25*time.Hour, Timing{Cron: "@daily", TimeZone: "Europe/Paris"}.catchupWindow())
}

func TestTimingsReadWell(t *testing.T) {
	assert.Equal(t, "every 1h30m, jitter 5m", Timing{Every: 90 * minute, Jitter: 5 * minute}.String())
	assert.Equal(t, "0 3 * * * (UTC)", Timing{Cron: "0 3 * * *"}.String())
}
