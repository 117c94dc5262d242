package keeper

import (
	"log"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/systemd"
)

// openPen first moves a keeper that is to outlive its manager into a scope of its own, if the machine has systemd.
// One that is not, as that of weft run --local, stays within whatever limits its caller is under.
// It returns what the manager is to log.
func openPen(s settings) (pen *confine.Pen, method string) {
	var scope systemd.Unit
	if s.Socket != "" && systemd.Booted() {
		if unit, err := systemd.EnterScope("weft-containers-"+s.Name, "Weft containers"); err != nil {
			method = ", in the manager's own unit (" + err.Error() + ")"
		} else {
			scope, method = unit, ", in "+string(unit)
		}
	}
	switch {
	case s.Watch:
		pen = confine.Watch("as its settings say")
	case scope == "" && systemd.Booted() && !confine.Delegated():
		pen = confine.Watch("systemd has not delegated its cgroup to it, as it does with Delegate=yes")
	default:
		pen = confine.Open(s.Name)
	}
	if scope != "" {
		go weighScope(scope, pen)
	}
	return pen, pen.Method() + method
}

// weighScope keeps the weight of a scope at the sum of its containers'. Its siblings are the scopes of earlier keepers
// and of Docker's containers, and a core must weigh the same in each.
func weighScope(scope systemd.Unit, pen *confine.Pen) {
	applied, failing := confine.Weight(0), false
	for range time.Tick(time.Second) {
		weight := max(confine.Weight(pen.Cores()), confine.Weight(0)) // the keeper itself is never starved
		if weight == applied {
			continue
		}
		err := scope.SetCPUWeight(weight)
		if err == nil {
			applied = weight
		} else if !failing {
			log.Printf("set the weight of %s: %v", scope, err)
		}
		failing = err != nil
	}
}
