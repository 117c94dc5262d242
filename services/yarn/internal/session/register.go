package session

import (
	"context"
	"errors"
	"math"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/yarn/internal/counts"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

var errConstraints = ipc.Throw(ipc.BadResources, "Weft's Hadoop gateway does not support placement constraints or scheduling requests; use plain container requests")

// Register may be repeated until the first allocate.
func (s *Session) Register(ctx context.Context, key tokens.Key, r *hadooppb.RegisterRequest) (*hadooppb.RegisterReply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(r.GetPlacementConstraints()) > 0:
		return nil, errConstraints
	case s.registration != nil && s.welcome != nil:
		return s.welcome, nil
	case s.registration != nil:
		return nil, ipc.Throw(ipc.BadMasterRequest, "Application Master is already registered : %s", s.Attempt.App) // clients match these words
	}
	about := About{Host: r.GetHost(), Port: r.GetRpcPort(), Pages: pagesOf(r.GetTrackingUrl())}
	request := &weftv1.RegisterRequest{RpcPort: min(max(about.Port, 0), math.MaxUint16)}
	if about.Pages != nil {
		request.TrackingUrl = s.gateway.Link(s.Attempt.App)
	}
	left, err := s.registerAllPages(ctx, request)
	if err != nil {
		return nil, err
	}
	var shown weftv1.ShowAppReply
	if err := s.user.Call(ctx, "app-show", &weftv1.ShowAppRequest{ApplicationId: s.Attempt.App.String()}, &shown); err != nil {
		return nil, err
	}
	var named []string
	for _, c := range left.GetContainers() {
		named = append(named, c.GetNode())
	}
	view, err := s.gateway.Nodes.View(ctx, s.user, named...)
	if err != nil {
		return nil, err
	}
	s.about.Store(&about)
	s.registration = &registration{
		keeps: shown.GetApplication().GetKeepContainers(), view: view, blacklist: blacklist{serial: left.GetBlacklist().GetSerial(), unsent: left.GetBlacklist() != nil},
		seen: left.GetCursor(), read: left.GetCursor(), stored: [2]string{left.GetCursor(), left.GetCursor()}, serial: checkpointOf(left).GetSerial(),
		last: &hadooppb.AllocateReply{}, next: &hadooppb.AllocateReply{}, masterKey: key,
		hidden: map[string]bool{}, requests: map[string]counts.Grant{}, resizes: map[string]*hadooppb.UpdateRequest{},
		doomed: map[string]bool{}, nodeKeys: map[listener]tokens.Key{},
	}
	earlier := s.takeOver(left)
	s.welcome = &hadooppb.RegisterReply{
		Largest: wire.Resource(view.Largest), Queue: new(shown.GetApplication().GetQueue()), EarlierContainers: earlier, NodeTokens: s.nodeTokens(),
		Counted: []hadooppb.RegisterReply_Counted{hadooppb.RegisterReply_MEMORY, hadooppb.RegisterReply_CPU},
	}
	return s.welcome, nil
}

// registerAllPages returns every page of a Weft register as one.
func (s *Session) registerAllPages(ctx context.Context, request *weftv1.RegisterRequest) (*weftv1.RegisterReply, error) {
	all := &weftv1.RegisterReply{}
	for page := (&weftv1.RegisterReply{More: true}); page.GetMore(); request.Page = page.GetNextPage() {
		if err := s.master.Call(ctx, "register", request, page); err != nil {
			return nil, err
		}
		if request.GetPage() != "" { // these come with every page
			page.Cursor, page.Checkpoint, page.Blacklist, page.Files = "", nil, nil, nil
		}
		proto.Merge(all, page)
	}
	return all, nil
}

// takeOver withdraws the asks of earlier sessions, and returns the containers that earlier attempts have left running.
func (s *Session) takeOver(left *weftv1.RegisterReply) (earlier []*hadooppb.Container) {
	var last ids.Ask
	for _, run := range left.GetSeenAsks() {
		last = max(last, ids.Ask(run.GetLast()))
	}
	s.table = counts.New(last)
	for _, ask := range left.GetOpenAsks() {
		s.cancels = append(s.cancels, ask.GetId())
	}
	for _, c := range left.GetContainers() {
		switch {
		case idOf(c.GetId()).Attempt == s.Attempt:
			s.mention(c.GetNode()) // the key of its token may roll
		case s.keeps && c.GetLaunched():
			earlier = append(earlier, s.container(c))
		default:
			s.discard(c)
		}
	}
	return earlier
}

func checkpointOf(r *weftv1.RegisterReply) *hadooppb.Checkpoint {
	var checkpoint hadooppb.Checkpoint
	if proto.Unmarshal(r.GetCheckpoint(), &checkpoint) != nil { // then another kind of master wrote it
		return nil
	}
	return &checkpoint
}

// resume answers an allocate that comes before a register. Its response id is the only sign of whether the
// last gateway's last reply arrived, and the master resets it when it registers, so that is settled here.
func (s *Session) resume(ctx context.Context, responseID int32) error {
	unregistered := ipc.Throw(ipc.NotRegistered, "%s has not registered with this gateway, which may have restarted", s.Attempt)
	if err := s.change(ctx, &weftv1.AllocateRequest{}); errors.Is(err, apierr.Conflict) {
		return unregistered
	} else if err != nil {
		return err
	}
	var left weftv1.RegisterReply
	if err := s.master.Call(ctx, "register", &weftv1.RegisterRequest{}, &left); err != nil {
		return err
	}
	was, cursor := checkpointOf(&left), left.GetCursor()
	if was.GetAttempt() == s.Attempt.Number && responseID >= was.GetResponseId() {
		cursor = was.GetCursor()
	}
	if err := s.change(ctx, &weftv1.AllocateRequest{Commit: commit(cursor, &hadooppb.Checkpoint{Serial: new(was.GetSerial() + 1)})}); err != nil {
		return err
	}
	return unregistered
}

func commit(cursor string, checkpoint *hadooppb.Checkpoint) *weftv1.Commit {
	data, _ := proto.Marshal(checkpoint) // it has no required field, and no text that is checked
	return &weftv1.Commit{Cursor: cursor, Checkpoint: data, Serial: checkpoint.GetSerial()}
}
