// Package relay owns a node's listener for Hadoop's masters, which dial each container's node by its own
// name. It passes their bytes to the gateway, and reads none of them.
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
	log      *zap.Logger
	complain rate.Sometimes
	group    errgroup.Group // of connections
}

// start listens until stop is called, which also ends every connection.
func start(cfg config.Yarn, limit int, log *zap.Logger) (stop func(), err error) {
	listener, err := allowlist.Listen(host.BindHost(cfg.NodeListen), cfg.NodePort, cfg.Networks, log)
	if err != nil {
		return nil, host.BadAddress(fmt.Errorf("listen for Hadoop's masters: %w; give each node of a machine its own yarn.node_port, or change yarn.node_listen", err))
	}
	// The gateway takes only tokens on this port, so a caller gains nothing from this node's address being allowed.
	r := &relay{gateway: net.JoinHostPort(cfg.Host, strconv.Itoa(cfg.MasterPort)), log: log, complain: rate.Sometimes{Interval: logInterval}}
	r.group.SetLimit(limit)
	ctx, cancel := context.WithCancel(context.Background())
	var accepting sync.WaitGroup
	accepting.Go(func() { r.accept(ctx, listener) })
	return func() {
		cancel()
		listener.Close()
		accepting.Wait()
		_ = r.group.Wait() // none returns an error
	}, nil
}

// accept closes what it cannot serve, which Hadoop's client takes as a reason to try again.
func (r *relay) accept(ctx context.Context, listener net.Listener) {
	for {
		master, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			r.warn(err)
			time.Sleep(acceptPause)
		case !r.group.TryGo(func() error { r.forward(ctx, master); return nil }):
			master.Close()
			r.warn(errors.New("it has as many connections as it takes"))
		}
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
	r.complain.Do(func() { r.log.Warn("could not pass a Hadoop master on to the gateway", zap.Error(err)) })
}
