// Package natsserver runs a NATS server in this process, from the file that a stock one would read.
package natsserver

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/clusterdir"
	"github.com/weftrm/weft/services/internal/flock"
	"github.com/weftrm/weft/services/internal/yamlfile"
)

// Server is a running server.
type Server struct {
	nats    *server.Server
	options *server.Options
	log     *natsLog
	store   *flock.Lock
}

// Start returns once the server listens. One of several does not wait for the others.
// A configuration that cannot be used is a [*yamlfile.Error].
func Start(configPath string, log *zap.Logger) (*Server, error) { return start(configPath, false, log) }

// StartPrivate is [Start] for a server that takes clients only through [Server.InProcessConn].
func StartPrivate(configPath string, log *zap.Logger) (*Server, error) {
	return start(configPath, true, log)
}

func start(configPath string, private bool, log *zap.Logger) (*Server, error) {
	if err := clusterdir.Settle(filepath.Dir(configPath)); err != nil {
		return nil, err
	}
	options, err := server.ProcessConfigFile(configPath)
	if err == nil {
		err = checkClosed(options)
	}
	if err != nil {
		return nil, &yamlfile.Error{File: configPath, Err: err}
	}
	if options.NoSigs = true; private {
		options.DontListen, options.TLSConfig, options.HTTPPort = true, nil, 0
	}
	store, err := lockStore(cmp.Or(options.StoreDir, filepath.Dir(configPath)))
	if err != nil {
		return nil, err
	}
	srv, err := server.NewServer(options)
	if err != nil {
		return nil, errors.Join(&yamlfile.Error{File: configPath, Err: err}, store.Close())
	}
	done := make(chan struct{})
	s := &Server{srv, options, &natsLog{SugaredLogger: log.Named("nats").Sugar(), done: done, end: sync.OnceFunc(func() { close(done) })}, store}
	srv.SetLogger(s.log, options.Debug, false)
	srv.Start() // it returns when it listens, or has failed
	if srv.Addr() == nil && !private || s.log.fatal.Load() != nil {
		return nil, errors.Join(errors.New("NATS did not start"), s.Stop())
	}
	if err := loadAccounts(srv); err != nil {
		s.log.Warn(err) // it concerns only that account's clients, who are told when they come
	}
	return s, nil
}

// Port returns the port on which clients connect.
func (s *Server) Port() int { return s.nats.Addr().(*net.TCPAddr).Port }

// InProcessConn connects a client with no socket.
func (s *Server) InProcessConn() (net.Conn, error) { return s.nats.InProcessConn() }

// Done is closed when the server fails, or Stop is called. Stop then says why.
func (s *Server) Done() <-chan struct{} { return s.log.done }

// Stop hands on what the server leads, and returns once its store is closed.
func (s *Server) Stop() error {
	s.log.end()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	s.store.Close()
	if fatal := s.log.fatal.Load(); fatal != nil {
		return *fatal
	}
	return nil
}

// natsLog passes on the server's log. A fatal error ends the server, not the process.
type natsLog struct {
	*zap.SugaredLogger
	done  <-chan struct{}
	end   func()
	fatal atomic.Pointer[error]
}

func (l *natsLog) Noticef(format string, args ...any) { l.Infof(format, args...) }

func (l *natsLog) Tracef(format string, args ...any) { l.Debugf(format, args...) }

func (l *natsLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Errorf("NATS: %s", fmt.Sprintf(format, args...))))
	l.end()
}
