package historycmd

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/history"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	zone, err := time.LoadLocation("America/Santiago") // which skips midnight on this day
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2025, 9, 7, 15, 0, 0, 0, zone)
	for text, want := range map[string]string{
		"today": "2025-09-07T01:00:00-03:00", "Yesterday": "2025-09-06T00:00:00-04:00", "90m": "2025-09-07T13:30:00-03:00", "7d": "2025-08-31T15:00:00-04:00",
		"2025-09-07": "2025-09-07T01:00:00-03:00", "2025-03-01 14:30": "2025-03-01T14:30:00-03:00", "2025-03-01T14:30:05Z": "2025-03-01T14:30:05Z",
		"2025-03": "2025-03-01T00:00:00-03:00", "2025-13": "", "": "", "7": "", "-1h": "", "03/01/2025": "", "2025-02-30": "",
	} {
		if got, err := parseTime(text, now); (err != nil) != (want == "") || err == nil && got.Format(time.RFC3339) != want {
			t.Errorf("%q reads as %v (%v), want %q", text, got, err, want)
		}
	}
}

func TestAMonthIsTheSameInEveryZone(t *testing.T) {
	for text, want := range map[string]string{
		"2026-03-01T00:00:00+09:00": "2026-03 true", "2026-03-01T00:00:00-08:00": "2026-03 true", "2026-03-01T09:00:00+09:00": "2026-03 true",
		"2026-03-01T08:00:00+09:00": "2026-02 false", "2026-03-31T20:00:00-08:00": "2026-04 false",
	} {
		at, err := time.Parse(time.RFC3339, text)
		if start, exact := monthAt(at); err != nil || fmt.Sprint(start.Format(monthOnly), " ", exact) != want {
			t.Errorf("%s is in %v, exactly: %t (%v), want %s", text, start, exact, err, want)
		}
	}
}

func TestTheEarliestTimeCountsAsGiven(t *testing.T) {
	var flag timeFlag
	if err := flag.Set("0001-01-01T00:00:00Z"); err != nil || flag.IsZero() || flag.Year() != 1 {
		t.Errorf("it reads as %v (%v)", flag.Time, err)
	}
}

func TestDaysAreAskedForTogetherUnlessTheAnswerIsTooLarge(t *testing.T) {
	var query history.UsageQuery
	for day := range 91 {
		query.Edges = append(query.Edges, time.Unix(0, 0).AddDate(0, 0, day))
	}
	for most, want := range map[int]int{90: 1, 30: 7} {
		requests := 0
		sums, err := sumPeriods(t.Context(), func(_ context.Context, q history.UsageQuery) (sums []history.Usage, _ error) {
			requests++
			if len(q.Edges)-1 > most {
				return nil, apierr.New(apierr.Limit, "edges", "too many")
			}
			for _, edge := range q.Edges[1:] {
				sums = append(sums, history.Usage{To: edge})
			}
			return sums, nil
		}, query)
		if err != nil || requests != want || !slices.EqualFunc(sums, query.Edges[1:], func(s history.Usage, edge time.Time) bool { return s.To.Equal(edge) }) {
			t.Errorf("with %d days to an answer, %d requests gave %d days (%v)", most, requests, len(sums), err)
		}
	}
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for _, name := range []string{"=A1", "+1", "-a", "@b", "\tx", " =1", "007", "1e5", "TRUE", "mar1", "Sept-2", "'a"} {
		if got := asText(name); got != "'"+name {
			t.Errorf("%q is written as %q", name, got)
		}
	}
	for _, name := range []string{"ann", "mary", "may", "root.a", "zoë", "a=1", ""} {
		if got := asText(name); got != name {
			t.Errorf("%q is written as %q", name, got)
		}
	}
}
