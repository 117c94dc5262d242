package metrics

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Batches that history lacks are kept in runs of this length. Beyond maxRuns the last one grows, so
// that the lag after a long outage reads too high until history has caught up, and never too low.
const (
	runTime = 500 * time.Millisecond
	maxRuns = 10_000
)

var (
	lastBatchDesc = prometheus.NewDesc("weft_journal_last_batch", "The last batch that this leader has stored.", nil, nil)
	pendingDesc   = prometheus.NewDesc("weft_journal_write_pending_seconds", "How long the write that is in flight has taken so far.", nil, nil)
	lagDesc       = prometheus.NewDesc("weft_history_lag_seconds", "The age of this leader's oldest batch that history is not known to hold.", nil, nil)
)

// Writes follows batches into the journal, and from there into history. It is safe for concurrent use.
type Writes struct {
	times prometheus.Histogram

	mu        sync.Mutex
	began     time.Time // zero while no write is in flight
	last      uint64
	unwritten []run
}

// run is batches that were stored at about the same time.
type run struct {
	since time.Time
	last  uint64
}

func newWrites() *Writes {
	return &Writes{times: prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "weft_journal_write_seconds", Help: "The time that it takes to store a batch, which every decision waits for.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 2, 15),
	})}
}

// Begin says that a write is in flight.
func (w *Writes) Begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.began = time.Now()
}

// Stored says that the write has ended well.
func (w *Writes) Stored(batch uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	w.times.Observe(now.Sub(w.began).Seconds())
	w.began, w.last = time.Time{}, batch
	if n := len(w.unwritten); n == maxRuns || n > 0 && now.Sub(w.unwritten[n-1].since) < runTime {
		w.unwritten[n-1].last = batch
	} else {
		w.unwritten = append(w.unwritten, run{now, batch})
	}
}

// InHistory says that history holds every record up to the end of a batch.
func (w *Writes) InHistory(batch uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unwritten = slices.DeleteFunc(w.unwritten, func(r run) bool { return r.last <= batch })
}

// Describe implements [prometheus.Collector].
func (w *Writes) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(w, out) }

// Collect implements [prometheus.Collector].
func (w *Writes) Collect(out chan<- prometheus.Metric) {
	var pending, lag time.Duration
	w.mu.Lock()
	last := w.last
	if !w.began.IsZero() {
		pending = time.Since(w.began)
	}
	if len(w.unwritten) > 0 {
		lag = time.Since(w.unwritten[0].since)
	}
	w.mu.Unlock()
	out <- gauge(lastBatchDesc, float64(last))
	out <- gauge(pendingDesc, pending.Seconds())
	out <- gauge(lagDesc, lag.Seconds())
	out <- w.times
}
