package nodemanager

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/backoff"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// processOrders is the manager's main loop. It returns when the session is stale or ctx ends.
//
// Pushes wait while a sync is in flight: its reply is right only for the containers that its request listed.
func (m *Manager) processOrders(ctx, lifetime context.Context, s *session) (err error) {
	var position uint64
	checkApps := time.NewTicker(checkAppsEvery)
	defer checkApps.Stop()
	for needsSync := true; ; {
		if needsSync {
			s.setPosition(position, m.containers.digest)
			if position, err = m.sync(ctx, lifetime, s); err != nil {
				return err
			}
			m.firstSync.Do(func() { m.allowStarts(lifetime) })
			needsSync = false
		}
		s.setPosition(position, m.containers.digest)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-s.stale:
			return err
		case <-m.reconnects:
			needsSync = true
		case <-checkApps.C:
			needsSync = len(m.appsWithFolders()) > 0
		case <-m.exits.acknowledged.ready:
			m.containers.release(m.exits.acknowledged.take())
		case first := <-m.pushes:
			// All that came during the last write to disk share the next.
			pushes := []*nats.Msg{first}
			for range len(m.pushes) {
				pushes = append(pushes, <-m.pushes)
			}
			var orders []*weftv1.Order
			orders, needsSync = m.readPushes(s, position, pushes)
			position += uint64(len(orders))
			m.applyOrders(lifetime, orders)
		}
	}
}

// readPushes returns the orders that follow on from position, and whether a sync is called for.
func (m *Manager) readPushes(s *session, position uint64, pushes []*nats.Msg) (orders []*weftv1.Order, needsSync bool) {
	for _, msg := range pushes {
		var push weftv1.Push
		if err := proto.Unmarshal(msg.Data, &push); err != nil {
			m.log.Warn("ignored a push that cannot be read", zap.Error(err))
			continue
		}
		if push.GetSession() != s.id || !s.acceptTerm(push.GetTerm()) {
			continue
		}
		end := push.GetPrevious() + uint64(len(push.GetOrders()))
		if push.GetPrevious() == position {
			orders, position = append(orders, push.GetOrders()...), end
		}
		needsSync = needsSync || push.GetSync() || end > position
	}
	return orders, needsSync
}

// sync makes the node agree with the tracker, and returns its new position.
func (m *Manager) sync(ctx, lifetime context.Context, s *session) (uint64, error) {
	for tries := 0; ; tries++ {
		m.containers.release(m.exits.acknowledged.take())
		request := &weftv1.SyncRequest{Session: s.id, Applications: m.appsWithFolders()}
		request.Containers, request.Stopping = m.containers.list()
		var reply weftv1.SyncReply
		if err := m.callUntilStale(ctx, "sync", request, &reply); err != nil {
			return 0, err
		}
		if !s.acceptTerm(reply.GetTerm()) {
			if err := retry.Pause(ctx, backoff.Default.Delay(tries)); err != nil {
				return 0, err
			}
			continue
		}
		m.applyOrders(lifetime, reply.GetOrders())
		m.removeAppFolders(reply.GetEndedApplications())
		if !reply.GetMore() {
			return reply.GetPosition(), nil
		}
	}
}

// applyOrders carries out orders. It records all their starts with one write to disk, before any of them runs.
func (m *Manager) applyOrders(lifetime context.Context, orders []*weftv1.Order) {
	var starting []*container
	for _, order := range orders {
		id, err := ids.ParseContainer(order.GetContainerId())
		if err != nil {
			m.log.Warn("ignored an order", zap.Error(err))
			continue
		}
		c := m.containers.byID[id]
		switch {
		case order.GetResize() != nil:
			if c != nil {
				c.resize(resource.FromProto(order.GetResize()))
			}
		case order.GetSuccessor() != nil:
			if c == nil {
				m.queueSuccessor(m.containers.add(lifetime, id), order.GetSuccessor())
			}
		case order.GetStart() == nil:
			m.stopOrRecall(lifetime, id, order.GetRecall())
		case c == nil || m.successors.remove(c, unqueued):
			if c == nil {
				c = m.containers.add(lifetime, id)
			}
			c.order = order.GetStart()
			if c.folder, err = m.store.Begin(id, nil); err != nil {
				m.exits.add(c, unrecordedExit(err), 0)
			} else {
				starting = append(starting, c)
			}
		}
	}
	if len(starting) == 0 {
		return
	}
	err := m.store.Sync()
	for _, c := range starting {
		if err != nil {
			m.goroutines.Go(func() { m.finalize(lifetime, c, store.Start{}, unrecordedExit(err), m.shipOutput(c, store.Start{})) })
		} else {
			m.goroutines.Go(func() { m.runContainer(lifetime, c) })
		}
	}
}

// stopOrRecall carries out an order to stop a container, or to return a successor.
func (m *Manager) stopOrRecall(lifetime context.Context, id ids.Container, recall bool) {
	c := m.containers.byID[id]
	switch {
	case c == nil && recall:
		c = m.containers.add(lifetime, id)
		m.exits.addReturned(c)
	case c == nil:
		c = m.containers.add(lifetime, id)
		m.exits.add(c, abortedExit(errOrdered), 0)
	case m.successors.remove(c, returned):
		m.exits.addReturned(c)
	case recall && !m.successors.wasReturned(c):
		return // it has started, as the exit of its predecessor will say
	}
	m.containers.stop(c)
}

func unrecordedExit(err error) store.Exit {
	return failedExit(nodeFault{fmt.Errorf("record its start: %w", err)})
}
