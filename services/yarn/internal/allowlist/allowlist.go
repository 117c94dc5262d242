// Package allowlist owns who may connect to the Hadoop gateway and to its listeners on nodes: this machine's
// loopback, and the listed networks. Hadoop's clients prove nothing else about themselves.
package allowlist

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// logInterval keeps a client that retries from filling the log.
const logInterval = 10 * time.Second

// Allows reports whether an address is loopback, or in one of the networks.
func Allows(networks []netip.Prefix, address netip.Addr) bool {
	address = address.Unmap().WithZone("") // a prefix contains neither form
	return address.IsLoopback() || slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(address) })
}

// Listen binds an address. Its Accept closes, unread, each connection whose source [Allows] does not.
func Listen(host string, port int, networks []netip.Prefix, log *zap.Logger) (net.Listener, error) {
	open, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	return restrict(open, networks, log), nil
}

func restrict(open net.Listener, networks []netip.Prefix, log *zap.Logger) net.Listener {
	return &listener{Listener: open, networks: networks, log: log, complain: rate.Sometimes{Interval: logInterval}}
}

type listener struct {
	net.Listener
	networks []netip.Prefix
	log      *zap.Logger
	complain rate.Sometimes
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		source := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr()
		if Allows(l.networks, source) {
			return conn, nil
		}
		conn.Close()
		l.complain.Do(func() {
			l.log.Warn("refused a connection from outside yarn.networks", zap.Stringer("from", source.Unmap()), zap.Stringer("to", l.Addr()))
		})
	}
}
