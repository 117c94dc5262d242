// Package lease picks the leader among the copies of a service.
//
// A lease is a key that its holder rewrites three times in each period. A standby that has seen no
// change for a whole period takes it by compare-and-set, and the revision of that write is its term.
// No two clocks are compared, and keys have no TTL, so an outage of NATS deposes nobody. A standby does not
// wait for a holder whose process has died, which it can tell because the holder's connection has closed.
//
// A lease only says who should lead. Safety comes from the terms, which the journal fences.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/store/streams"
)

// Bucket has one key for each service. Its value names the holder, or is empty.
const Bucket = "WEFT_LEASES"

// maxLookInterval bounds how long a lease that was released, or whose holder has died, goes unnoticed.
const maxLookInterval = 250 * time.Millisecond

// Lease is the right to lead one service.
type Lease struct {
	conn    *nats.Conn
	kv      jetstream.KeyValue
	prober  prober
	service string
	period  time.Duration
	log     *zap.Logger
}

// Open makes the bucket if it is missing.
func Open(ctx context.Context, js jetstream.JetStream, service string, period time.Duration, replicas int, log *zap.Logger) (*Lease, error) {
	kv, err := streams.EnsureBucket(ctx, js, jetstream.KeyValueConfig{Bucket: Bucket, Replicas: replicas}, log)
	return &Lease{conn: js.Conn(), kv: kv, prober: prober{conn: js.Conn()}, service: service, period: period, log: log}, err
}

// ErrStandDown in an error from a leader means that it gives up this tenure and may lead again.
var ErrStandDown = errors.New("standing down")

// Lead calls lead for each tenure that this copy wins, with a context that ends when the lease is lost.
// It returns when ctx ends, or when lead fails for any other cause than those and [ErrStandDown].
func (l *Lease) Lead(ctx context.Context, lead func(context.Context, *Tenure) error) error {
	for {
		if err := l.LeadOnce(ctx, lead); err != nil {
			return err
		}
	}
}

// LeadOnce is one round of [Lease.Lead].
func (l *Lease) LeadOnce(ctx context.Context, lead func(context.Context, *Tenure) error) error {
	self := holder{id: uuid.NewString()}
	probes, err := l.conn.Subscribe(self.subject(), func(probe *nats.Msg) { _ = probe.Respond(nil) }) // silence says the same, later
	if err != nil {
		return fmt.Errorf("listen for standbys: %w", err)
	}
	defer probes.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	tenure, err := l.acquire(ctx, self.id)
	if err != nil {
		return err
	}
	l.log.Info("leading", zap.Uint64("term", uint64(tenure.Term)))
	held, lose := context.WithCancel(ctx)
	renewed := make(chan struct{})
	go func() {
		defer close(renewed)
		defer lose()
		tenure.renew(held)
	}()
	err = lead(held, tenure)
	lost := held.Err() != nil
	lose()
	<-renewed
	tenure.release(context.WithoutCancel(ctx))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case lost || errors.Is(err, ErrStandDown):
		l.log.Warn("no longer leading", zap.Bool("lease_lost", lost), zap.Error(err))
		return retry.Pause(ctx, l.lookEvery()) // gives a standby its chance, and slows a loop of failures
	}
	return err
}

func (l *Lease) lookEvery() time.Duration { return min(l.period/12, maxLookInterval) }

func (l *Lease) acquire(ctx context.Context, id string) (*Tenure, error) {
	var seen uint64
	var since time.Time
	for {
		asked := time.Now()
		revision, current, err := l.read(ctx)
		if err != nil || revision != seen || !l.prompt(asked) {
			seen, since = revision, time.Now() // silence counts only while this copy can listen
		}
		// The holder is this copy if an earlier write of unknown fate went through.
		if err == nil && (current.id == "" || current.id == id || time.Since(since) > l.period || l.prober.dead(ctx, current)) {
			asked = time.Now()
			if revision, err = l.claim(ctx, id, revision); err == nil {
				return newTenure(l, id, revision, asked), nil
			}
			since = time.Now() // replicas answer reads during an election, when the holder cannot write either
		}
		if err := retry.Pause(ctx, l.lookEvery()); err != nil {
			return nil, err
		}
	}
}

// prompt reports whether a call was answered in time. One that was not may have sat out an outage.
func (l *Lease) prompt(asked time.Time) bool { return time.Since(asked) < l.period/3 }

func (l *Lease) read(ctx context.Context) (revision uint64, current holder, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.period/3)
	defer cancel()
	entry, err := l.kv.Get(ctx, l.service)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, holder{}, nil
	}
	if err != nil {
		return 0, holder{}, err
	}
	return entry.Revision(), parseHolder(entry.Value()), nil
}

// claim writes this copy as the holder, with the server that it is connected to now.
func (l *Lease) claim(ctx context.Context, id string, revision uint64) (uint64, error) {
	return l.write(ctx, holder{id, l.conn.ConnectedServerName()}, revision)
}

func (l *Lease) write(ctx context.Context, h holder, revision uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, max(l.period/3, time.Second))
	defer cancel()
	if revision == 0 {
		return l.kv.Create(ctx, l.service, h.value())
	}
	return l.kv.Update(ctx, l.service, h.value(), revision)
}
