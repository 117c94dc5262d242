package metrics

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
)

// The values of labels.
var (
	localities = []weftv1.Locality_Value{weftv1.Locality_NONE, weftv1.Locality_NODE, weftv1.Locality_RACK, weftv1.Locality_ANY}
	verdicts   = []weftv1.FinalStatus_Value{weftv1.FinalStatus_SUCCEEDED, weftv1.FinalStatus_FAILED, weftv1.FinalStatus_KILLED, weftv1.FinalStatus_ENDED}
)

const masterKind, taskKind = "master", "task"

// Counts counts what happens in each leaf queue. It is for the goroutine that owns the state.
type Counts struct {
	state                     *state.State
	granted, preempted, ended *prometheus.CounterVec
	waits                     *prometheus.HistogramVec

	leaves   map[string]*leaf // by path
	draining bool             // some leaf will go when its last application does
	tally    Tally
}

// leaf is one queue's series. They exist from the start, since Prometheus sees no rise in a first sample.
type leaf struct {
	granted                map[weftv1.Locality_Value]prometheus.Counter
	ended                  map[weftv1.FinalStatus_Value]prometheus.Counter
	preempted              prometheus.Counter
	masterWaits, taskWaits prometheus.Observer
}

// Tally is what one batch adds to the counts. It waits until the batch is stored, since the next leader
// decides again whatever was not.
type Tally []mark

// mark has either or both of its series.
type mark struct {
	counter prometheus.Counter
	waits   prometheus.Observer
	waited  time.Duration
}

// Count adds the tally to the metrics. Any goroutine may call it.
func (t Tally) Count() {
	for _, m := range t {
		if m.counter != nil {
			m.counter.Inc()
		}
		if m.waits != nil {
			m.waits.Observe(m.waited.Seconds())
		}
	}
}

func newCounts(st *state.State) *Counts {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	c := &Counts{
		state: st, leaves: map[string]*leaf{},
		granted:   counter("weft_queue_granted_tasks_total", "Containers granted, other than masters, by how near they are to the places that they named.", "queue", "locality"),
		preempted: counter("weft_queue_preempted_containers_total", "Containers that the queue has lost to preemption.", "queue"),
		ended:     counter("weft_queue_ended_applications_total", "Applications that have ended, by their verdict.", "queue", "final_status"),
		waits: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "weft_queue_wait_seconds", Help: "The time from asking for a container to its grant.",
			Buckets: []float64{0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 14400},
		}, []string{"queue", "kind"}),
	}
	c.followQueues()
	return c
}

func (c *Counts) collectors() []prometheus.Collector {
	return []prometheus.Collector{c.granted, c.preempted, c.ended, c.waits}
}

// Note takes an event that has just been applied into the tally.
func (c *Counts) Note(event *journalpb.Event, change state.Change) {
	switch kind := event.GetKind().(type) {
	case *journalpb.Event_ContainerGranted:
		l, m := c.leaves[change.App.Queue.Path], mark{waited: c.state.Now.Engine - change.Ask.PendingSince}
		m.waits = l.masterWaits
		if !change.Ask.Master() {
			m.counter, m.waits = l.granted[change.Container.Locality], l.taskWaits
		}
		c.tally = append(c.tally, m)
	case *journalpb.Event_ContainerEnded:
		if kind.ContainerEnded.GetPreempted() {
			c.tally = append(c.tally, mark{counter: c.leaves[change.App.Queue.Path].preempted})
		}
	case *journalpb.Event_AppEnded:
		c.tally = append(c.tally, mark{counter: c.leaves[change.App.Queue.Path].ended[change.App.Verdict.FinalStatus]})
		if change.App.Queue.Draining {
			c.followQueues()
		}
	case *journalpb.Event_AppChanged:
		if c.draining {
			c.followQueues()
		}
	case *journalpb.Event_QueuesApplied:
		c.followQueues()
	}
}

// Take returns the tally since the last call.
func (c *Counts) Take() (t Tally) {
	t, c.tally = c.tally, nil
	return t
}

// followQueues gives every leaf its series, and drops those of queues that are leaves no more.
func (c *Counts) followQueues() {
	maps.DeleteFunc(c.leaves, func(path string, _ *leaf) bool {
		q := c.state.Queue(path)
		gone := q == nil || !q.Leaf()
		if gone {
			c.drop(path)
		}
		return gone
	})
	c.draining = false
	for q := range c.state.Root.All() {
		c.draining = c.draining || q.Draining
		if q.Leaf() && c.leaves[q.Path] == nil {
			c.leaves[q.Path] = c.add(q.Path)
		}
	}
}

func (c *Counts) add(path string) *leaf {
	l := &leaf{
		granted: map[weftv1.Locality_Value]prometheus.Counter{}, ended: map[weftv1.FinalStatus_Value]prometheus.Counter{},
		preempted:   c.preempted.WithLabelValues(path),
		masterWaits: c.waits.WithLabelValues(path, masterKind), taskWaits: c.waits.WithLabelValues(path, taskKind),
	}
	for _, locality := range localities {
		l.granted[locality] = c.granted.WithLabelValues(path, locality.String())
	}
	for _, verdict := range verdicts {
		l.ended[verdict] = c.ended.WithLabelValues(path, verdict.String())
	}
	return l
}

// drop names each series, since a partial match would look at those of every queue.
func (c *Counts) drop(path string) {
	c.preempted.DeleteLabelValues(path)
	c.waits.DeleteLabelValues(path, masterKind)
	c.waits.DeleteLabelValues(path, taskKind)
	for _, locality := range localities {
		c.granted.DeleteLabelValues(path, locality.String())
	}
	for _, verdict := range verdicts {
		c.ended.DeleteLabelValues(path, verdict.String())
	}
}
