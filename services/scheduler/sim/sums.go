package sim

import (
	"cmp"
	"fmt"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/ids"
)

// recount is sums worked out afresh, from containers and reservations alone.
type recount struct {
	state.Sums
	containers int
}

func (r *recount) container(c *state.Container) {
	r.containers++
	size := c.Size()
	if c.Opportunistic {
		r.Opportunistic = r.Opportunistic.Plus(size)
		return
	}
	r.Used = r.Used.Plus(size)
	if c.Ask.Master() {
		r.Masters = r.Masters.Plus(size)
	}
	if c.Doomed || c.Phase == state.PhaseStopping {
		r.Leaving = r.Leaving.Plus(size)
	}
}

func (r *recount) reservation(held *state.Reservation) {
	r.Reserved = r.Reserved.Plus(held.Ask.Size)
	if held.Promised {
		r.Promised = r.Promised.Plus(held.Ask.Size)
	}
}

// checkSums compares the sums of the live state with the parts of the replayed one, so it also shows
// where those two differ.
func checkSums(live, replayed *state.State) error {
	if live.Apps.Len() != replayed.Apps.Len() || len(live.Nodes) != len(replayed.Nodes) {
		return fmt.Errorf("the live state has %d applications and %d nodes, and the replayed one has not", live.Apps.Len(), len(live.Nodes))
	}
	var apps []*state.App
	for app := range replayed.Apps.All() {
		if err := checkApp(live.Apps.Get(app.Number()), app); err != nil {
			return err
		}
		if !app.Ended() {
			apps = append(apps, app)
		}
	}
	if err := checkNodes(live, replayed); err != nil {
		return err
	}
	for q := range replayed.Root.All() {
		if err := cmp.Or(checkQueue(live, q, apps), checkMembers(live, q, apps)); err != nil {
			return err
		}
	}
	return nil
}

func checkApp(live, app *state.App) error {
	var want recount
	var pending int64
	var running int32
	for c := range app.Containers.All() {
		want.container(c)
		if !c.Ask.Master() {
			running++
		}
	}
	for r := range app.Reservations.All() {
		want.reservation(r)
		if ask := r.Ask; len(ask.Reservations) > int(ask.Pending()) {
			return fmt.Errorf("ask %d of %s waits for %d containers, and has %d reservations", ask.ID, app.ID, ask.Pending(), len(ask.Reservations))
		}
	}
	for _, ask := range app.Asks {
		if !ask.Master() {
			pending += int64(ask.Pending())
		}
	}
	for _, q := range app.SuccessorQueues {
		for _, s := range q.Successors {
			if !s.Ask.Cancelled {
				pending++
			}
		}
	}
	if live.Sums != want.Sums || live.Running != running || live.Pending != pending {
		return fmt.Errorf("%s has the sums %v, %d running and %d pending, and its parts give %v, %d and %d", app.ID, live.Sums, live.Running, live.Pending, want.Sums, running, pending)
	}
	return nil
}

func checkNodes(live, replayed *state.State) error {
	var capacity state.Vector
	byPartition := make([]state.Vector, len(replayed.Partitions))
	for i, node := range replayed.Nodes {
		var want recount
		var inSpare state.Vector
		for _, c := range node.Containers {
			want.container(c)
			if c.Opportunistic && c.Started {
				inSpare = inSpare.Plus(c.Size())
			}
		}
		for _, r := range node.Reservations {
			want.reservation(r)
		}
		if got := live.Nodes[i]; got.Sums != want.Sums || got.InSpare != inSpare || len(got.Containers) != want.containers {
			return fmt.Errorf("node %s has the sums %v and %v, and its parts give %v and %v", node.Name, got.Sums, got.InSpare, want.Sums, inSpare)
		}
		if p := node.Partition.Number; node.Running() {
			shared := node.Capacity
			if takesNothing(node) {
				shared = shared.Min(want.Used)
			}
			capacity, byPartition[p] = capacity.Plus(shared), byPartition[p].Plus(shared)
		}
	}
	for i, p := range live.Partitions {
		if p.Capacity != byPartition[i] || live.Capacity != capacity {
			return fmt.Errorf("the capacity of the cluster, or of the partition %q, is not that of its nodes", p.Name)
		}
	}
	return nil
}

func checkQueue(live *state.State, q *state.Queue, apps []*state.App) error {
	got := live.Queue(q.Path)
	if got == nil {
		return fmt.Errorf("only the replayed state has %s", q.Path)
	}
	for _, p := range live.Partitions {
		var want recount
		var count, admitted int32
		for _, app := range apps {
			if !app.Queue.Within(q) {
				continue
			}
			count++
			if app.Admitted {
				admitted++
			}
			for c := range app.Containers.All() {
				if c.Partition.Number == p.Number {
					want.container(c)
				}
			}
			for r := range app.Reservations.All() {
				if r.Partition.Number == p.Number {
					want.reservation(r)
				}
			}
		}
		if u := got.Usage(p); u.Sums != want.Sums || got.Apps != count || got.Admitted != admitted {
			return fmt.Errorf("%s has the sums %v and %d applications, and its parts give %v and %d", q.Path, u.Sums, got.Apps, want.Sums, count)
		}
	}
	return nil
}

// checkMembers counts each user of a leaf again.
func checkMembers(live *state.State, q *state.Queue, apps []*state.App) error {
	byUser := map[ids.User][]*state.App{}
	for _, app := range apps {
		if app.Queue == q {
			byUser[app.User] = append(byUser[app.User], app)
		}
	}
	got := live.Queue(q.Path)
	if got == nil || int(got.Users) != len(byUser) || got.HalfLife() == 0 && len(got.Members) != len(byUser) {
		return fmt.Errorf("%s does not have the %d users of its applications", q.Path, len(byUser))
	}
	for user, m := range got.Members {
		want, admitted := make([]recount, len(live.Partitions)), int32(0)
		for _, app := range byUser[user] {
			for c := range app.Containers.All() {
				want[c.Partition.Number].container(c)
			}
			for r := range app.Reservations.All() {
				want[r.Partition.Number].reservation(r)
			}
			if app.Admitted {
				admitted++
			}
		}
		for i, p := range live.Partitions {
			if m.Usage(p).Sums != want[i].Sums || len(m.Apps) != len(byUser[user]) || m.Admitted != admitted {
				return fmt.Errorf("in %s, %s has the sums %v and %d applications, and the parts give %v and %d", q.Path, user, m.Usage(p).Sums, len(m.Apps), want[i].Sums, len(byUser[user]))
			}
		}
	}
	return nil
}
