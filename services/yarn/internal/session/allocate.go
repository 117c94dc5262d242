package session

import (
	"context"
	"maps"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/services/yarn/relay"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxCounts = 100_000 // that one master has

	// What goes into one of Weft's requests.
	batchItems = 2000
	batchBytes = 512 << 10
)

// Allocate may be repeated, and so may one that has failed.
func (s *Session) Allocate(ctx context.Context, r *hadooppb.AllocateRequest) (*hadooppb.AllocateReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch id := r.GetResponseId(); {
	case s.registration == nil:
		return nil, s.resume(ctx, id)
	case s.last.ResponseId != nil && nextResponseID(id) == s.last.GetResponseId():
		return s.last, nil
	case id != s.last.GetResponseId():
		return nil, ipc.Throw(ipc.BadMasterRequest, "Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d, but get %d",
			s.Attempt, s.last.GetResponseId(), id) // clients parse these words
	}
	s.welcome = nil
	if err := s.apply(ctx, r); err != nil {
		return nil, err
	}
	if err := s.reconcile(ctx); err != nil {
		return nil, err
	}
	s.next.ResponseId = new(nextResponseID(r.GetResponseId()))
	if err := s.saveCheckpoint(ctx); err != nil {
		return nil, err
	}
	s.last, s.next, s.seen = s.reply(), &hadooppb.AllocateReply{}, s.read // the next call will show that it arrived
	return s.last, nil
}

func nextResponseID(responseID int32) int32 { return (responseID + 1) & math.MaxInt32 }

// apply takes in all that the master says.
func (s *Session) apply(ctx context.Context, r *hadooppb.AllocateRequest) error {
	view, err := s.gateway.Nodes.View(ctx, s.user)
	if err != nil {
		return err
	}
	s.view = view
	if err := s.validate(r); err != nil {
		return err
	}
	for batch := range slices.Chunk(r.GetReleases(), batchItems) {
		var request weftv1.AllocateRequest
		for _, id := range batch {
			request.Releases = append(request.Releases, wire.Container(id).String())
		}
		if err := s.change(ctx, &request); err != nil {
			return refusal(ipc.BadRelease, err)
		}
	}
	if err := s.resize(ctx, r.GetUpdates()); err != nil {
		return refusal(ipc.BadResources, err)
	}
	if err := s.updateBlacklist(ctx, r.GetBlacklist()); err != nil {
		return refusal(ipc.BadBlacklist, err)
	}
	for _, count := range r.GetCounts() {
		s.table.Set(count)
	}
	about := s.About()
	about.Progress = 0
	if r.GetProgress() > 0 { // so written to catch NaN
		about.Progress = min(r.GetProgress(), 1)
	}
	if r.GetTrackingUrl() != "" {
		about.Pages = pagesOf(r.GetTrackingUrl())
	}
	s.about.Store(&about)
	return nil
}

func (s *Session) validate(r *hadooppb.AllocateRequest) error {
	if len(r.GetSchedulingRequests()) > 0 {
		return errConstraints
	}
	if len(r.GetCounts()) == 0 {
		return nil
	}
	held := s.table.Size()
	for _, count := range r.GetCounts() {
		if count.GetCount() < 0 || count.GetPlace() == "" {
			return ipc.Throw(ipc.BadResources, "a request needs a host, a rack or *, and a count of 0 or more, not %.200q and %d", count.GetPlace(), count.GetCount())
		}
		if count.GetCount() == 0 {
			continue
		}
		if !s.table.Holds(count) {
			held++
		}
		if held > maxCounts {
			return ipc.Throw(ipc.BadResources, "the master would have more than %d counts by size, host and rack, which is the limit; ask in steps", maxCounts)
		}
		if err := s.view.Fits(count.GetSize()); err != nil {
			return err
		}
	}
	return nil
}

// reconcile makes the asks fit the counts. Those that are too many are withdrawn, and what they were granted
// until then is read, before any is made in their place. So are the ends of what is given back, which a later
// session would not know to hide.
func (s *Session) reconcile(ctx context.Context) error {
	for first := true; first || len(s.cancels)+len(s.releases) > 0; first = false {
		if err := s.flush(ctx); err != nil {
			return err
		}
		if err := s.readUpdates(ctx); err != nil {
			return err
		}
		for _, c := range s.table.Surplus(s.view) {
			s.discard(c)
		}
		s.cancels = s.table.Cancels()
	}
	s.asks = s.table.Asks(s.view)
	for _, ask := range s.asks {
		ask.Attributes = map[string]string{relay.Flag: "true"}
	}
	return s.flush(ctx)
}

