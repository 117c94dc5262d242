package sim

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

func (w *workload) localityWait(p float64) *weftv1.LocalityWait {
	millis := func() *int64 { return oneOf(w.dice, nil, new(int64(0)), new(int64(1500)), new(int64(20_000))) }
	return maybe(w.dice, p, &weftv1.LocalityWait{NodeMs: millis(), RackMs: millis()})
}

// prefer gives an ask places. Its hosts may be absent, too small, or lost later, and no node is in r2.
func (w *workload) prefer(ask *weftv1.Ask) {
	if !w.chance(2 * w.places) {
		return
	}
	for range w.IntN(4) {
		ask.Hosts = append(ask.Hosts, string(w.nodeName()))
	}
	ask.Racks, ask.LocalityWait = maybe(w.dice, 0.3, []string{oneOf(w.dice, "r0", "r1", "r2")}), w.localityWait(0.3)
	switch {
	case len(ask.GetHosts()) > 0 && w.chance(0.15):
		ask.Strict = weftv1.Locality_NODE
	case len(ask.GetHosts())+len(ask.GetRacks()) > 0 && w.chance(0.15):
		ask.Strict = weftv1.Locality_RACK
	}
}
