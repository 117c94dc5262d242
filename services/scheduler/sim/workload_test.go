package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
	"github.com/weftrm/weft/shared/ids"
)

type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func (d dice) seconds(low, high int) time.Duration {
	return time.Duration(d.between(low, high)) * time.Second
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// maybe returns value by chance, and otherwise zero.
func maybe[T any](d dice, p float64, value T) (zero T) {
	if d.chance(p) {
		return value
	}
	return zero
}

// workload makes small, crowded scenarios. Each uses some features much and others not at all, which
// reaches further than a little of everything.
type workload struct {
	dice
	scenario.Scenario
	limits, partitions, rules, gangs, spare, resizes, masters, forever, places float64
}

func randomScenario(r *rand.Rand) *scenario.Scenario {
	w := &workload{dice: dice{r}}
	for _, feature := range []*float64{&w.limits, &w.partitions, &w.rules, &w.gangs, &w.spare, &w.resizes, &w.masters, &w.forever, &w.places} {
		*feature = oneOf(w.dice, 0, 0.2, 0.5)
	}
	w.Queues = w.config()
	for i := range w.between(1, 4) {
		w.Nodes = append(w.Nodes, w.node(i))
	}
	for i := range w.between(2, 5) {
		w.app(i)
	}
	for range w.IntN(7) {
		w.event()
	}
	return &w.Scenario
}

func (w *workload) nodeName() ids.Node { return ids.Node(fmt.Sprint("n", w.IntN(len(w.Nodes)+1))) }

func (w *workload) node(i int) scenario.Node {
	return scenario.Node{
		Name: ids.Node(fmt.Sprint("n", i)), Rack: oneOf(w.dice, "r0", "r1"), Partition: maybe(w.dice, w.partitions*float64(min(i, 1)), "p"),
		Attributes: maybe(w.dice, 0.6, map[string]string{"disk": "ssd"}),
		Capacity: &weftv1.Resources{
			MemoryMib: 1024 * int64(w.between(3, 8)), Vcores: float64(w.between(2, 6)), Others: maybe(w.dice, 0.5, map[string]int64{"gpu": 2}),
		},
	}
}

func (w *workload) size() *weftv1.Resources {
	return &weftv1.Resources{MemoryMib: 1024 * oneOf[int64](w.dice, 0, 1, 1, 2, 4), Vcores: oneOf(w.dice, 0, 0.5, 1, 1, 2, 3)}
}

func (w *workload) limit(p float64, low, high int) *weftv1.Limit {
	percent := w.between(low, high)
	switch {
	case !w.chance(p):
		return nil
	case w.chance(0.7):
		return &weftv1.Limit{Kind: &weftv1.Limit_Percent{Percent: float64(percent)}}
	}
	return &weftv1.Limit{Kind: &weftv1.Limit_Resources{Resources: &weftv1.Resources{
		MemoryMib: maybe(w.dice, 0.6, int64(percent)*128), Vcores: float64(percent/10 + 1),
	}}}
}

func (w *workload) queue(name string, children ...*weftv1.QueueSpec) *weftv1.QueueSpec {
	q := &weftv1.QueueSpec{
		Name: name, Queues: children, Weight: oneOf(w.dice, 0.0, 1, 2, 3), Protected: w.chance(0.05), MaxApps: maybe(w.dice, w.limits/2, int32(w.between(1, 2))),
		Limits: &weftv1.Limits{Min: w.limit(0.5, 10, 60), Max: w.limit(w.limits, 40, 100), Masters: w.limit(w.limits/2, 5, 100)},
	}
	q.LocalityWait = w.localityWait(w.places / 2)
	if w.chance(w.partitions) {
		q.Partitions = map[string]*weftv1.Limits{"p": {Min: w.limit(0.5, 0, 50), Max: w.limit(0.5, 30, 100)}}
	}
	if len(children) == 0 {
		q.Policy, q.Limits.UserMax = maybe(w.dice, 0.3, weftv1.QueueSpec_FIFO), w.limit(w.limits/2, 30, 90)
		q.Submit = maybe(w.dice, 0.02, &weftv1.Access{Users: []string{"ann"}})
	}
	return q
}

func (w *workload) config() *weftv1.QueueConfig {
	for {
		top := []*weftv1.QueueSpec{w.queue("a"), w.queue("b", w.queue("x"), w.queue("y")), w.queue("default")}
		if w.chance(0.15) {
			top = oneOf(w.dice, top[1:], top[:2], []*weftv1.QueueSpec{top[0], w.queue("b"), w.queue("default", w.queue("x"))})
		}
		config := &weftv1.QueueConfig{
			Root:              &weftv1.QueueSpec{Queues: top, LocalityWait: w.localityWait(w.places)},
			Preemption:        oneOf(w.dice, weftv1.QueueConfig_MIN, weftv1.QueueConfig_FAIR, weftv1.QueueConfig_FAIR, weftv1.QueueConfig_NONE),
			PreemptionGraceMs: oneOf(w.dice, nil, new(int64(0)), new(int64(3000))), SharedPartitions: maybe(w.dice, 0.5, []string{"p"}),
		}
		if check.Queues(config) == nil {
			return config
		}
	}
}

func (w *workload) queueName() string { return oneOf(w.dice, "a", "x", "y", "") }

func (w *workload) blacklist() *weftv1.Blacklist {
	return &weftv1.Blacklist{Hosts: maybe(w.dice, 0.7, []string{string(w.nodeName())}), Racks: maybe(w.dice, 0.2, []string{"r0"})}
}

func (w *workload) partition() string {
	return maybe(w.dice, w.partitions, oneOf(w.dice, w.Nodes...).Partition)
}

func (w *workload) app(i int) {
	app := scenario.App{
		Name: fmt.Sprint("app", i), User: oneOf[ids.User](w.dice, "ann", "bob"), At: maybe(w.dice, 0.7, w.seconds(0, 30)),
		Yield: w.chance(0.2), Blacklist: maybe(w.dice, w.rules/2, w.blacklist()),
		Request: &weftv1.SubmitRequest{
			Queue: w.queueName(), Priority: maybe(w.dice, 0.2, int32(w.IntN(3))), Unmanaged: !w.chance(2 * w.masters), Pack: w.chance(0.3),
			MaxLifetimeMs: maybe(w.dice, 0.1, w.seconds(1, 90).Milliseconds()), StartDeadlineMs: maybe(w.dice, 0.1, w.seconds(1, 30).Milliseconds()),
		},
	}
	if r := app.Request; !r.GetUnmanaged() {
		r.Master = &weftv1.Master{Launch: launch, Resources: maybe(w.dice, 0.3, w.size()), Partition: w.partition()}
		r.MaxAttempts, r.KeepContainers, r.FailureWindowMs = int32(w.IntN(4)), new(w.chance(0.7)), maybe(w.dice, 0.2, int64(10_000))
	}
	for range w.between(1, 3) {
		tasks := w.tasks()
		// Such demand never becomes steady: there is always another task, or one that asks again at its first size.
		if tasks.Count == scenario.Endless && tasks.Duration != scenario.Forever || len(tasks.Resizes) > 0 {
			app.Request.MaxLifetimeMs = w.seconds(30, 90).Milliseconds()
		}
		app.Tasks = append(app.Tasks, tasks)
	}
	w.Apps = append(w.Apps, app)
}

func (w *workload) tasks() scenario.Tasks {
	ask := &weftv1.Ask{
		Resources: w.size(), Priority: maybe(w.dice, 0.3, int32(w.IntN(3))), Hosts: maybe(w.dice, 0.2, []string{string(w.nodeName())}),
		Partition: w.partition(), Replace: w.chance(0.3), Gang: w.chance(w.gangs), Attributes: maybe(w.dice, w.rules/2, map[string]string{"disk": "ssd"}),
		Tags: maybe(w.dice, 2*w.rules, []string{oneOf(w.dice, "db", "web")}),
	}
	w.prefer(ask)
	ask.Opportunistic = !ask.GetGang() && w.chance(w.spare)
	ask.Resources.Others = maybe(w.dice, 0.1, oneOf(w.dice, w.Nodes...).Capacity.GetOthers())
	for w.chance(w.rules) && len(ask.GetConstraints()) < 2 {
		c := &weftv1.Constraint{Tag: oneOf(w.dice, "db", "web"), Scope: maybe(w.dice, 0.4, weftv1.Constraint_RACK), AnyApplication: w.chance(0.4)}
		c.Min = oneOf[int32](w.dice, 0, 0, 1, 2)
		if c.GetMin() == 0 || w.chance(0.3) {
			c.Max = new(c.GetMin() + int32(w.IntN(2)))
		}
		ask.Constraints = append(ask.Constraints, c)
	}
	t := scenario.Tasks{
		Name: oneOf(w.dice, "map", "reduce"), Ask: ask, Count: int64(w.between(1, 5)), Duration: w.seconds(0, 40),
		At: maybe(w.dice, 0.3, w.seconds(1, 20)), LaunchAfter: maybe(w.dice, 0.1, w.seconds(1, 5)),
	}
	switch {
	case ask.GetGang():
	case w.chance(0.1):
		t.Count, t.Duration = scenario.Endless, w.seconds(20, 40)
	case w.chance(0.3):
		t.Every = w.seconds(1, 7)
	}
	if w.chance(w.forever) {
		t.Duration = scenario.Forever
	}
	for w.chance(w.resizes) && len(t.Resizes) < 3 {
		t.Resizes = append(t.Resizes, scenario.Resize{
			After: w.seconds(1, 15), Resources: maybe(w.dice, 0.7, w.size()), Opportunistic: maybe(w.dice, 0.4, new(w.chance(0.5))),
		})
	}
	return t
}

func (w *workload) event() {
	e := scenario.Event{At: w.seconds(0, 60), App: scenario.NoApp}
	if w.chance(0.4) {
		e.Action = oneOf[scenario.Action](w.dice,
			scenario.LoseNode{Name: w.nodeName()}, scenario.StartNodes{Nodes: []scenario.Node{w.node(w.IntN(len(w.Nodes) + 1))}}, scenario.ApplyQueues{Config: w.config()})
	} else {
		e.App = w.IntN(len(w.Apps))
		e.At += w.Apps[e.App].At
		e.Action = oneOf[scenario.Action](w.dice,
			scenario.FailMaster{}, scenario.Kill{}, scenario.Move{Queue: oneOf(w.dice, "a", "x", "y", "default")}, scenario.SetPriority{Priority: int32(w.IntN(3))},
			scenario.SetBlacklist{Blacklist: w.blacklist()}, scenario.Cancel{Tasks: oneOf(w.dice, "", "map")})
	}
	w.Events = append(w.Events, e)
}
