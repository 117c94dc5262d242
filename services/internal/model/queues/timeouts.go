package queues

import (
	"cmp"
	"time"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
)

// TimeLimit returns the limit of a container in a queue that asks for this one. With both, 0 is none.
func TimeLimit(q *state.Queue, asked time.Duration) (time.Duration, error) {
	var usual, most time.Duration
	for ; q != nil; q = q.Parent {
		own := state.Millis(q.Spec.GetMaxTimeoutMs())
		if own > 0 && asked > own {
			return 0, apierr.New(apierr.Limit, "timeout_ms", "a timeout of %s is above the max_timeout of %s, which is %s; ask for less, or choose another queue", asked, q.Path, own)
		}
		usual, most = cmp.Or(usual, state.Millis(q.Spec.GetDefaultTimeoutMs())), state.Sooner(most, own)
	}
	return state.Sooner(cmp.Or(asked, usual), most), nil
}
