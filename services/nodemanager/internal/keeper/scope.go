package keeper

import (
	"errors"
	"log"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/systemd"
)

// openPen also returns how it confines, for the manager's log.
//
// Under systemd, a keeper that is to outlive its manager moves into a scope of its own, and uses cgroups only there.
// One that is not, as that of weft run --local, stays within whatever limits its caller is under.
func openPen(s settings) (pen *confine.Pen, method string) {
	var (
		scope     systemd.Unit
		noCgroups error
	)
	switch {
	case !systemd.Booted():
	case s.Socket != "":
		scope, noCgroups = systemd.EnterScope("weft-containers-"+s.Name, "Weft containers")
	case !confine.Delegated():
		noCgroups = errors.New("systemd has not delegated its cgroup, as it does with Delegate=yes")
	}
	switch {
	case s.Watch:
		pen = confine.Watch("as its settings say")
	case noCgroups != nil:
		pen = confine.Watch(noCgroups.Error())
	default:
		pen = confine.Open(s.Name)
	}
	if scope == "" {
		return pen, pen.Method()
	}
	go weighScope(scope, pen)
	return pen, pen.Method() + ", in " + string(scope)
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
