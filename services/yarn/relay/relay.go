// Package relay owns a node's one listener for Hadoop. Masters dial each container's node by its own name, and it
// passes their bytes to the gateway unread. Reducers speak HTTP, and it hands them to package shuffle.
package relay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/yarn/internal/allowlist"
	"github.com/weftrm/weft/services/yarn/shuffle"
)

// The attributes of a node that has a listener.
const (
	Attribute = "yarn.listener" // its HOST:PORT
	Flag      = "yarn"          // "true", for asks to require
)

const (
	// maxConnections leaves the node manager its file descriptors. A master makes one for each start.
	maxConnections = 512

	dialTime    = 10 * time.Second
	acceptPause = 100 * time.Millisecond // after a failure, such as having no descriptor left
	logInterval = 10 * time.Second
)

// withListenerAttributes returns the settings of a node, with the attributes that tell the gateway of its listener.
func withListenerAttributes(cfg config.Config) config.Config {
	if y := cfg.Yarn; y.Host != "" {
		attributes := map[string]string{}
		maps.Copy(attributes, cfg.Node.Attributes)
		attributes[Attribute], attributes[Flag] = net.JoinHostPort(y.NodeHost, strconv.Itoa(y.NodePort)), "true"
		cfg.Node.Attributes = attributes
	}
	return cfg
}

type relay struct {
	gateway  string
	http     *httpServer
	log      *zap.Logger
	complain rate.Sometimes
	group    errgroup.Group // of connections
}

// start listens until stop is called, which also ends every connection.
func start(cfg config.Yarn, appsDir string, limit int, log *zap.Logger) (stop func(), err error) {
	listener, err := allowlist.Listen(host.BindHost(cfg.NodeListen), cfg.NodePort, cfg.Networks, log)
	if err != nil {
		return nil, host.BadAddress(fmt.Errorf("listen for Hadoop's masters: %w; give each node of a machine its own yarn.node_port, or change yarn.node_listen", err))
	}
	if host.BindHost(cfg.NodeHost) != cfg.NodeHost {
		log.Warn("this machine's name stands only for loopback here, so MapReduce tasks on other nodes cannot reach a master on this one; "+
			"give the name its real address in /etc/hosts", zap.String("name", cfg.NodeHost))
	}
	// The gateway takes only tokens on this port, so a caller gains nothing from this node's address being allowed.
	r := &relay{gateway: net.JoinHostPort(cfg.Host, strconv.Itoa(cfg.MasterPort)), log: log, complain: rate.Sometimes{Interval: logInterval}}
	r.group.SetLimit(limit)
	r.http = newHTTPServer(listener.Addr(), shuffle.NewHandler(appsDir, cfg.NodePort, log), log)
	ctx, cancel := context.WithCancel(context.Background())
	var accepting sync.WaitGroup
	accepting.Go(func() { r.accept(ctx, listener) })
	accepting.Go(r.http.run)
	return func() {
		cancel()
		listener.Close()
		r.http.stop()
		accepting.Wait()
		_ = r.group.Wait() // none returns an error
	}, nil
}

// accept closes what it cannot serve, which Hadoop's client takes as a reason to try again.
func (r *relay) accept(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			r.warn(err)
			time.Sleep(acceptPause)
			continue
		}
		started := r.group.TryGo(func() error { r.serve(ctx, conn.(*net.TCPConn)); return nil })
		if !started {
			conn.Close()
			r.warn(errors.New("it has as many connections as it takes"))
		}
	}
}

func (r *relay) serve(ctx context.Context, conn *net.TCPConn) {
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	isHTTP, err := speaksHTTP(conn)
	stop()
	switch {
	case err != nil: // it is silent, or has gone
		conn.Close()
	case isHTTP:
		if err := r.http.take(conn); err != nil {
			r.warn(err)
		}
	default:
		r.forward(ctx, conn)
	}
}

// forward lasts until the gateway hangs up, as it does on a caller that is silent or has finished.
func (r *relay) forward(ctx context.Context, master net.Conn) {
	defer master.Close()
	gateway, err := (&net.Dialer{Timeout: dialTime}).DialContext(ctx, "tcp", r.gateway)
	if err != nil {
		r.warn(err)
		return
	}
	hangUp := func() {
		master.Close()
		gateway.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var sending sync.WaitGroup
	sending.Go(func() {
		// Either side may break off, and the other learns of it from the close.
		_, _ = io.Copy(gateway, master)
		_ = gateway.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(master, gateway)
	hangUp()
	sending.Wait()
}

func (r *relay) warn(err error) {
	r.complain.Do(func() { r.log.Warn("could not serve a connection of Hadoop's", zap.Error(err)) })
}
