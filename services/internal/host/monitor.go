package host

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Monitor is how a service tells operators about itself. Each service has its own, even in a shared process.
type Monitor struct {
	Metrics prometheus.Registerer

	registry *prometheus.Registry
	ready    atomic.Bool
}

// NewMonitor returns the monitor of a service that is not ready, and has no metrics.
func NewMonitor() *Monitor {
	registry := prometheus.NewRegistry()
	return &Monitor{Metrics: registry, registry: registry}
}

// Ready says that the service has caught up and serves, or stands by. It may be repeated.
func (m *Monitor) Ready() { m.ready.Store(true) }
