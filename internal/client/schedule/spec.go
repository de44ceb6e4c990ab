package schedule

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"go.temporal.io/sdk/client"

	"github.com/rivet/rivet/internal/wire"
	"github.com/rivet/rivet/workflows"
)

// timingOf reads when a schedule really ticks. Temporal keeps calendars and not the cron line that
// they came from, so the first of the spellings that means the same is used for them.
func timingOf(spec client.ScheduleSpec, spellings ...string) Timing {
	timing := Timing{TimeZone: spec.TimeZoneName, Jitter: workflows.Duration(spec.Jitter)}
	var lines, also []string
	for _, calendar := range spec.Calendars {
		lines = append(lines, lineOf(calendar))
	}
	if at := slices.IndexFunc(spellings, func(line string) bool { return means(line, spec.Calendars) }); at >= 0 {
		lines = spellings[at : at+1]
	}
	for i, line := range lines {
		if i == 0 {
			timing.Cron = line
		} else {
			also = append(also, "also "+line)
		}
	}
	for i, interval := range spec.Intervals {
		if every := workflows.Duration(interval.Every); i == 0 && timing.Cron == "" {
			timing.Every = every
		} else {
			also = append(also, "also every "+brief(every))
		}
		if interval.Offset != 0 {
			also = append(also, "offset "+brief(workflows.Duration(interval.Offset)))
		}
	}
	if len(spec.Skip) > 0 {
		also = append(also, wire.Plural(len(spec.Skip), "exception"))
	}
	if !spec.StartAt.IsZero() {
		also = append(also, "from "+spec.StartAt.Format(time.RFC3339))
	}
	if !spec.EndAt.IsZero() {
		also = append(also, "until "+spec.EndAt.Format(time.RFC3339))
	}
	timing.Also = strings.Join(also, ", ")
	return timing.normal()
}

// values has a bit for each value that a field matches, as cron's parser gives them.
type values uint64

func valuesOf(ranges []client.ScheduleRange) (set values) {
	const width = 60
	for _, r := range ranges {
		for value := r.Start; value <= max(r.Start, r.End) && value < width; value += cmp.Or(r.Step, 1) {
			set |= 1 << value
		}
	}
	return set
}

func onTheMinute(calendar client.ScheduleCalendarSpec) bool {
	return valuesOf(calendar.Second) == 1 && len(calendar.Year) == 0
}

// means reports whether Temporal would turn the cron line into these calendars.
func means(line string, calendars []client.ScheduleCalendarSpec) bool {
	return slices.EqualFunc(eitherDay(line), calendars, func(line string, calendar client.ScheduleCalendarSpec) bool {
		parsed, _ := Timing{Cron: line}.parseCron() // A line that does not parse means nothing.
		fields, isCalendar := parsed.(*cron.SpecSchedule)
		same := func(bits uint64, ranges []client.ScheduleRange) bool {
			const wasStar = 1 << 63
			return values(bits&^wasStar) == valuesOf(ranges)
		}
		return isCalendar && onTheMinute(calendar) && same(fields.Minute, calendar.Minute) && same(fields.Hour, calendar.Hour) &&
			same(fields.Dom, calendar.DayOfMonth) && same(fields.Month, calendar.Month) && same(fields.Dow, calendar.DayOfWeek)
	})
}

// lineOf writes a calendar as Temporal's cron would take it: with seconds and years if it has any.
func lineOf(calendar client.ScheduleCalendarSpec) string {
	line := strings.Join([]string{
		fieldOf(calendar.Minute, 0, 59), fieldOf(calendar.Hour, 0, 23),
		fieldOf(calendar.DayOfMonth, 1, 31), fieldOf(calendar.Month, 1, 12), fieldOf(calendar.DayOfWeek, 0, 6),
	}, " ")
	if onTheMinute(calendar) {
		return line
	}
	return fieldOf(calendar.Second, 0, 59) + " " + line + " " + cmp.Or(fieldOf(calendar.Year, 0, 0), "*")
}

func fieldOf(ranges []client.ScheduleRange, first, last int) string {
	texts := make([]string, len(ranges))
	for i, r := range ranges {
		switch {
		case r.End <= r.Start:
			texts[i] = strconv.Itoa(r.Start)
			continue
		case r.Start == first && r.End == last:
			texts[i] = "*"
		default:
			texts[i] = fmt.Sprintf("%d-%d", r.Start, r.End)
		}
		if r.Step > 1 {
			texts[i] += "/" + strconv.Itoa(r.Step)
		}
	}
	return strings.Join(texts, ",")
}
