package relay

import (
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/yarn/shuffle"
)

const (
	// maxHTTPConnections is above what the shuffle serves at once, so that a reducer is told to come back before one is cut off.
	maxHTTPConnections = 1024
	requestTime        = 10 * time.Second
)

// speaksHTTP looks at a caller's first byte, and leaves it to be read. Hadoop's RPC begins with "hrpc", and HTTP with a capital.
func speaksHTTP(conn *net.TCPConn) (bool, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false, err
	}
	var first [1]byte
	err = errors.Join(conn.SetReadDeadline(time.Now().Add(requestTime)), raw.Read(func(fd uintptr) (done bool) {
		_, _, err := syscall.Recvfrom(int(fd), first[:], syscall.MSG_PEEK) // the next read meets any other failure again
		return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
	}), conn.SetReadDeadline(time.Time{}))
	return first[0] >= 'A' && first[0] <= 'Z', err
}

// httpServer serves the connections that it is handed. It is its own listener.
type httpServer struct {
	server  *http.Server
	address net.Addr
	handed  chan net.Conn
	closed  chan struct{}
	open    atomic.Int32
}

func newHTTPServer(address net.Addr, mapOutput http.Handler, log *zap.Logger) *httpServer {
	routes := http.NewServeMux()
	routes.Handle(shuffle.Path, mapOutput)
	s := &httpServer{address: address, handed: make(chan net.Conn), closed: make(chan struct{})}
	s.server = &http.Server{
		Handler: routes, ErrorLog: zap.NewStdLog(log), MaxHeaderBytes: 64 << 10, ReadTimeout: requestTime, WriteTimeout: time.Minute,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				s.open.Add(-1)
			}
		},
	}
	s.server.SetKeepAlivesEnabled(false) // or idle reducers would use up the connections
	return s
}

// run serves until stop.
func (s *httpServer) run() { _ = s.server.Serve(s) } // its listener fails only by being closed

func (s *httpServer) stop() { _ = s.server.Close() }

// take serves a connection, or closes it.
func (s *httpServer) take(conn net.Conn) error {
	open := s.open.Add(1)
	if open > maxHTTPConnections {
		s.open.Add(-1)
		conn.Close()
		return errors.New("it has as many reducers as it takes")
	}
	select {
	case s.handed <- conn:
	case <-s.closed:
		conn.Close()
	}
	return nil
}

// Accept implements [net.Listener].
func (s *httpServer) Accept() (net.Conn, error) {
	select {
	case conn := <-s.handed:
		return conn, nil
	case <-s.closed:
		return nil, net.ErrClosed
	}
}

// Close implements [net.Listener]. The server calls it once.
func (s *httpServer) Close() error {
	close(s.closed)
	return nil
}

// Addr implements [net.Listener].
func (s *httpServer) Addr() net.Addr { return s.address }
