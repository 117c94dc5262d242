// Package duration owns how a length of time is written, in every flag and file.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"
)

var (
	clockForm = regexp.MustCompile(`^(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
	daysForm  = regexp.MustCompile(`^([\d.]+)d((?:[\d.].*\pL)?)$`)

	// twoNumbers would be one without their space: "2 12:00:00" is not 212 hours.
	twoNumbers = regexp.MustCompile(`[\d.]\s+[\d.]`)
)

// Parse reads what [time.ParseDuration] does, that with days in front (2d, 1d12h), and HH:MM:SS. Case does not matter,
// nor do spaces beside a unit. It refuses a negative duration, and 1:30, which is an hour and a half to some and 90 seconds to others.
func Parse(text string) (time.Duration, error) {
	days, rest := "0", clockForm.ReplaceAllString(strings.ToLower(strings.Join(strings.Fields(text), "")), "${1}h${2}m${3}s")
	if parts := daysForm.FindStringSubmatch(rest); parts != nil {
		days, rest = parts[1], "0s"+parts[2]
	}
	hourPerDay, daysErr := time.ParseDuration(days + "h")
	d, err := time.ParseDuration(rest)
	if twoNumbers.MatchString(text) || daysErr != nil || err != nil || d < 0 || hourPerDay > (math.MaxInt64-d)/24 {
		return 0, fmt.Errorf("%.80q is not a duration, such as 500ms, 30s, 2h, 1d12h or HH:MM:SS", text)
	}
	return 24*hourPerDay + d, nil
}
