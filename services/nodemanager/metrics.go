package nodemanager

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	running prometheus.Gauge
	started prometheus.Counter
	failed  prometheus.Counter
}

func newMetrics(registry prometheus.Registerer) metrics {
	auto := promauto.With(registry)
	return metrics{
		running: auto.NewGauge(prometheus.GaugeOpts{Name: "weft_node_containers_running", Help: "Containers whose process runs on this node."}),
		started: auto.NewCounter(prometheus.CounterOpts{Name: "weft_node_containers_started_total", Help: "Containers that this node manager has started."}),
		failed:  auto.NewCounter(prometheus.CounterOpts{Name: "weft_node_launch_failures_total", Help: "Containers that it could not start."}),
	}
}

// exposeWaits needs the launcher.
func (m *Manager) exposeWaits() {
	m.monitor.Gauge("weft_node_kept_bytes", "Results and output that the cluster refused, of which this node has the only copy.", nil,
		func() float64 { return float64(m.retained.total()) })
	m.monitor.Gauge("weft_node_containers_awaiting_account", "Containers that cannot start while accounts cannot be looked up.", nil,
		func() float64 { return float64(m.launcher.accounts.Waiting()) })
}
