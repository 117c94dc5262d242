package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/sim/report"
	"github.com/weftrm/weft/shared/resource"
)

const (
	maxPeriods = 512
	maxCurves  = 12
	// firstStep doubles to whole seconds.
	firstStep = time.Second / 8
)

// curve sums an amount that changes over time, by period. The length of a simulation is not known
// until it ends, so periods are joined in pairs whenever there would be too many.
type curve struct {
	step, since time.Duration
	level       amounts
	sums        []amounts // levels, times the seconds for which they held
}

type amounts struct{ vcores, memory float64 }

func (a amounts) plus(b amounts, times float64) amounts {
	return amounts{a.vcores + float64(b.vcores*times), a.memory + float64(b.memory*times)} // the conversions forbid fusing
}

func (c *curve) set(now time.Duration, level state.Vector) {
	c.advance(now)
	c.level = amounts{resource.Cores(level[state.VCores]).Float(), float64(level[state.Memory])}
}

// advance leaves all curves that reach the same time with the same periods.
func (c *curve) advance(now time.Duration) {
	for c.step = max(c.step, firstStep); now > c.step*maxPeriods; c.step *= 2 {
		joined := make([]amounts, (len(c.sums)+1)/2)
		for i, sum := range c.sums {
			joined[i/2] = joined[i/2].plus(sum, 1)
		}
		c.sums = joined
	}
	for c.since < now {
		i := int(c.since / c.step)
		if i == len(c.sums) {
			c.sums = append(c.sums, amounts{})
		}
		until := min(now, time.Duration(i+1)*c.step)
		c.sums[i], c.since = c.sums[i].plus(c.level, (until-c.since).Seconds()), until
	}
}

func (c *curve) means() []report.Use {
	means := make([]report.Use, len(c.sums))
	for i, sum := range c.sums {
		length := min(c.step, c.since-time.Duration(i)*c.step).Seconds()
		means[i] = report.Use{VCores: float32(sum.vcores / length), Memory: float32(sum.memory / length)}
	}
	return means
}

// largest returns the queues that held the most vcores until now, and then the sum of the rest.
func largest(curves map[string]*curve, now time.Duration) []report.QueueUse {
	totals := map[string]float64{}
	for name, c := range curves {
		c.advance(now)
		for _, sum := range c.sums {
			totals[name] += sum.vcores
		}
	}
	names := slices.SortedFunc(maps.Keys(curves), func(a, b string) int { return cmp.Or(cmp.Compare(totals[b], totals[a]), cmp.Compare(a, b)) })
	queues := []report.QueueUse{}
	var rest curve
	rest.advance(now)
	for rank, name := range names {
		if rank < maxCurves {
			queues = append(queues, report.QueueUse{Name: name, Periods: curves[name].means()})
			continue
		}
		for i, sum := range curves[name].sums {
			rest.sums[i] = rest.sums[i].plus(sum, 1)
		}
	}
	if len(names) > maxCurves {
		queues = append(queues, report.QueueUse{Periods: rest.means()})
	}
	return queues
}
