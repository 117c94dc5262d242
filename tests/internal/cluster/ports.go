package cluster

import (
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// routeOffset is how far above its port for clients a server hears other servers.
const routeOffset = 2000

var claims sync.Map // of sockets, by port; it keeps them from being collected and closed

// FreePort returns a loopback port that is free. It is below those that the kernel gives out, so that
// no connection takes it while a server is being restarted.
func FreePort(t testing.TB) int {
	t.Helper()
	for range 100 {
		if port := 20000 + rand.N(12000-routeOffset); claim(port) {
			return port
		}
	}
	t.Fatal("found no free port")
	return 0
}

// FreeServerPort is [FreePort] for a NATS server, whose port for routes must be free too.
func FreeServerPort(t testing.TB) int {
	t.Helper()
	for {
		if port := FreePort(t); claim(port + routeOffset) {
			return port
		}
	}
}

// claim takes a TCP port by holding the UDP port of the same number. That is a lock which the tests of
// every package and checkout see, and which ends with this process.
func claim(port int) bool {
	lock, err := net.ListenPacket("udp", loopback(port))
	if err != nil {
		return false
	}
	claims.Store(port, lock)
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}
