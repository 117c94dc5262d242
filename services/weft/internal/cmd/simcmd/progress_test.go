package simcmd

import (
	"testing"
	"time"

	"github.com/weftrm/weft/services/scheduler/sim"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

func TestWhatTheBarShows(t *testing.T) {
	at := sim.Progress{Time: time.Minute, Tasks: 10}
	for name, c := range map[string]struct {
		counts []int64
		until  *time.Duration
		share  float64
		text   string
	}{
		"by tasks":            {[]int64{15, 25}, nil, 0.25, "10 of 40 tasks"},
		"the time is nearer":  {[]int64{40}, new(2 * time.Minute), 0.5, "10 of 40 tasks"},
		"the tasks are":       {[]int64{40}, new(time.Hour), 0.25, "10 of 40 tasks"},
		"endless ones, twice": {[]int64{scenario.Endless, scenario.Endless}, new(2 * time.Minute), 0.5, "10 tasks"},
	} {
		sc := new(scenario.Scenario)
		for _, count := range c.counts {
			sc.Apps = append(sc.Apps, scenario.App{Tasks: []scenario.Tasks{{Count: count}}})
		}
		if g := goalOf(sc, c.until); g.share(at) != c.share || g.count(at) != c.text {
			t.Errorf("%s: got %v and %q, want %v and %q", name, g.share(at), g.count(at), c.share, c.text)
		}
	}
	if share := (goal{until: new(time.Duration)}).share(sim.Progress{}); share != 0 {
		t.Errorf("a run with no tasks and no time is %v done", share)
	}
}
