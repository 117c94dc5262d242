package request

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// longestLimit is far from where a duration overflows.
	longestLimit = 100 * 365 * day
)

// parseTimeLimit reads M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. As in Slurm, it rounds up to whole minutes. No limit is 0.
func parseTimeLimit(text string) (limit time.Duration, ok bool) {
	if slices.Contains([]string{"-1", "INFINITE", "UNLIMITED"}, strings.ToUpper(text)) {
		return 0, true
	}
	units := []time.Duration{time.Hour, time.Minute, time.Second}
	days, clock, hasDays := strings.Cut(text, "-")
	parts := strings.Split(text, ":")
	if hasDays {
		parts, units = append([]string{days}, strings.Split(clock, ":")...), append([]time.Duration{day}, units...)
	} else if len(parts) < len(units) {
		units = units[1:]
	}
	if len(parts) > len(units) {
		return 0, false
	}
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 32)
		if err != nil || time.Duration(n) > (longestLimit-limit)/units[i] {
			return 0, false
		}
		limit += time.Duration(n) * units[i]
	}
	return (limit + time.Minute - 1).Truncate(time.Minute), true
}

// parseBegin reads a time in the zone of now. A time of day alone is the next such.
func parseBegin(text string, now time.Time) (time.Time, bool) {
	text = strings.ToUpper(text)
	if offset, relative := strings.CutPrefix(text, "NOW"); relative {
		wait, ok := parseOffset(offset)
		return now.Add(wait), ok
	}
	text = strings.NewReplacer(
		"TODAY", now.Format(time.DateOnly), "TOMORROW", now.AddDate(0, 0, 1).Format(time.DateOnly),
		"MIDNIGHT", "00:00", "NOON", "12:00", "FIKA", "15:00", "TEATIME", "16:00", " AM", "AM", " PM", "PM",
	).Replace(text)
	clocks := []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM"}
	for _, clock := range clocks {
		if face, err := time.Parse(clock, text); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), face.Hour(), face.Minute(), face.Second(), 0, now.Location())
			if at.Before(now.Truncate(time.Minute)) {
				at = at.AddDate(0, 0, 1)
			}
			return at, true
		}
	}
	for _, date := range []string{time.DateOnly, "01/02/06", "01.02.06", "010206", "01/02", "01.02", "0102"} {
		layouts := []string{date}
		for _, clock := range clocks {
			layouts = append(layouts, date+"T"+clock, date+"-"+clock, date+" "+clock)
		}
		for _, layout := range layouts {
			if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
				return withYear(at, now), true
			}
		}
	}
	return time.Time{}, false
}

// withYear gives a date that has no year the next one in which it has not passed.
func withYear(at, now time.Time) time.Time {
	if at.Year() != 0 {
		return at
	}
	if at = at.AddDate(now.Year(), 0, 0); at.AddDate(0, 0, 1).Before(now) {
		return at.AddDate(1, 0, 0)
	}
	return at
}

// parseOffset reads what follows "now", such as +90 or +2HOURS.
func parseOffset(text string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	digits := strings.TrimRight(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	n, err := strconv.ParseInt(digits, 10, 32)
	unit, known := map[string]time.Duration{
		"": time.Second, "SECOND": time.Second, "MINUTE": time.Minute, "HOUR": time.Hour, "DAY": day, "WEEK": 7 * day,
	}[strings.TrimSuffix(text[len(digits):], "S")]
	if err != nil || !known || text[0] != '+' && text[0] != '-' || time.Duration(max(n, -n)) > longestLimit/unit {
		return 0, false
	}
	return time.Duration(n) * unit, true
}
