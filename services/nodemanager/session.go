package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/backoff"
	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/digest"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/shared/apierr"
)

// session is one registration.
type session struct {
	id       uint64
	interval time.Duration // between heartbeats
	stale    chan error    // gets a report's refusal, if that says that the session is over

	// The rest is what a heartbeat says. It has a lock so that heartbeats need nothing of the loop.
	mu       sync.Mutex
	term     uint64
	position uint64
	digest   digest.Sum
}

func (m *Manager) register(ctx context.Context) (*session, error) {
	hostname, _ := os.Hostname() // it is used only in messages
	request := &weftv1.RegisterNodeRequest{
		MachineId: m.store.MachineID(), Host: hostname, Rack: m.cfg.Node.Rack, Capacity: m.cfg.Node.Capacity.Proto(),
		Partition: m.cfg.Node.Partition, Attributes: m.cfg.Node.Attributes, WeftVersion: host.Version(),
	}
	for tries := 0; ; tries++ {
		var err error
		if request.Incarnation, err = m.store.NextIncarnation(); err != nil {
			return nil, fmt.Errorf("record a new incarnation: %w", err)
		}
		request.Problem = m.problem()
		var reply weftv1.RegisterNodeReply
		err = m.link.Call(ctx, "register", request, &reply)
		if err == nil {
			m.log.Info("registered", zap.Uint64("incarnation", request.GetIncarnation()), zap.Stringer("capacity", m.cfg.Node.Capacity))
			return &session{
				id: reply.GetSession(), term: reply.GetTerm(), stale: make(chan error, 1),
				interval: time.Duration(max(reply.GetHeartbeatMs(), 1)) * time.Millisecond,
			}, nil
		}
		if !errors.Is(err, apierr.Stale) {
			err = fmt.Errorf("register the node %s: %w", m.cfg.Node.Name, err)
			if errors.Is(err, apierr.Invalid) || errors.Is(err, apierr.Limit) { // but a name that is in use is free once its holder expires
				err = host.BadSetting(err)
			}
			return nil, err
		}
		// The reply to an earlier try was lost, and that registration has expired since.
		if err := retry.Pause(ctx, backoff.Default.Delay(tries)); err != nil {
			return nil, err
		}
	}
}

// background runs f until stop is called, which waits for it and may be repeated.
func background(lifetime context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(lifetime)
	var wg sync.WaitGroup
	wg.Go(func() { f(ctx) })
	return func() {
		cancel()
		wg.Wait()
	}
}

func (m *Manager) sendHeartbeats(ctx context.Context, s *session) {
	ticker := time.NewTicker(s.interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.sendHeartbeat(s, false)
		}
	}
}

func (m *Manager) sendHeartbeat(s *session, stopping bool) {
	beat := s.heartbeat()
	beat.Problem, beat.ClockMs, beat.Stopping = m.problem(), time.Now().UnixMilli(), stopping
	if err := m.link.Publish("heartbeat", beat); err != nil {
		m.log.Warn("could not send a heartbeat", zap.Error(err))
	}
}

func (s *session) heartbeat() *weftv1.Heartbeat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &weftv1.Heartbeat{Session: s.id, Term: s.term, Position: s.position, Digest: uint64(s.digest), WeftVersion: host.Version()}
}

// setPosition sets what heartbeats say of the orders that the node has applied.
func (s *session) setPosition(position uint64, sum digest.Sum) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.position, s.digest = position, sum
}

// acceptTerm notes a tracker's term, and reports whether none that was seen is higher.
func (s *session) acceptTerm(term uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term = max(s.term, term)
	return term == s.term
}

// callUntilStale repeats a request until it succeeds, the session is stale or ctx ends. Any other refusal is
// a fault in Weft, and no reason to kill containers.
func (m *Manager) callUntilStale(ctx context.Context, op string, request proto.Message, reply rpc.Reply) error {
	for tries := 0; ; tries++ {
		err := m.link.Call(ctx, op, request, reply)
		if err == nil || errors.Is(err, apierr.Stale) || ctx.Err() != nil {
			return err
		}
		m.log.Error("the tracker refused a request; trying again", zap.String("request", op), zap.Error(err))
		if err := retry.Pause(ctx, backoff.Default.Delay(tries)); err != nil {
			return err
		}
	}
}

// problem says why the node should get no new containers, if it should not.
func (m *Manager) problem() string { return m.health.Problem(m.launcher.accounts.Problem()) }
