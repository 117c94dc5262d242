// Package ipc owns the server's side of Hadoop's RPC: frames, authentication by token, and exceptions.
// It knows nothing of YARN's calls, or of Weft.
package ipc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
	"github.com/weftrm/weft/services/internal/service/retry"
)

const (
	// maxConnections is how many a server holds. One more is closed at once, and its client tries again.
	maxConnections = 16_384

	acceptPause = 100 * time.Millisecond
)

// Server serves calls on one port. Add every route before [Server.Serve].
type Server struct {
	// Password, if set, makes the port take only tokens. It returns the one that goes with an identifier.
	Password func(identifier []byte) ([]byte, error)
	Log      *zap.Logger

	routes map[route]func(context.Context, Caller, frame) (proto.Message, error)
}

type route struct{ protocol, method string }

// Caller is who is at the other end of a connection.
type Caller struct {
	User  string // a bare claim
	Token []byte // the identifier of the token that it has proved to hold, if any
}

// Route serves one method. A nil reply is an empty one.
func Route[M any, Q interface {
	*M
	proto.Message
}](s *Server, protocol, method string, handle func(context.Context, Caller, Q) (proto.Message, error),
) {
	if s.routes == nil {
		s.routes = map[route]func(context.Context, Caller, frame) (proto.Message, error){}
	}
	s.routes[route{protocol, method}] = func(ctx context.Context, caller Caller, rest frame) (proto.Message, error) {
		request := Q(new(M))
		if err := rest.next(request); err != nil {
			return nil, err
		}
		return handle(ctx, caller, request)
	}
}

// Serve closes the listener and every connection when ctx ends, and returns when all calls have.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	var connections sync.WaitGroup
	defer connections.Wait()
	room := make(chan struct{}, maxConnections)
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as too many open files
			s.Log.Warn("cannot accept a connection", zap.Error(err))
			_ = retry.Pause(ctx, acceptPause)
			continue
		}
		select {
		case room <- struct{}{}:
			connections.Go(func() {
				(&connection{s, socket, bufio.NewReader(socket)}).serve(ctx)
				<-room
			})
		default:
			socket.Close()
		}
	}
}

func (s *Server) call(ctx context.Context, caller Caller, rest frame) (reply proto.Message, err error) {
	var method hadooppb.Method
	if err := rest.next(&method); err != nil {
		return nil, err
	}
	handle := s.routes[route{method.GetProtocol(), method.GetName()}]
	if handle == nil {
		return nil, Throw(noSuchMethod, "Weft does not serve %.80q of %.120q on this port; its docs/moving/yarn.md lists what works", method.GetName(), method.GetProtocol())
	}
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("a call panicked", zap.String("method", method.GetName()), zap.Any("cause", cause), zap.Stack("stack"))
			err = fmt.Errorf("the gateway failed on this call: %v", cause)
		}
	}()
	return handle(ctx, caller, rest)
}
