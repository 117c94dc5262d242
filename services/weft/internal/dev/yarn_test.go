package dev

import (
	"maps"
	"net"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/weft/internal/clusterdir"
)

func TestPortsAreThoseOfLastTimeOrElseTheUsualOrElseAny(t *testing.T) {
	hold := func(port int) (net.Listener, int) {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		return listener, listener.Addr().(*net.TCPAddr).Port
	}
	holder, taken := hold(0)
	spare, free := hold(0)
	spare.Close()
	c := &Cluster{dir: clusterdir.Dir(t.TempDir()), log: zap.NewNop()}
	choose := func(wanted ...portRequest) map[string]int {
		ports, err := c.choosePorts(wanted, false)
		if err != nil {
			t.Fatal(err)
		}
		return ports
	}
	a, b := portRequest{"a", free, false}, portRequest{"b", taken, false}
	first := choose(a, b)
	if first["a"] != free || first["b"] == taken || first["b"] == 0 {
		t.Fatalf("with %d free and %d taken: %v", free, taken, first)
	}
	if _, err := c.choosePorts([]portRequest{{"port", taken, true}}, false); err == nil || !strings.Contains(err.Error(), "gateway's port") {
		t.Errorf("a port that the user chose is taken: %v", err)
	}

	holder.Close()
	if got := choose(portRequest{"new", free, false}, a); got["a"] != free || got["new"] == free {
		t.Errorf("a newcomer wants the port of another: %v", got)
	}
	if got := choose(a, b); !maps.Equal(got, first) {
		t.Errorf("the ports were %v, and are %v", first, got)
	}
	hold(first["b"])
	if got := choose(b); got["b"] != taken {
		t.Errorf("its last port is taken, and %d is free: %v", taken, got)
	}
}
