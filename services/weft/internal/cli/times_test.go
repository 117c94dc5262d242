package cli

import (
	"strings"
	"testing"
	"time"
)

func TestParseFuture(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris")
	if err != nil {
		t.Fatal(err)
	}
	now := time.Date(2030, 3, 30, 14, 30, 20, 0, paris) // the clocks go forward that night
	for text, want := range map[string]string{
		"now":                       "2030-03-30T14:30:20+01:00",
		"now+2h":                    "2030-03-30T16:30:20+01:00",
		"+01:00:00":                 "2030-03-30T15:30:20+01:00",
		"1d":                        "2030-03-31T15:30:20+02:00",
		"18:00":                     "2030-03-30T18:00:00+01:00",
		"18:00:05":                  "2030-03-30T18:00:05+01:00",
		"14:30":                     "2030-03-30T14:30:00+01:00",
		"9:00":                      "2030-03-31T09:00:00+02:00",
		"Tomorrow":                  "2030-03-31T00:00:00+01:00",
		"tomorrow 18:00":            "2030-03-31T18:00:00+02:00",
		"2030-04-01":                "2030-04-01T00:00:00+02:00",
		"2030-04-01 06:15":          "2030-04-01T06:15:00+02:00",
		"2030-04-01T06:15Z":         "2030-04-01T08:15:00+02:00",
		"2030-10-27T02:30:00+01:00": "2030-10-27T02:30:00+01:00",
	} {
		if got, err := ParseFuture(text, now); err != nil || got.In(paris).Format(time.RFC3339) != want {
			t.Errorf("%q is %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"":                 "give a time such as",
		"soon":             "give a time such as",
		"25:00":            "give a time such as",
		"03/04/2030":       "give a time such as",
		"2030-02-30":       "give a time such as",
		"now-2h":           "give a time such as",
		"today 14:00":      "2030-03-30 14:00:00 CET has passed, as it is 2030-03-30 14:30:20 CET",
		"2040-01-01":       "more than a year ahead",
		"02:30":            "there is no 2030-03-31 02:30:00 here",
		"2030-10-27 02:30": "give 2030-10-27T02:30:00+02:00 or 2030-10-27T02:30:00+01:00",
	} {
		if got, err := ParseFuture(text, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want the error %q", text, got, err, want)
		}
	}
}
