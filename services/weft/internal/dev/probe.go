package dev

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// startTime allows for replaying a long journal.
	startTime = 5 * time.Minute

	// Nothing announces a new subscriber, but to ask for one that is not there costs microseconds.
	probeInterval = 2 * time.Millisecond
	probeTimeout  = time.Second
)

// probe finds out when a cluster is ready, from outside, as its callers would.
type probe struct {
	user, node caller
	tracker    *nats.Conn
	syncs      *nats.Subscription
}

type caller struct {
	*nats.Conn
	prefix string // of its subjects
}

func connect[C ~string](url, creds string, role bus.Role[C], name C) (caller, error) {
	conn, err := nats.Connect(url, nats.UserCredentials(creds), nats.CustomInboxPrefix(role.Inbox(ids.Token(name))))
	return caller{conn, role.Subject(ids.Token(name), "")}, err
}

func newProbe(url string, creds auth.Folder, user ids.User, node ids.Node) (*probe, error) {
	var (
		p    probe
		errs [3]error
	)
	p.user, errs[0] = connect(url, creds.User(user), bus.Client, user)
	p.node, errs[1] = connect(url, creds.Node(node), bus.Node, node)
	p.tracker, errs[2] = nats.Connect(url, nats.UserCredentials(creds.Service(auth.ResourceTracker, auth.Edge)))
	if err := errors.Join(errs[:]...); err != nil {
		p.close()
		return nil, fmt.Errorf("connect to NATS with the credentials in %s: %w", creds, err)
	}
	var err error
	if p.syncs, err = p.tracker.SubscribeSync(bus.Node.Subject("*", "sync")); err == nil {
		err = p.tracker.Flush()
	}
	if err != nil {
		p.close()
		return nil, fmt.Errorf("listen for nodes: %w", err)
	}
	return &p, nil
}

func (p *probe) close() {
	p.user.Close()
	p.node.Close()
	p.tracker.Close()
}

// services waits until each service answers, but for the scheduler, which serves no caller.
func (p *probe) services(ctx context.Context, web bool) error {
	for _, check := range []struct {
		service auth.Service
		caller  caller
		op      string
	}{
		{auth.ClientAPI, p.user, "node-list"},
		{auth.HistoryWriter, p.user, "history-read"},
		{auth.AppMaster, p.user, "credentials"},
		{auth.ResourceTracker, p.node, "report"},
		{auth.Web, p.user, "web-token"},
	} {
		if check.service == auth.Web && !web {
			continue
		}
		if err := check.caller.await(ctx, check.service, check.op); err != nil {
			return err
		}
	}
	return nil
}

// await sends an empty request until it is answered. A refusal is an answer.
func (c caller) await(ctx context.Context, service auth.Service, op string) error {
	if err := poll(ctx, func() bool { _, err := c.request(ctx, op, nil); return err == nil }); err != nil {
		return fmt.Errorf("wait for %s to answer: %w", service, err)
	}
	return nil
}

// applyQueues applies them as `weft queue apply` would, and waits for the scheduler's answer.
func (p *probe) applyQueues(ctx context.Context, config *weftv1.QueueConfig) error {
	var reply weftv1.Reply
	err := poll(ctx, func() bool {
		msg, err := p.user.request(ctx, "queue-apply", &weftv1.ApplyQueuesRequest{Config: config})
		return err == nil && proto.Unmarshal(msg.Data, &reply) == nil && !reply.GetError().GetRetry()
	})
	if err != nil {
		return err
	}
	return apierr.FromProto(reply.GetError())
}

// nodes waits until each has registered, which shows that the scheduler works. The list of nodes alone
// would not: after a crash it calls them RUNNING from the start. A node syncs only once it has registered.
func (p *probe) nodes(ctx context.Context, names []ids.Node) error {
	if err := p.node.await(ctx, auth.ResourceTracker, "report"); err != nil {
		return err
	}
	waiting := map[string]ids.Node{}
	for _, name := range names {
		bus.Node.AnnounceLeader(p.tracker, ids.Token(name)) // which ends the back-off of one that came before the tracker
		waiting[bus.Node.Subject(ids.Token(name), "sync")] = name
	}
	for len(waiting) > 0 {
		msg, err := p.syncs.NextMsgWithContext(ctx)
		if err != nil {
			return fmt.Errorf("wait for %s to register: %w", slices.Min(slices.Collect(maps.Values(waiting))), err)
		}
		delete(waiting, msg.Subject)
	}
	return nil
}

// listing waits until users see the nodes.
func (p *probe) listing(ctx context.Context, names []ids.Node) error {
	if err := poll(ctx, func() bool { return p.listed(ctx, names) }); err != nil {
		return fmt.Errorf("wait for %s to list the nodes: %w", auth.ClientAPI, err)
	}
	return nil
}

// listed says whether users see every node as registered, even if it is unhealthy or drained.
func (p *probe) listed(ctx context.Context, names []ids.Node) bool {
	running := map[ids.Node]bool{}
	for reply := (&weftv1.ListNodesReply{More: true}); reply.GetMore(); {
		msg, err := p.user.request(ctx, "node-list", &weftv1.ListNodesRequest{Page: reply.GetNextPage()})
		if err != nil || proto.Unmarshal(msg.Data, reply) != nil {
			return false
		}
		for _, node := range reply.GetNodes() {
			running[ids.Node(node.GetName())] = node.GetState() != weftv1.NodeState_LOST && node.GetState() != weftv1.NodeState_SHUTDOWN
		}
	}
	return !slices.ContainsFunc(names, func(name ids.Node) bool { return !running[name] })
}

func (c caller) request(ctx context.Context, op string, request proto.Message) (*nats.Msg, error) {
	body, err := proto.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return c.RequestWithContext(ctx, c.prefix+op, body)
}

func poll(ctx context.Context, ready func() bool) error {
	for !ready() {
		if err := retry.Pause(ctx, probeInterval); err != nil {
			return err
		}
	}
	return nil
}
