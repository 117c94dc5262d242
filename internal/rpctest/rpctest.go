// Package rpctest gives the library's tests a real NATS server, on which they play the services.
package rpctest

import (
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"google.golang.org/protobuf/proto"
)

// Server lets anyone in, after its Refusals. It ends with its test.
type Server struct {
	URL      string
	Creds    string       // a file, for the user ann
	Refusals atomic.Int32 // how many of the next connections it turns away

	t      *testing.T
	port   int
	server *server.Server
	conn   *nats.Conn
}

// Start returns a server that is ready.
func Start(t *testing.T) *Server {
	s := &Server{t: t, port: server.RANDOM_PORT, Creds: filepath.Join(t.TempDir(), "ann.creds")}
	user := must(nkeys.CreateUser())
	claims := jwt.NewUserClaims(must(user.PublicKey()))
	claims.Name = "ann"
	creds := must(jwt.FormatUserConfig(must(claims.Encode(must(nkeys.CreateAccount()))), must(user.Seed())))
	if err := os.WriteFile(s.Creds, creds, 0o600); err != nil {
		t.Fatal(err)
	}
	s.start()
	t.Cleanup(s.stop)
	return s
}

// Restart drops every connection and every handler, and listens on the same port again.
func (s *Server) Restart() {
	s.stop()
	s.start()
}

// Check is for NATS to call.
func (s *Server) Check(server.ClientAuthentication) bool { return s.Refusals.Add(-1) < 0 }

func (s *Server) start() {
	s.server = must(server.NewServer(&server.Options{Host: "127.0.0.1", Port: s.port, NoSigs: true, MaxPayload: 2 << 20, CustomClientAuthentication: s}))
	s.server.Start()
	if !s.server.ReadyForConnections(time.Minute) {
		s.t.Fatal("NATS did not start")
	}
	s.URL, s.port = s.server.ClientURL(), s.server.Addr().(*net.TCPAddr).Port
	s.conn = must(nats.Connect(s.URL))
}

func (s *Server) stop() {
	s.conn.Close()
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// Handle serves one operation of any caller, a request at a time. A nil reply is one that is lost.
func Handle[M any, Q interface {
	*M
	proto.Message
}](s *Server, op string, handle func(Q) proto.Message) {
	must(s.conn.Subscribe("weft.v1.*.*."+op, func(msg *nats.Msg) {
		request := Q(new(M))
		if err := proto.Unmarshal(msg.Data, request); err != nil {
			s.t.Error(err)
		} else if reply := handle(request); reply != nil {
			_ = msg.Respond(must(proto.Marshal(reply))) // fails only once the test has ended
		}
	}))
	if err := s.conn.Flush(); err != nil {
		s.t.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
