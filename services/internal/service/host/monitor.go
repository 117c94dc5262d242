package host

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
)

const (
	requestTime = 10 * time.Second
	maxScrapes  = 4 // at once; more are refused, so that they cannot starve the service
)

// Monitor is how a service tells operators about itself. Each service has its own, even in a shared process.
type Monitor struct {
	Metrics prometheus.Registerer

	registry *prometheus.Registry
	ready    atomic.Bool

	mu    sync.Mutex
	needs []func() error
}

// NewMonitor returns the monitor of a service that is not ready, and has no metrics.
func NewMonitor() *Monitor {
	registry := prometheus.NewRegistry()
	return &Monitor{Metrics: registry, registry: registry}
}

// Gauge adds a metric that is read at each scrape. Its labels may be nil.
func (m *Monitor) Gauge(name, help string, labels prometheus.Labels, value func() float64) {
	m.Metrics.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, value))
}

// Ready says that the service has caught up and serves, or stands by. It may be repeated.
func (m *Monitor) Ready() { m.ready.Store(true) }

// Require makes the service count as not ready whenever need returns an error.
func (m *Monitor) Require(need func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.needs = append(m.needs, need)
}

func (m *Monitor) readiness() error {
	m.mu.Lock()
	needs := m.needs
	m.mu.Unlock()
	for _, need := range needs {
		if err := need(); err != nil {
			return err
		}
	}
	if !m.ready.Load() {
		return errors.New("it is starting, and waits for NATS or for the cluster")
	}
	return nil
}

// Listen serves /healthz, /readyz and /metrics until stop is called. It is for a service that has its
// process to itself, and ownPort is the one that it prefers.
func (m *Monitor) Listen(cfg config.Listener, ownPort int, log *zap.Logger) (stop func(), err error) {
	site, err := Listen(cfg, "monitor", ownPort, requestTime, log)
	if err != nil {
		return nil, fmt.Errorf("serve health and metrics: %w", err)
	}
	site.Handler = m.handler()
	log.Info("serving health and metrics", zap.String("url", site.URL("")))
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := site.Run(); err != nil {
			log.Error("no longer serving health and metrics", zap.Error(err))
		}
	})
	return func() {
		site.Close()
		serving.Wait()
	}, nil
}

func (m *Monitor) handler() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(
		collectors.NewGoCollector(), collectors.NewBuildInfoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "weft_ready", Help: "1 while /readyz answers 200."}, func() float64 {
			if m.readiness() != nil {
				return 0
			}
			return 1
		}),
	)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{process, m.registry}, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := m.readiness(); err != nil {
			http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
