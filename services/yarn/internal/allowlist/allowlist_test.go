package allowlist

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

var networks = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/25"), netip.MustParsePrefix("2001:db8::/64")}

func TestOnlyLoopbackAndListedNetworksAreAllowed(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1": true, "127.9.9.9": true, "::1": true, "::ffff:127.0.0.1": true,
		"192.0.2.127": true, "::ffff:192.0.2.1": true, "2001:db8::1%eth0": true,
		"192.0.2.128": false, "::ffff:192.0.2.128": false, "2001:db8:1::1": false, "0.0.0.0": false, "::": false,
	} {
		if got := Allows(networks, netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
	if Allows(nil, netip.MustParseAddr("192.0.2.1")) || Allows(networks, netip.Addr{}) {
		t.Error("no networks, or no address, lets somebody in")
	}
}

// queue is a listener whose connections are pipes that claim a source.
type queue struct {
	net.Listener
	waiting []net.Conn
}

type pipe struct {
	net.Conn
	source string
}

func (p pipe) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(p.source)} }

func (q *queue) Addr() net.Addr { return &net.TCPAddr{} }

func (q *queue) Accept() (conn net.Conn, err error) {
	if len(q.waiting) == 0 {
		return nil, net.ErrClosed
	}
	conn, q.waiting = q.waiting[0], q.waiting[1:]
	return conn, nil
}

func TestOutsidersAreClosedAndLoggedOnce(t *testing.T) {
	var (
		q       queue
		callers []net.Conn
	)
	for _, source := range []string{"198.51.100.1", "198.51.100.2", "192.0.2.1"} {
		caller, server := net.Pipe()
		callers, q.waiting = append(callers, caller), append(q.waiting, pipe{server, source})
	}
	core, logs := observer.New(zap.WarnLevel)
	listener := restrict(&q, networks, zap.New(core))
	if conn, err := listener.Accept(); err != nil || conn.(pipe).source != "192.0.2.1" {
		t.Fatalf("accepted %v, %v", conn, err)
	}
	for _, caller := range callers[:2] {
		if _, err := caller.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("an outsider reads %v", err)
		}
	}
	if all := logs.All(); len(all) != 1 || all[0].ContextMap()["from"] != "198.51.100.1" {
		t.Errorf("logged %v", all)
	}
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("at the end: %v", err)
	}
}
