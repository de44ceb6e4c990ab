package schedule

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // A minimal container has no zone files.

	"github.com/robfig/cron/v3"
	str2duration "github.com/xhit/go-str2duration/v2"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/workflows"
)

// Timing says when a schedule ticks.
type Timing struct {
	Every    workflows.Duration `json:"every,omitempty"`
	Cron     string             `json:"cron,omitempty"`
	TimeZone string             `json:"time_zone,omitempty"`
	Jitter   workflows.Duration `json:"jitter,omitempty"`
	// Also describes what an edit in Temporal has added, and Rivet's flags cannot say.
	Also string `json:"also,omitempty"`
}

// Check refuses a timing that Temporal would refuse or misread.
func (t Timing) Check() error {
	if (t.Every == 0) == (t.Cron == "") {
		return fault.New(fault.Usage, "Give either --every, as in --every 30m, or --cron, as in --cron '0 3 * * *'.")
	}
	if time.Duration(t.Every)%time.Second != 0 {
		return fault.New(fault.Usage, "--every must be a whole number of seconds, 1 or more.")
	}
	if _, err := time.LoadLocation(t.TimeZone); err != nil || t.TimeZone == "Local" {
		return fault.New(fault.Usage, "%q is not a time zone. Use a name such as Europe/Paris or UTC.", t.TimeZone)
	}
	if t.Cron == "" {
		return nil
	}
	if strings.Contains(t.Cron, "TZ=") {
		return fault.New(fault.Usage, "Take the time zone out of --cron %q, and give it with --time-zone.", t.Cron)
	}
	if strings.Contains(t.Cron, "@every") {
		return fault.New(fault.Usage, "Give an interval with --every, as in --every 30m, and not with --cron %q.", t.Cron)
	}
	parsed, err := t.parseCron()
	if err != nil {
		return fault.New(fault.Usage, "--cron %q is not valid: %v. Give minute, hour, day, month and weekday, as in '0 3 * * *'.", t.Cron, err)
	}
	if parsed.Next(time.Now()).IsZero() {
		return fault.New(fault.Usage, "--cron %q names no day that exists.", t.Cron)
	}
	return nil
}

func (t Timing) parseCron() (cron.Schedule, error) {
	return cron.ParseStandard(sundayAsZero(t.normal().Cron))
}

// normal gives one form to the ways of writing the same timing.
func (t Timing) normal() Timing {
	t.Cron = strings.ReplaceAll(strings.Join(strings.Fields(t.Cron), " "), "?", anyDay)
	if t.TimeZone == "UTC" {
		t.TimeZone = ""
	}
	return t
}

func (t Timing) String() string {
	text := t.Cron + " (" + cmp.Or(t.TimeZone, "UTC") + ")"
	if t.Cron == "" && t.Every == 0 {
		text = "only when triggered"
	} else if t.Cron == "" {
		text = "every " + brief(t.Every)
	}
	if t.Jitter > 0 {
		text += ", jitter " + brief(t.Jitter)
	}
	return text + clause(", ", t.Also)
}

// brief writes 1h, not 1h0m0s.
func brief(length workflows.Duration) string { return str2duration.String(time.Duration(length)) }

func (t Timing) spec() client.ScheduleSpec {
	spec := client.ScheduleSpec{TimeZoneName: t.TimeZone, Jitter: time.Duration(t.Jitter)}
	if t.Cron == "" {
		spec.Intervals = []client.ScheduleIntervalSpec{{Every: time.Duration(t.Every)}}
	} else {
		spec.CronExpressions = eitherDay(t.Cron)
	}
	return spec
}

// gaps returns the shortest and the longest time between ticks. They are taken from a fixed date,
// so that the same timing always gives the same schedule.
func (t Timing) gaps() (shortest, longest time.Duration) {
	parsed, err := t.parseCron()
	if err != nil {
		return time.Duration(t.Every), time.Duration(t.Every)
	}
	const ticksInTwoWeeksOfMinutes = 14 * 24 * 60
	tick := parsed.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC))
	for count := 0; count < ticksInTwoWeeksOfMinutes && tick.Year() < 2010; count++ {
		next := parsed.Next(tick)
		shortest, longest = min(cmp.Or(shortest, next.Sub(tick)), next.Sub(tick)), max(longest, next.Sub(tick))
		tick = next
	}
	return shortest, longest
}

func (t Timing) catchupWindow() time.Duration {
	const temporalsMinimum = 10 * time.Second
	_, longest := t.gaps()
	if t.Cron != "" && t.TimeZone != "" {
		longest += time.Hour // The clocks may go back.
	}
	return max(longest+time.Duration(t.Jitter), temporalsMinimum)
}

// Limits returns how long a tick may spend on one target, and on all of them, so that hung hosts
// do not hold up the next tick. With a very short interval, the floor leaves a healthy host time to answer.
func (t Timing) Limits(floor time.Duration) (perTarget, whole workflows.Duration) {
	const mostPerTarget = 10 * time.Minute
	shortest, _ := t.gaps()
	return workflows.Duration(max(min(shortest/2, mostPerTarget), floor)), workflows.Duration(max(shortest/10*9, floor/3*4))
}

// LongStepLimit bounds an install or a plan. Cutting one short costs more than a skipped tick.
func (t Timing) LongStepLimit() workflows.Duration {
	_, whole := t.Limits(0)
	return max(whole, workflows.Duration(30*time.Minute))
}
