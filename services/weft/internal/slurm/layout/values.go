package layout

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/shared/resource"
)

// Null is what Slurm prints for a text that is not set.
const Null = "(null)"

// List splits an option's value at its commas, and drops empty items.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// Time returns such as 2026-03-01T14:30:00, in the local zone, or none for the zero time.
func Time(t time.Time, none string) string {
	if t.IsZero() {
		return none
	}
	return t.Local().Format("2006-01-02T15:04:05") //nolint:gosmopolitan // as Slurm does
}

// Heading returns the line with which a long report starts.
func Heading(now time.Time) string { return now.Format("Mon Jan 02 15:04:05 2006") }

// Clock returns a duration as [D-]HH:MM:SS.
func Clock(d time.Duration) string {
	s := int64(d / time.Second)
	text := make([]byte, 0, len("DDD-HH:MM:SS"))
	if days := s / 86400; days > 0 {
		text = append(strconv.AppendInt(text, days, 10), '-')
	}
	for _, n := range [...]int64{s / 3600 % 24, s / 60 % 60, s % 60} {
		text = append(text, byte('0'+n/10), byte('0'+n%10), ':')
	}
	return string(text[:len(text)-1])
}

// ShortClock returns a duration as M:SS, H:MM:SS or D-HH:MM:SS.
func ShortClock(d time.Duration) string {
	text := Clock(d)
	if d < time.Hour {
		text = text[len("00:"):]
	}
	return strings.TrimPrefix(text, "0")
}

// Limit returns a time limit in one of those forms, or none if it is 0.
func Limit(d time.Duration, form func(time.Duration) string, none string) string {
	if d == 0 {
		return none
	}
	return form(d)
}

// Memory returns such as 100M or 2G.
func Memory(m resource.Memory) string {
	for _, unit := range "MG" {
		if m == 0 || m%1024 != 0 {
			return fmt.Sprintf("%d%c", int64(m), unit)
		}
		m /= 1024
	}
	return fmt.Sprintf("%dT", int64(m))
}
