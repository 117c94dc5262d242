package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines and images that have no zones of their own

	"github.com/weftrm/weft/services/internal/config/duration"
	"github.com/weftrm/weft/services/internal/model/check"
)

// WarnOfZone speaks up if TZ cannot be read, since Go then takes UTC in silence.
var WarnOfZone = sync.OnceFunc(func() {
	if zone := strings.TrimPrefix(os.Getenv("TZ"), ":"); time.Local.String() == "UTC" && !slices.Contains([]string{"", "UTC", "UTC0"}, zone) {
		Note("TZ is %.80q, which is not a zone such as Europe/Paris, so times and days are in UTC", zone)
	}
})

// FutureForms words what [ParseFuture] takes.
const FutureForms = "18:00, 'tomorrow 06:00', '2030-03-01 14:30', RFC 3339, now+2h or 2h"

// lateBy is how far in the past a time may be, and count as now. It lets people give the minute that it is.
const lateBy = time.Minute

// FutureFlag is a time that has not passed.
type FutureFlag time.Time

// Type names the value in help.
func (*FutureFlag) Type() string { return "time" }

func (f *FutureFlag) String() string { return Clock(time.Time(*f)) }

// Set reads the text of the flag.
func (f *FutureFlag) Set(text string) error {
	WarnOfZone()
	at, err := ParseFuture(text, time.Now())
	*f = FutureFlag(at)
	return err
}

// ParseFuture reads a time that has not passed. One with no zone is in that of now, and a time of day alone is the next such.
func ParseFuture(text string, now time.Time) (time.Time, error) {
	at, err := parseMoment(strings.TrimSpace(text), now)
	switch {
	case err != nil:
		return time.Time{}, err
	case now.Sub(at) >= lateBy:
		return time.Time{}, fmt.Errorf("%s has passed, as it is %s; give a later time, or now", ZonedClock(at.In(now.Location())), ZonedClock(now))
	case at.Sub(now) > check.MaxAhead:
		return time.Time{}, fmt.Errorf("%s is more than a year ahead", ZonedClock(at))
	}
	return at, nil
}

// ZonedClock returns a time with the name of its zone.
func ZonedClock(at time.Time) string { return at.Format(time.DateTime + " MST") }

func parseMoment(text string, now time.Time) (time.Time, error) {
	lower := strings.ToLower(text)
	if lower == "now" {
		return now, nil
	}
	if rest, relative := strings.CutPrefix(strings.TrimPrefix(lower, "now"), "+"); relative {
		wait, err := duration.Parse(rest)
		return now.Add(wait), err
	}
	if wait, err := duration.Parse(lower); err == nil && !strings.Contains(text, ":") { // 14:30:00 is a time of day
		return now.Add(wait), nil
	}
	dayAfter := func(days int) string {
		return time.Date(now.Year(), now.Month(), now.Day()+days, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	text = strings.NewReplacer("TODAY", dayAfter(0), "TOMORROW", dayAfter(1), " ", "T").Replace(strings.ToUpper(text))
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if face, err := time.Parse(layout, text); err == nil {
			return onTheClock(face, now.Location())
		}
		if face, err := time.Parse(layout, dayAfter(0)+"T"+text); err == nil {
			if _, offset := now.Zone(); now.Add(time.Duration(offset)*time.Second).Sub(face) >= lateBy {
				face = face.AddDate(0, 0, 1)
			}
			return onTheClock(face, now.Location())
		}
	}
	return time.Time{}, errors.New("give a time such as " + FutureForms)
}

// onTheClock returns when the clocks of a zone show what face does in UTC. Where summer time starts or ends, they may do so
// never or twice, and [time.Date] would pick a time in silence.
func onTheClock(face time.Time, zone *time.Location) (time.Time, error) {
	var found []time.Time
	for _, near := range []time.Time{face.AddDate(0, 0, -1), face.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		at := face.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset && !slices.ContainsFunc(found, at.Equal) {
			found = append(found, at)
		}
	}
	switch len(found) {
	case 0:
		return time.Time{}, fmt.Errorf("there is no %s here, since the clocks go forward then; give another time", face.Format(time.DateTime))
	case 1:
		return found[0], nil
	}
	return time.Time{}, fmt.Errorf("%s comes twice here, since the clocks go back then; give %s or %s",
		face.Format(time.DateTime), found[0].Format(time.RFC3339), found[1].Format(time.RFC3339))
}