// discard gives back a container that the master has not heard of.
func (s *Session) discard(c *weftv1.Container) {
	s.hidden[c.GetId()], s.releases = true, append(s.releases, c.GetId())
}

// flush sends the changes that the cluster has not acknowledged.
func (s *Session) flush(ctx context.Context) error {
	for len(s.cancels)+len(s.releases) > 0 {
		cancels, releases := min(len(s.cancels), batchItems), min(len(s.releases), batchItems)
		if err := s.change(ctx, &weftv1.AllocateRequest{Cancels: s.cancels[:cancels], Releases: s.releases[:releases]}); err != nil {
			return err
		}
		s.cancels, s.releases = s.cancels[cancels:], s.releases[releases:]
	}
	var failure error
	for len(s.asks) > 0 {
		n := 0
		for bytes := 0; n < min(len(s.asks), batchItems) && bytes < batchBytes; n++ {
			bytes += proto.Size(s.asks[n])
		}
		if err := s.change(ctx, &weftv1.AllocateRequest{Asks: s.asks[:n]}); refused(err) {
			failure = refusal(ipc.BadResources, err)
			for _, ask := range s.asks[:n] {
				s.table.Refused(ids.Ask(ask.GetId()))
			}
		} else if err != nil {
			return err
		}
		s.asks = s.asks[n:]
	}
	return failure
}

// saveCheckpoint commits what the master has seen, and stores what the coming reply adds to that.
func (s *Session) saveCheckpoint(ctx context.Context) error {
	now := [2]string{s.seen, s.read}
	if now == s.stored {
		return nil
	}
	s.serial++
	checkpoint := &hadooppb.Checkpoint{Attempt: &s.Attempt.Number, ResponseId: s.next.ResponseId, Cursor: &s.read, Serial: &s.serial}
	err := s.change(ctx, &weftv1.AllocateRequest{Commit: commit(s.seen, checkpoint)})
	if err == nil {
		s.stored = now
	}
	return err
}

// reply completes the next one. It cannot fail, so grants and tokens count as sent only if they are.
func (s *Session) reply() *hadooppb.AllocateReply {
	reply := s.next
	for _, grant := range s.table.Deliver(s.view) {
		s.requests[grant.GetId()] = grant
		reply.Granted = append(reply.Granted, s.container(grant.Container))
	}
	for _, status := range reply.GetCompleted() {
		delete(s.requests, wire.Container(status.GetId()).String())
	}
	if len(s.doomed) > 0 {
		var contract hadooppb.AllocateReply_Preemption_Contract
		for _, id := range slices.Sorted(maps.Keys(s.doomed)) {
			contract.Victims = append(contract.Victims, &hadooppb.AllocateReply_Preemption_Victim{Id: wire.ContainerID(idOf(id))})
		}
		reply.Preemption = &hadooppb.AllocateReply_Preemption{Strict: &contract}
	}
	reply.Nodes, reply.NodeTokens = new(int32(s.view.Running)), s.nodeTokens()
	if key := s.gateway.Mint.Key(); key != s.masterKey {
		s.masterKey, reply.MasterToken = key, s.gateway.Mint.Token(tokens.Identity{Attempt: s.Attempt, User: s.User, Key: key})
	}
	return reply
}

// listener is where a master calls a node. One that restarts may have another, which needs a token of its own.
type listener struct {
	host string
	port int32
}

// mention returns a node's id, and notes that the master needs a token for it.
func (s *Session) mention(node string) *hadooppb.NodeID {
	id := s.view.ID(node)
	at := listener{id.GetHost(), id.GetPort()}
	if _, known := s.nodeKeys[at]; !known {
		s.nodeKeys[at] = 0
	}
	return id
}

// nodeTokens returns those that the master lacks under the present key.
func (s *Session) nodeTokens() (fresh []*hadooppb.NodeToken) {
	key := s.gateway.Mint.Key()
	for at, sent := range s.nodeKeys {
		if sent != key {
			id := &hadooppb.NodeID{Host: new(at.host), Port: new(at.port)}
			s.nodeKeys[at] = key
			fresh = append(fresh, &hadooppb.NodeToken{Node: id, Token: s.gateway.Mint.Token(tokens.Identity{Attempt: s.Attempt, User: s.User, Node: id, Key: key})})
		}
	}
	return fresh
}
