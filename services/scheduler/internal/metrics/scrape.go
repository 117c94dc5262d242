package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/internal/model/state"
)

const (
	// chunkItems is how many asks, applications, nodes or queues are looked at for one [Request].
	chunkItems = 2000
	// scrapeTimeout is how long a scrape may wait for the state in all. Prometheus gives up after 10 s by default.
	scrapeTimeout = 8 * time.Second
	// maxShares bounds the pairs of a queue and a partition that are reported. The limits on each would allow 500,000.
	maxShares = 10_000
)

// Request is a scrape's request to read the state.
type Request struct {
	granted  chan time.Duration
	released chan struct{}
}

// Serve lets the scrape read the state, and returns when it has stopped. It takes the engine's time.
func (r Request) Serve(now time.Duration) {
	r.granted <- now
	<-r.released
}

// collector reads gauges off the state when it is scraped, so that they cost nothing otherwise. A cluster can have
// millions of asks, so it reads the state in chunks, between which scheduling goes on.
type collector struct {
	state    *state.State
	requests chan<- Request
	ended    chan struct{}
	log      *zap.Logger
}

// scrape holds copies, which can be read without the state.
type scrape struct {
	*collector
	deadline <-chan time.Time
	request  *Request
	left     int // items in this chunk
	now      time.Duration

	full       bool
	resources  state.Resources
	nodes      map[weftv1.NodeState_Value]int
	queues     map[*state.Queue]*queue
	shares     map[place]*share
	unreported int // partitions
	stuck      stuck
}

type queue struct {
	path                    string
	leaf                    bool
	parent                  *queue
	held, accepted, running int
	waiting                 int64
	longest                 time.Duration
}

type place struct {
	queue     *queue
	partition string
}

type share struct{ used, guaranteed, maximum, waiting state.Vector }

// Collect implements [prometheus.Collector].
func (c *collector) Collect(out chan<- prometheus.Metric) {
	s := &scrape{
		collector: c, deadline: time.After(scrapeTimeout),
		nodes: map[weftv1.NodeState_Value]int{}, queues: map[*state.Queue]*queue{}, shares: map[place]*share{},
	}
	complete := s.read()
	if complete {
		s.addUp()
		s.report(out)
	}
}

func (s *scrape) read() bool {
	defer s.release()
	return s.spend(0) && s.readQueues() && s.readShares() && s.readApps() && s.readNodes()
}

// spend accounts for work that has been done, and reports whether the state may be read on. It may have
// changed meanwhile.
func (s *scrape) spend(items int) bool {
	s.left -= items
	if s.left > 0 {
		return true
	}
	s.release()
	request := Request{make(chan time.Duration), make(chan struct{})}
	select {
	case s.requests <- request:
		s.now, s.request, s.left = <-request.granted, &request, chunkItems
		return true
	case <-s.deadline:
		s.log.Warn("a scrape goes without the gauges of queues and nodes, since the scheduler is too busy to give them")
	case <-s.ended:
	}
	return false
}

func (s *scrape) release() {
	if s.request != nil {
		close(s.request.released)
		s.request = nil
	}
}

func (s *scrape) readQueues() bool {
	s.full, s.resources = s.state.Full, slices.Clone(s.state.Resources)
	for q := range s.state.Root.All() {
		s.queues[q] = &queue{path: q.Path, leaf: q.Leaf(), parent: s.queues[q.Parent]}
	}
	return s.spend(len(s.queues))
}

func (s *scrape) readShares() bool {
	for _, p := range s.state.Partitions {
		if p.Number > 0 && len(s.shares)+len(s.queues) > maxShares {
			s.unreported++
			continue
		}
		minimums := queues.Minimums(s.state, p)
		for q, copied := range s.queues {
			s.shares[place{copied, p.Name}] = &share{used: q.Usage(p).Used, guaranteed: minimums[q], maximum: queues.LimitsOf(s.state, q, p).Reach}
		}
		if !s.spend(len(s.queues)) {
			return false
		}
	}
	return true
}

func (s *scrape) readApps() bool {
	for app := range s.state.Apps.All() {
		q := s.queues[app.Queue]
		switch {
		case q == nil || app.Ended(): // its queue came after this scrape began
			continue
		case app.Waits(): // it wants nothing yet, and must not look starved
			q.accepted++
			s.stuck.countStage(s.state, app, s.now)
			if !s.spend(1 + len(app.Upstreams)) {
				return false
			}
			continue
		case !app.Admitted:
			q.held++
		case app.State() == weftv1.AppState_RUNNING:
			q.running++
		default:
			q.accepted++
		}
		for _, ask := range app.Asks {
			s.takeAsk(q, ask)
			if !s.spend(1) {
				return false
			}
		}
		if !s.spend(1) {
			return false
		}
	}
	return true
}

func (s *scrape) takeAsk(q *queue, ask *state.Ask) {
	n := ask.Outstanding()
	if n == 0 {
		return
	}
	s.stuck.countAsk(ask, s.now)
	q.waiting, q.longest = q.waiting+int64(n), max(q.longest, s.now-ask.PendingSince)
	if in := s.shares[place{q, ask.Placement.GetPartition()}]; in != nil { // else its partition is not reported
		in.wait(ask.Size.Times(int(n)))
	}
}

func (s *share) wait(size state.Vector) { s.waiting = s.waiting.Plus(size).Min(queues.NoLimit) }

func (s *scrape) readNodes() bool {
	for _, node := range s.state.Nodes {
		s.nodes[node.Status()]++
		s.stuck.countNode(node)
		if !s.spend(1) {
			return false
		}
	}
	return true
}

// addUp gives each queue what those beneath it have.
func (s *scrape) addUp() {
	for _, q := range s.queues {
		for above := q.parent; q.leaf && above != nil; above = above.parent {
			above.held, above.accepted, above.running = above.held+q.held, above.accepted+q.accepted, above.running+q.running
			above.waiting, above.longest = above.waiting+q.waiting, max(above.longest, q.longest)
		}
	}
	for at, own := range s.shares {
		for above := at.queue.parent; at.queue.leaf && above != nil; above = above.parent {
			s.shares[place{above, at.partition}].wait(own.waiting)
		}
	}
}
