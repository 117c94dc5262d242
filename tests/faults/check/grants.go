package check

import (
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// numbersRise knows that a successor is recorded with its predecessor's end, which may be long after its grant.
// So its own place says nothing, but every later grant must be above it.
func (t *trial) numbersRise() {
	highest := map[ids.App]ids.Container{}
	for _, c := range t.containers {
		if before := highest[c.ID.App()]; c.ID.Number > before.Number {
			highest[c.ID.App()] = c.ID
		} else if !c.Successor || c.ID.Number == before.Number {
			t.broken(IDs, "%s was granted after %s", c.ID, before)
		}
	}
}

func same(a, b resource.Size) bool { return a.Memory == b.Memory && a.VCores == b.VCores }

func (t *trial) containersMatchTheirAsks() {
	for _, c := range t.containers {
		if ask, ok := t.askOf(c); ok && (c.Ask != ask.ID || !same(c.Resources, ask.Resources) || c.Priority != ask.Priority) {
			t.broken(Exact, "%v at priority %d, though its ask was for %v at %d", c.ContainerStartData, c.Priority, ask.Resources, ask.Priority)
		}
		if job := t.jobs[c.ID.App()]; job.Tasks > 0 && !c.Master && !same(c.Resources, job.Size) {
			t.broken(Exact, "%v, though its batch has tasks of %v", c.ContainerStartData, job.Size)
		}
	}
}

// slot is one of the containers that an ask is for.
type slot struct {
	app   ids.App
	ask   ids.Ask
	index int
}

func (t *trial) indexesAreGrantedOnce() {
	holders := map[slot]*container{}
	for _, c := range t.containers {
		if c.Master {
			continue
		}
		ask, known := t.askOf(c)
		if known && c.Index >= ask.Count {
			t.broken(NoSurplus, "%v, though that ask was for %d", c.ContainerStartData, ask.Count)
		}
		s := slot{c.ID.App(), c.Ask, c.Index}
		if before := holders[s]; before != nil && (before.ended > c.granted || !before.finish.Replaced || known && !ask.Replace) {
			t.broken(NoSurplus, "%v, though %s had that index and was not to be replaced", c.ContainerStartData, before.ID)
		}
		holders[s] = c
	}
}

// tasksRunOnce lets a task of a batch run again only in another container, and succeed only once.
func (t *trial) tasksRunOnce() {
	started, succeeded := map[ids.Container]bool{}, map[slot]bool{}
	for _, note := range t.Notes {
		if note.End {
			continue
		}
		if started[note.Container] {
			t.broken(NoSurplus, "%s was run twice", note.Container)
			continue
		}
		started[note.Container] = true
		app, c := note.Container.App(), t.byID[note.Container]
		if t.jobs[app].Tasks == 0 || c == nil || c.finish == nil || c.finish.ExitStatus != status.ExitSuccess {
			continue
		}
		task := slot{app: app, index: note.Task}
		if succeeded[task] {
			t.broken(NoSurplus, "task %d of %s succeeded twice", note.Task, app)
		}
		succeeded[task] = true
	}
}

// tally adds up what each node holds, and under the empty name what all of them do.
type tally map[ids.Node]resource.Size

func (u tally) add(c *container, sign int) {
	for _, node := range []ids.Node{c.Node, ""} {
		u[node] = resource.Size{
			Memory: u[node].Memory + resource.Memory(sign)*c.Resources.Memory,
			VCores: u[node].VCores + resource.Cores(sign)*c.Resources.VCores,
		}
	}
}

func exceeds(used, limit resource.Size) bool {
	return used.Memory > limit.Memory || used.VCores > limit.VCores
}

func (t *trial) grantsFit() {
	used := tally{}
	for _, r := range t.History {
		if end := r.ContainerFinish; end != nil && t.byID[end.ID] != nil {
			used.add(t.byID[end.ID], -1)
		}
		if r.ContainerStart == nil {
			continue
		}
		c := t.byID[r.ContainerStart.ID]
		if used.add(c, 1); exceeds(used[c.Node], t.NodeSize) {
			t.broken(Capacity, "%s took the node %s to %v", c.ID, c.Node, used[c.Node])
		}
		if exceeds(used[""], t.QueueMax) {
			t.broken(Capacity, "%s took the queue to %v", c.ID, used[""])
		}
	}
}

// processesFit goes by when tasks really ran. One that was killed wrote no end, and so is left out.
func (t *trial) processesFit() {
	whole := map[ids.Container]bool{}
	for _, note := range t.Notes {
		whole[note.Container] = note.End
	}
	used := tally{}
	for _, note := range t.Notes {
		switch c := t.byID[note.Container]; {
		case c == nil || !whole[c.ID]:
		case note.End:
			used.add(c, -1)
		default:
			if used.add(c, 1); exceeds(used[c.Node], t.NodeSize) {
				t.broken(Capacity, "when %s began, tasks of %v were running on %s", c.ID, used[c.Node], c.Node)
			}
		}
	}
}
