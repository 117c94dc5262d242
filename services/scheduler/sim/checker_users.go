package sim

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// manyUncommitted is well below the number of updates at which grants to an application pause.
const manyUncommitted = 1000

// inUsersTurn checks, before an event is applied, that it passes over nobody whom priorities or users' shares put first.
func (ec *eventChecker) inUsersTurn(event *journalpb.Event) error {
	if e := event.GetAppAdmitted(); e != nil {
		return ec.admittedInTurn(ec.app(e.GetApp()))
	}
	e := event.GetContainerGranted()
	if e == nil || e.GetSuccessor() || ec.app(e.GetApp()) == nil {
		return nil
	}
	app := ec.app(e.GetApp())
	ask := app.Asks[ids.Ask(e.GetAsk())]
	if ask == nil || ask == ec.holder || !ordinary(ask) || queues.LimitsUsers(app.Queue) {
		return nil
	}
	p := ec.state.Partition(ask.Placement.GetPartition())
	load := func(app *state.App) float64 {
		u := app.Member.Usage(p)
		return queues.Load(u.Used.Plus(u.Reserved).Share(p.Capacity), u.PastUse(p))
	}
	for other := range ec.state.Apps.All() {
		if other.Queue != app.Queue || other.Ended() || !goesFirst(other, app, load) {
			continue
		}
		if len(ec.state.Windows) > 0 && other.EndsBy() != app.EndsBy() { // only one of them may end in time
			continue
		}
		for _, waiting := range other.Asks {
			if ordinary(waiting) && waiting.Size == ask.Size && waiting.TimeLimit == ask.TimeLimit && proto.Equal(waiting.Placement, ask.Placement) {
				return fmt.Errorf("%s gets room, and %s, whose turn it is, waits for the same", app.ID, other.ID)
			}
		}
	}
	return nil
}

func (ec *eventChecker) admittedInTurn(app *state.App) error {
	load := func(app *state.App) float64 {
		var past float64
		for _, p := range ec.state.Partitions {
			past = max(past, app.Member.Usage(p).PastUse(p))
		}
		return queues.Load(float64(app.Member.Admitted), past)
	}
	for other := range ec.state.Apps.All() {
		if app != nil && other.Queue == app.Queue && !other.Admitted && !other.Waits() && other.Verdict == nil && goesFirst(other, app, load) {
			return fmt.Errorf("%s is admitted before %s, whose turn it is", app.ID, other.ID)
		}
	}
	return nil
}

// goesFirst reports whether priorities, or users' loads and turns, put one application of a leaf before another.
func goesFirst(a, b *state.App, load func(*state.App) float64) bool {
	switch {
	case a.EffectivePriority() != b.EffectivePriority():
		return a.EffectivePriority() > b.EffectivePriority()
	case a.User == b.User:
		return a.OwnPriority() > b.OwnPriority()
	}
	return queues.ByUsers(a.Queue) && cmp.Or(cmp.Compare(load(a), load(b)), cmp.Compare(a.Member.Turn, b.Member.Turn)) < 0
}

// ordinary reports whether an ask waits for nothing but room and its turn, and would take any node that another like it would.
func ordinary(ask *state.Ask) bool {
	app, p := ask.App, ask.Placement
	choosy := ask.Locality() != weftv1.Locality_NONE || len(p.GetConstraints()) > 0 || app.Blacklist.Sent != nil || app.Shunned.Until != 0 || app.IsolatedUntil != 0
	held := !app.Admitted || !app.Attempt().Acting() || len(app.Updates.Uncommitted) > manyUncommitted
	return ask.Pending() > 0 && len(ask.Reservations) == 0 && !ask.Master() && !ask.Gang() && !p.GetOpportunistic() && !choosy && !held
}
