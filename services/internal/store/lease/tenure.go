package lease

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/service/retry"
)

// Tenure is one copy's time as leader. It is paused while the lease cannot be reached.
type Tenure struct {
	Term state.Term

	lease    *Lease
	id       string
	revision uint64

	mu       sync.Mutex
	renewed  time.Time     // when the last good renewal was sent
	resumed  time.Time     // when the tenure began, or last came out of a pause
	previous time.Duration // held before that
}

func newTenure(l *Lease, id string, revision uint64, asked time.Time) *Tenure {
	return &Tenure{Term: state.Term(revision), lease: l, id: id, revision: revision, renewed: asked, resumed: asked}
}

// Unbroken returns for how long the lease has been held without a pause, and 0 during one.
func (t *Tenure) Unbroken() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.renewed) > t.lease.period {
		return 0
	}
	return time.Since(t.resumed)
}

// Elapsed returns for how long the lease has been held in all. It stands still during a pause.
func (t *Tenure) Elapsed() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.elapsed()
}

func (t *Tenure) elapsed() time.Duration {
	return t.previous + min(time.Since(t.resumed), t.renewed.Add(t.lease.period).Sub(t.resumed))
}

// renew returns when another copy has the lease, or ctx ends.
func (t *Tenure) renew(ctx context.Context) {
	l := t.lease
	for every := l.period / 3; retry.Tick(ctx, every) == nil; {
		asked := time.Now()
		revision, err := l.claim(ctx, t.id, t.revision)
		if err == nil {
			t.revision, every = revision, l.period/3
			t.extend(asked)
			continue
		}
		every = l.lookEvery()
		// A write of unknown fate may have moved the revision. A read from a replica that is behind proves nothing.
		if revision, current, err := l.read(ctx); err == nil && current.id == t.id {
			t.revision = revision
		} else if err == nil && revision >= t.revision {
			return
		}
	}
}

func (t *Tenure) extend(asked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.renewed) > t.lease.period {
		t.previous, t.resumed = t.elapsed(), asked
	}
	t.renewed = asked
}

// release lets a standby take over at once.
func (t *Tenure) release(ctx context.Context) {
	revision, current, err := t.lease.read(ctx)
	if err == nil && current.id == t.id {
		_, err = t.lease.write(ctx, holder{}, revision)
	}
	if err != nil {
		t.lease.log.Info("could not release the lease, so the next leader may have to wait it out", zap.Error(err))
	}
}
