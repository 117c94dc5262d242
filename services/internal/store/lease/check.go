package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// checkPatience is how long a leader has to answer a check.
const checkPatience = 1500 * time.Millisecond

// Check reports whether a service has a leader that answers. It is for people, and decides nothing: unlike a
// standby, it probes only once, so a leader that is reconnecting is DOWN for that moment.
func Check(ctx context.Context, js jetstream.JetStream, service string) (weftv1.ServiceHealth_State, error) {
	kv, err := js.KeyValue(ctx, Bucket)
	var entry jetstream.KeyValueEntry
	if err == nil {
		entry, err = kv.Get(ctx, service)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) {
		return weftv1.ServiceHealth_DOWN, nil
	} else if err != nil {
		return weftv1.ServiceHealth_UNKNOWN, fmt.Errorf("read the lease of %s: %w", service, err)
	}
	leader := parseHolder(entry.Value())
	switch {
	case leader.id == "":
		return weftv1.ServiceHealth_DOWN, nil
	case leader.server == "":
		return weftv1.ServiceHealth_UNKNOWN, nil
	}
	probe, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	switch _, err = js.Conn().RequestWithContext(probe, leader.subject(), nil); {
	case err == nil:
		return weftv1.ServiceHealth_UP, nil
	case errors.Is(err, nats.ErrNoResponders):
		return weftv1.ServiceHealth_DOWN, nil
	case probe.Err() != nil && ctx.Err() == nil:
		return weftv1.ServiceHealth_HUNG, nil
	}
	return weftv1.ServiceHealth_UNKNOWN, fmt.Errorf("probe the leader of %s: %w", service, err)
}
