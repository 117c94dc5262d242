package ledger

import (
	"iter"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
)

// month is one of UTC, counted from January of the year 0.
type month int32

func monthOf(at time.Time) month {
	year, m, _ := at.UTC().Date()
	return month(12*year + int(m) - 1)
}

func (m month) start() time.Time { return time.Date(0, time.Month(m+1), 1, 0, 0, 0, 0, time.UTC) }

// split divides the engine time between two batches among the months.
//
// Where more wall time than engine time has passed, the difference is put last. That is where an outage is, since a new
// scheduler writes at once, and a clock that jumps ahead then fills no month that it has skipped. If the clock went back,
// the month that it went back to has all.
func split(from, to state.Clock) iter.Seq2[month, time.Duration] {
	return func(yield func(month, time.Duration) bool) {
		left, at, last := to.Engine-from.Engine, from.Wall, monthOf(to.Wall)
		for m := min(monthOf(at), last); left > 0; m++ {
			lasted := left
			if m < last {
				lasted = min(left, (m + 1).start().Sub(at))
			}
			if !yield(m, lasted) {
				return
			}
			left, at = left-lasted, at.Add(lasted)
		}
	}
}
