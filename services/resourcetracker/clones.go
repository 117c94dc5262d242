package resourcetracker

import (
	"context"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// refuseClone tells a manager that has restarted from one on a copy of a live node's folder, as on a cloned
// disk. Their requests are alike, but a manager sends no heartbeats while it registers. So this waits until
// the node has missed one, and refuses the request if another comes first.
func (t *Tracker) refuseClone(ctx context.Context, name ids.Node, r *weftv1.RegisterNodeRequest) error {
	var live bool
	var host string
	if err := t.journal.Read(func(s *state.State) error {
		if node := s.Node(name); node != nil {
			live, host = node.Running() && node.MachineID == r.GetMachineId(), node.Host
		}
		return nil
	}); err != nil || !live {
		return err
	}
	beat, v := t.heartbeatInterval(), t.healthOf(name)
	asked := time.Now().Add(beat / 2) // the last heartbeat of a dead manager may still be on its way
	for heard, silence := v.silence(); silence < 2*beat; heard, silence = v.silence() {
		if heard.After(asked) {
			return apierr.New(apierr.Conflict, "machine_id", "node %s is live on %s, so the manager on %s, whose folder is a copy of that one's, is refused; "+
				"give it another name and an empty folder", name, host, r.GetHost())
		}
		if err := retry.Pause(ctx, beat/20); err != nil {
			return err
		}
	}
	return nil
}
