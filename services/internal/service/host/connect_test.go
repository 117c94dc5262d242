package host_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

// doorman refuses so many clients, and lets the next in.
type doorman struct{ refusals atomic.Int32 }

func (d *doorman) Check(server.ClientAuthentication) bool { return d.refusals.Add(-1) < 0 }

func TestARefusalIsBelievedTheSecondTime(t *testing.T) {
	var door doorman
	cfg := config.Config{URL: natstest.Start(t, func(o *server.Options) { o.CustomClientAuthentication = &door }).ConnectedUrl()}
	for refusals, want := range map[int32]error{1: nil, 2: nats.ErrAuthorization} {
		door.refusals.Store(refusals)
		conn, err := host.Dial(cfg, auth.Yarn, nats.Token("any"), "_INBOX.test", zap.NewNop())
		if conn.Close(); !errors.Is(err, want) {
			t.Errorf("%d refusals give %v, want %v", refusals, err, want)
		}
	}
}
