package schedule

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	cronFields = 5
	dayOfMonth = 2
	dayOfWeek  = 4
	anyDay     = "*"
)

var rangeToSunday = regexp.MustCompile(`^(\w+)-7(/(\d+))?$`)

// eitherDay keeps cron's meaning for a line that restricts both the day of the month and the
// weekday: either will do. Temporal alone would want both.
func eitherDay(line string) []string {
	fields := strings.Fields(line)
	if len(fields) != cronFields || strings.HasPrefix(fields[dayOfMonth], anyDay) || strings.HasPrefix(fields[dayOfWeek], anyDay) {
		return []string{line}
	}
	byDate, byWeekday := slices.Clone(fields), slices.Clone(fields)
	byDate[dayOfWeek], byWeekday[dayOfMonth] = anyDay, anyDay
	return []string{strings.Join(byDate, " "), strings.Join(byWeekday, " ")}
}

// sundayAsZero suits a line to the parser that checks it, which lacks cron's other name for Sunday.
func sundayAsZero(line string) string {
	fields := strings.Fields(line)
	if len(fields) != cronFields {
		return line
	}
	days := strings.Split(fields[dayOfWeek], ",")
	for i, day := range days {
		if day == "7" || day == "7-7" {
			days[i] = "0"
		} else if match := rangeToSunday.FindStringSubmatch(day); match != nil {
			from, _ := strconv.Atoi(match[1]) // A name, as in mon-7, only makes the gaps a little off.
			step, _ := strconv.Atoi(match[3])
			if days[i] = match[1] + "-6" + match[2]; (7-from)%max(step, 1) == 0 {
				days[i] += ",0"
			}
		}
	}
	fields[dayOfWeek] = strings.Join(days, ",")
	return strings.Join(fields, " ")
}
