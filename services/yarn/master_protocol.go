package yarn

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/yarn/internal/ipc"
	"github.com/weftrm/weft/services/yarn/internal/session"
	"github.com/weftrm/weft/services/yarn/internal/tokens"
	"github.com/weftrm/weft/services/yarn/internal/wire"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const masterProtocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"

// masterServer also gets what masters send to nodes, whose listeners pass it on.
func (s *Service) masterServer() *ipc.Server {
	server := &ipc.Server{Password: s.mint.Password, Log: s.log}
	route(server, masterProtocol, "registerApplicationMaster", asMaster, s.register)
	route(server, masterProtocol, "allocate", asMaster, s.allocate)
	route(server, masterProtocol, "finishApplicationMaster", asMaster, s.finish)
	s.routeNodes(server)
	return server
}

func asMaster(_ context.Context, from ipc.Caller) (tokens.Identity, error) {
	who, err := tokens.Identify(from.Token)
	if err == nil && who.Node != nil {
		err = ipc.Throw(ipc.InvalidToken, "this call needs a master's own token, and not that for a node")
	}
	return who, err
}

// session tells a master to shut down if its application is no more.
func (s *Service) session(ctx context.Context, who tokens.Identity) (*session.Session, error) {
	master, err := s.masters.of(ctx, who)
	return master, orMissing(ipc.AttemptNotFound, err)
}

func (s *Service) register(ctx context.Context, who tokens.Identity, r *hadooppb.RegisterRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err != nil {
		return nil, err
	}
	return master.Register(ctx, who.Key, r)
}

func (s *Service) allocate(ctx context.Context, who tokens.Identity, r *hadooppb.AllocateRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err != nil {
		return nil, err
	}
	reply, err := master.Allocate(ctx, r)
	return reply, orMissing(ipc.AttemptNotFound, err)
}

func (s *Service) finish(ctx context.Context, who tokens.Identity, r *hadooppb.FinishRequest) (proto.Message, error) {
	master, err := s.session(ctx, who)
	if err == nil {
		err = master.Finish(ctx, r)
	}
	if errors.Is(err, apierr.Stale) { // as it is for a repeat
		err = nil
	}
	return &hadooppb.Done{Done: new(true)}, err
}

// welcome gives a master's launcher what the NodeManager would have.
func (s *Service) welcome(ctx context.Context, id ids.Attempt, _ *hadooppb.Empty) (proto.Message, error) {
	reader, err := s.users.reader()
	if err != nil {
		return nil, err
	}
	app, err := reader.show(ctx, id.App)
	if err != nil {
		return nil, err
	}
	owner, err := s.users.get(ids.User(app.GetUser()))
	if err != nil {
		return nil, apierr.New(apierr.Forbidden, "", "%v", err)
	}
	view, err := s.nodes.View(ctx, reader.Conn, app.GetMasterNode())
	if err != nil {
		return nil, err
	}
	return &hadooppb.WelcomeReply{
		Token: s.mint.Token(tokens.Identity{Attempt: id, User: owner.name, Key: s.mint.Key()}),
		Node:  view.ID(app.GetMasterNode()), SubmittedAt: wire.Millis(app.GetSubmittedAt()),
	}, nil
}

// pagesOf returns where the proxy finds the pages of an application's master.
func (s *Service) pagesOf(ctx context.Context, id ids.App) (*url.URL, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	reader, err := s.users.reader()
	if err != nil {
		return nil, err
	}
	app, err := reader.show(ctx, id)
	if err != nil {
		return nil, err
	}
	if pages := s.about(app).Pages; pages != nil {
		return pages, nil
	}
	return nil, fmt.Errorf("%s is %s, and has no master that serves pages; see `weft app show %[1]s`", id, app.GetState())
}
