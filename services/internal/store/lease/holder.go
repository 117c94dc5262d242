package lease

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weftrm/weft/services/internal/service/retry"
)

const (
	// A holder is dead once it has been absent at this many probes in a row. They span the time that a live one takes to
	// come back to a server that has dropped it, and that its subscription takes to reach the other servers.
	absences   = 6
	probeEvery = 50 * time.Millisecond

	// reconnectTime is how long after this copy has found NATS again a holder may still be looking for it.
	reconnectTime = 2 * time.Second

	// Each server that the request names answers this, in any account.
	serverPingSubject = "$SYS.REQ.ACCOUNT.PING.STATZ"
)

// holder is the value of a lease. The zero value is nobody.
type holder struct {
	id     string // of one tenure
	server string // the NATS server that it was connected to, or "" if it names none, and then it answers no probe
}

func parseHolder(value []byte) holder {
	id, server, _ := strings.Cut(string(value), " ")
	return holder{id, server}
}

func (h holder) value() []byte { return []byte(strings.TrimSpace(h.id + " " + h.server)) }

// subject is in no stream. Only the holder subscribes to it, so NATS says "no responders" once its connection has closed.
func (h holder) subject() string { return "weft.holders." + h.id }

// prober finds out that a holder's process has died, which is sooner than its lease runs out.
type prober struct {
	conn        *nats.Conn
	reconnects  uint64
	reconnected time.Time // when that number was last seen to rise
}

// dead reports false whenever it is in doubt. A holder that is slow or suspended keeps its connection, and so its lease.
func (p *prober) dead(ctx context.Context, h holder) bool {
	for range absences - 1 {
		if !p.absent(ctx, h) || retry.Pause(ctx, probeEvery) != nil {
			return false
		}
	}
	return p.absent(ctx, h)
}

// absent reports whether a holder has no connection, though its server is there to take one.
func (p *prober) absent(ctx context.Context, h holder) bool {
	if h.server == "" {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxLookInterval)
	defer cancel()
	_, err := p.conn.RequestWithContext(ctx, h.subject(), nil)
	steady := p.steady()
	return steady && errors.Is(err, nats.ErrNoResponders) && p.reaches(ctx, h.server)
}

// steady reports whether this copy's own connection has lasted.
func (p *prober) steady() bool {
	if n := p.conn.Stats().Reconnects; n != p.reconnects {
		p.reconnects, p.reconnected = n, time.Now()
	}
	return time.Since(p.reconnected) > reconnectTime
}

// reaches reports whether a server answers. The clients of one that has died or is cut off are absent too, and may be well.
func (p *prober) reaches(ctx context.Context, server string) bool {
	if p.conn.ConnectedClusterName() == "" { // a server that is alone has a new name at each start
		return true
	}
	request, err := json.Marshal(map[string]any{"server_name": server, "exact_match": true, "include_unused": true})
	if err == nil {
		_, err = p.conn.RequestWithContext(ctx, serverPingSubject, request)
	}
	return err == nil
}
