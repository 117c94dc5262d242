package natsserver

import (
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weftrm/weft/services/internal/service/host"
)

// renewTime is how long before its certificate ends a server warns of it, when it starts.
const renewTime = 60 * 24 * time.Hour

// Report makes the monitor follow the server. It is ready while it takes clients, can store and, if it is one
// of several, is in touch with their leader.
func (s *Server) Report(monitor *host.Monitor) {
	gauge := func(name, help string, value func() int64) {
		monitor.Gauge(name, help, nil, func() float64 { return float64(value()) })
	}
	gauge("weft_nats_clients", "Clients that are connected to this server.", func() int64 { return int64(s.current.Load().NumClients()) })
	gauge("weft_nats_peers", "Other servers that it has routes to.", func() int64 { return int64(s.current.Load().NumRemotes()) })
	gauge("weft_nats_stored_bytes", "What its streams hold.", func() int64 {
		info, err := s.current.Load().Jsz(nil)
		if err != nil {
			return 0
		}
		return int64(info.Store)
	})
	gauge("weft_nats_disk_full", "1 while it stores nothing, and waits for room on its disk.", func() int64 {
		if s.full.Load() {
			return 1
		}
		return 0
	})
	if tls := s.current.Load().options.TLSConfig; tls != nil && len(tls.Certificates) > 0 {
		ends := tls.Certificates[0].Leaf.NotAfter
		gauge("weft_nats_certificate_expiry_timestamp_seconds", "When its TLS certificate ends.", ends.Unix)
		if time.Until(ends) < renewTime {
			s.log.Warnf("nobody can connect once the TLS certificate ends, at %s; see `weft creds renew --help`", ends.Format(time.RFC3339))
		}
	}
	monitor.Require(func() error {
		if s.full.Load() {
			return errors.New(s.fullDisk())
		}
		// Not each stream: consumers come and go, and one that is being made would count as a fault.
		if health := s.current.Load().Healthz(&server.HealthzOptions{JSMetaOnly: true}); health.Error != "" {
			return errors.New(health.Error)
		}
		return nil
	})
	monitor.Ready()
}
