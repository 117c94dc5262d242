package locality_test

import (
	"math/rand/v2"
	"testing"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine/demand"
	"github.com/weftrm/weft/services/scheduler/internal/engine/locality"
)

var slot = state.Vector{1, 1}

func acceptsAll(*state.Ask, *state.Node) bool { return true }

// Each task is given one slot of its own and up to two other hosts, so all can be local, and only just.
func TestAPerfectMatchingIsFound(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		free, nodes := map[*state.Node]int{}, make([]*state.Node, 2+random.IntN(60))
		var own []*state.Node
		for i := range nodes {
			nodes[i] = &state.Node{Number: state.NodeNumber(i)}
			for range 1 + random.IntN(3) {
				free[nodes[i]]++
				own = append(own, nodes[i])
			}
		}
		random.Shuffle(len(own), func(i, j int) { own[i], own[j] = own[j], own[i] })
		index, classes := locality.New(acceptsAll), make([]demand.Class, 1+random.IntN(4))
		for _, node := range nodes {
			index.SetRoom(node, slot.Times(free[node]))
		}
		for _, node := range own {
			hosts := []*state.Node{node}
			for _, i := range random.Perm(len(nodes))[:random.IntN(3)] {
				if nodes[i] != node {
					hosts = append([]*state.Node{nodes[i]}, hosts...)
				}
			}
			index.Add(&state.Ask{Count: 1, Size: slot}, &classes[random.IntN(len(classes))], locality.Places{Hosts: hosts}, queues.Waits{})
		}

		groups, granted := index.TakeDirtyGroups(), 0
		for _, g := range groups {
			index.Match(g)
		}
		for _, g := range groups {
			for ask, node := index.Local(g); ask != nil; ask, node = index.Local(g) {
				free[node]--
				granted++
				index.Granted(ask, node)
				index.SetRoom(node, slot.Times(free[node]))
				index.Remove(ask)
			}
		}
		if granted != len(own) {
			t.Fatalf("seed %d: %d of %d tasks are local", seed, granted, len(own))
		}
	}
}
