package check

import (
	"slices"
	"strings"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// explains reports whether a blow may have cost a container, for the cause that its record gives.
func (b Blow) explains(c *container) bool {
	if b.Node != c.Node || b.After > c.ended || c.finish.ExitStatus != status.ExitAborted {
		return false
	}
	return strings.Contains(c.finish.Diagnostics, "is "+string(status.NodeLost))
}

// onlyBlowsCostContainers spends each blow on one loss: of containers that were all granted before the
// first of them ended.
func (t *trial) onlyBlowsCostContainers() {
	spent := map[int]int{} // by blow, the place at which it struck
	for _, r := range t.History {
		if r.ContainerFinish == nil {
			continue
		}
		c := t.byID[r.ContainerFinish.ID]
		if c != nil && !t.endedAsMeant(c) && !t.blame(c, spent) {
			t.broken(Survival, "%v, on %s, and no fault explains that", c.finish, c.Node)
		}
	}
}

func (t *trial) blame(c *container, spent map[int]int) bool {
	for i, blow := range t.Blows {
		if !blow.explains(c) {
			continue
		}
		if _, ok := spent[i]; !ok {
			spent[i] = c.ended
		}
		if c.granted < spent[i] {
			return true
		}
	}
	return false
}

// sigkilled is the exit status of a process that got SIGKILL.
const sigkilled = 128 + 9

func (t *trial) endedAsMeant(c *container) bool {
	switch exit := c.finish.ExitStatus; {
	case exit == status.ExitKilled:
		return t.jobs[c.ID.App()].Killed || t.withdrawn(c.ID.App())
	case c.Master && exit == status.ExitAppEnded: // it had finished, and a fault kept the reply from it
		return strings.Contains(c.finish.Diagnostics, "after it called finish")
	case c.Master:
		return exit == status.ExitSuccess || exit == sigkilled && slices.Contains(t.KilledMasters, c.ID)
	default:
		return exit >= 0 && exit < status.ExitNotPrepared
	}
}

// withdrawn reports whether an application came of a submission that `weft run` gave up, and so killed.
func (t *trial) withdrawn(app ids.App) bool {
	name := t.names[app]
	return slices.ContainsFunc(t.Jobs, func(j Job) bool { return j.Name == name && j.App != app && j.Withdrawn+j.Unconfirmed > 0 }) ||
		slices.ContainsFunc(t.Echoes, func(e Echo) bool { return e.Name == name && e.Withdrawn })
}

// attemptsAreHandedContainers knows that an attempt had registered by the first grant to an ask that
// was then unseen. What earlier attempts were granted, and ended after that, was live when it did.
func (t *trial) attemptsAreHandedContainers() {
	for _, entry := range t.Diary {
		r, containers := entry.Registered, t.byApp[entry.Attempt.App]
		if r == nil {
			continue
		}
		first := slices.IndexFunc(containers, func(c *container) bool { return c.Ask >= r.Unseen })
		for _, c := range containers[:max(first, 0)] {
			if !c.Master && c.ID.Attempt.Number < entry.Attempt.Number && c.ended > containers[first].granted && !slices.Contains(r.Handed, c.ID) {
				t.broken(Survival, "%s was not handed %s", entry.Attempt, c.ID)
			}
		}
	}
}

// updates returns each update of an application, in order.
func (t *trial) updates(app ids.App) (updates []*Update) {
	for _, entry := range t.diaries[app] {
		if u := entry.Heard; u != nil && u.Ordinal == len(updates) {
			updates = append(updates, u)
		}
	}
	return updates
}
