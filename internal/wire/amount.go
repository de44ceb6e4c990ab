package wire

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	str2duration "github.com/xhit/go-str2duration/v2"
)

// Amount is a number of targets, "5", or a share of them, "10%".
type Amount string

// Of returns the amount out of total. A share that falls between two numbers is rounded by round.
func (a Amount) Of(total int, round func(float64) float64) (int, error) {
	text, isShare := strings.CutSuffix(strings.TrimSpace(string(a)), "%")
	if !isShare {
		if count, err := strconv.Atoi(text); err == nil && count >= 0 {
			return count, nil
		}
	} else if percent, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && percent >= 0 && percent <= 100 {
		// Rounding first keeps 7% of 100 from coming out as 7.000000000000001.
		return int(round(math.Round(percent*float64(total)*1e4) / 1e6)), nil
	}
	return 0, fmt.Errorf("%q is neither a whole number, such as 5, nor a share from 0%% to 100%%", string(a))
}

// ParseDuration reads "90s", "1h30m" or "7d". A bare number is seconds.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.TrimSpace(text)
	if _, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled += "s"
	}
	duration, err := str2duration.ParseDuration(spelled)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a length of time. Write it like 90s, 30m, 24h or 7d", text)
	}
	return duration, nil
}
