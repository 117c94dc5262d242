// Package natsserver runs a NATS server in this process, from the file that a stock one would read.
// Unlike a stock one, it recovers by itself from a disk that has been full.
package natsserver

import (
	"cmp"
	"context"
	"errors"
	"net"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/system/flock"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

// Server is a running server.
type Server struct {
	configPath string
	private    bool
	log        *zap.SugaredLogger
	disk       disk
	lock       *flock.Lock
	port       int

	current atomic.Pointer[instance]
	full    atomic.Bool // it waits for room

	stop context.CancelFunc
	done chan struct{}
	err  error // why it ended, once done is closed
}

// instance is one start of NATS.
type instance struct {
	*server.Server
	options  *server.Options
	log      *natsLog
	ownLimit bool // the file gives no max_file_store
}

// Start returns once the server listens. One of several does not wait for the others.
// A configuration that cannot be used is a [*yamlfile.Error].
func Start(configPath string, log *zap.Logger) (*Server, error) { return start(configPath, false, log) }

// StartPrivate is [Start] for a server that takes clients only through [Server.InProcessConn]. It serves one
// command, so it does not wait out a full disk.
func StartPrivate(configPath string, log *zap.Logger) (*Server, error) {
	return start(configPath, true, log)
}

func start(configPath string, private bool, log *zap.Logger) (*Server, error) {
	if err := clusterdir.UpdatePaths(filepath.Dir(configPath)); err != nil {
		return nil, err
	}
	s := &Server{configPath: configPath, private: private, log: log.Named("nats").Sugar(), done: make(chan struct{})}
	options, err := s.readOptions()
	if err != nil {
		return nil, err
	}
	s.disk.dir = cmp.Or(options.StoreDir, filepath.Dir(configPath))
	if s.lock, err = lockStore(s.disk.dir); err != nil {
		return nil, host.BadFolder(err)
	}
	if err := s.boot(options); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if !private {
		s.port = s.current.Load().Addr().(*net.TCPAddr).Port
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() {
		defer close(s.done)
		s.err = s.supervise(ctx)
		s.shutDown(s.current.Load())
		s.lock.Close()
	}()
	return s, nil
}

func (s *Server) readOptions() (*server.Options, error) {
	options, err := server.ProcessConfigFile(s.configPath)
	if err == nil {
		err = checkClosed(options)
	}
	if err != nil {
		return nil, &yamlfile.Error{File: s.configPath, Err: err}
	}
	options.Host = host.BindHost(options.Host)
	if routes := &options.Cluster; host.BindHost(routes.Host) != routes.Host {
		// The others check its certificate against the name that it gives.
		routes.Advertise = cmp.Or(routes.Advertise, net.JoinHostPort(routes.Host, strconv.Itoa(routes.Port)))
		routes.Host = host.BindHost(routes.Host)
	}
	options.Port = cmp.Or(s.port, options.Port) // one that it picked stays, for its clients
	options.NoSigs = true
	if s.private {
		options.DontListen, options.TLSConfig, options.HTTPPort = true, nil, 0
	}
	return options, nil
}

// boot starts an instance, and makes it the current one.
func (s *Server) boot(options *server.Options) error {
	in := &instance{options: options, ownLimit: options.JetStreamMaxStore <= 0}
	if in.ownLimit {
		options.JetStreamMaxStore = cmp.Or(s.disk.limit(), options.JetStreamMaxStore)
	}
	var err error
	if in.Server, err = server.NewServer(options); err != nil {
		return &yamlfile.Error{File: s.configPath, Err: err}
	}
	in.log = newNATSLog(s.log, in.ownLimit)
	in.SetLogger(in.log, options.Debug, false)
	in.Start() // it returns when it listens, or has failed
	if fatal := in.log.fatal(); in.Addr() == nil && !s.private || fatal != nil {
		in.Shutdown()
		in.WaitForShutdown()
		return errors.Join(errors.New("NATS did not start"), fatal)
	}
	if err := loadAccounts(in.Server); err != nil {
		s.log.Warn(err) // it concerns only that account's clients, who are told when they come
	}
	s.noteLimit(in)
	s.current.Store(in)
	return nil
}

func (s *Server) shutDown(in *instance) {
	s.noteLimit(in)
	in.Shutdown()
	in.WaitForShutdown()
}

// Port returns the port on which clients connect.
func (s *Server) Port() int { return s.port }

// Done is closed when the server has failed or stopped. Stop then says why.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop hands on what the server leads, and returns once its store is closed.
func (s *Server) Stop() error {
	s.stop()
	<-s.done
	return s.err
}
