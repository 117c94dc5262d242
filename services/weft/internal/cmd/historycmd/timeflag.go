package historycmd

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config/duration"
	"github.com/weftrm/weft/services/weft/internal/cli"
)

const timeForms = "2026-03, 2026-03-01, '2026-03-01 14:30', today, yesterday, or an age such as 90m or 7d"

// timeFlag is a moment. One with no zone is in this machine's.
type timeFlag struct{ time.Time }

func (*timeFlag) Type() string { return "time" }

func (f *timeFlag) String() string { return cli.Clock(f.Time) }

func (f *timeFlag) Set(text string) (err error) {
	cli.WarnOfZone()
	f.Time, err = parseTime(strings.TrimSpace(text), time.Now())
	if err == nil && f.IsZero() { // the first instant of the year 1 would pass for a flag that was not given
		f.Time = f.Add(time.Nanosecond)
	}
	return err
}

func parseTime(text string, now time.Time) (time.Time, error) {
	switch strings.ToLower(text) {
	case "now":
		return now, nil
	case "today":
		return midnight(now, 0), nil
	case "yesterday":
		return midnight(now, -1), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	if age, err := duration.Parse(text); err == nil && !strings.Contains(text, ":") { // 14:30:00 may as well be a time of day
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, monthOnly} {
		if day, err := time.Parse(layout, text); err == nil {
			return midnight(time.Date(day.Year(), day.Month(), day.Day(), 12, 0, 0, 0, now.Location()), 0), nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, errors.New("give a time such as " + timeForms)
}

// midnight returns the start of the day that is so many after that of a time.
func midnight(at time.Time, days int) time.Time {
	year, month, day := at.Date()
	start := time.Date(year, month, day+days, 0, 0, 0, 0, at.Location())
	if start.Hour() == 23 { // where summer time skips midnight, Date gives the hour before
		return start.Add(time.Hour)
	}
	return start
}
