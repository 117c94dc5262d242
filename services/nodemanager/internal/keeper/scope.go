package keeper

import (
	"errors"
	"log"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
	"github.com/weftrm/weft/services/nodemanager/internal/systemd"
)

// openGroups also returns how it confines, for the manager's log.
//
// Under systemd, a keeper that is to outlive its manager moves into a scope of its own, and uses cgroups only there.
// One that is not, as that of weft run --local, stays within whatever limits its caller is under.
func openGroups(s settings) (groups *confine.Manager, method string) {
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
		groups = confine.Watch("as its settings say")
	case noCgroups != nil:
		groups = confine.Watch(noCgroups.Error())
	default:
		groups = confine.Open(s.Name)
	}
	if scope == "" {
		return groups, groups.Method()
	}
	go keepScopeWeight(scope, groups)
	return groups, groups.Method() + ", in " + string(scope)
}

// keepScopeWeight keeps the weight of a scope at the sum of its containers'. Its siblings are the scopes of earlier keepers
// and of Docker's containers, and a core must weigh the same in each.
func keepScopeWeight(scope systemd.Unit, groups *confine.Manager) {
	applied, failing := confine.Weight(0), false
	for range time.Tick(time.Second) {
		weight := max(confine.Weight(groups.Cores()), confine.Weight(0)) // the keeper itself is never starved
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
