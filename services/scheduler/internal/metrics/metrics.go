// Package metrics owns what a leading scheduler tells Prometheus. It may read the state, and changes nothing.
//
// Every series belongs to one term of one leader. A standby has none, and nothing is counted from the
// journal, so neither a second copy nor a replay counts anything again. No label names an application, a
// user or a node.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/model/state"
)

// Term is the metrics of one term.
type Term struct {
	Counts   *Counts
	Writes   *Writes
	Requests <-chan Request // for the goroutine that owns the state

	collector *collector
}

// NewTerm starts every count at 0.
func NewTerm(st *state.State, log *zap.Logger) *Term {
	requests := make(chan Request)
	return &Term{
		Counts: newCounts(st), Writes: newWrites(), Requests: requests,
		collector: &collector{state: st, requests: requests, ended: make(chan struct{}), log: log},
	}
}

// Expose registers the metrics. Call end once nobody reads Requests.
func (t *Term) Expose(registry prometheus.Registerer) (end func()) {
	all := append(t.Counts.collectors(), t.Writes, t.collector)
	registry.MustRegister(all...)
	return func() {
		close(t.collector.ended)
		for _, collector := range all {
			registry.Unregister(collector)
		}
	}
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}
