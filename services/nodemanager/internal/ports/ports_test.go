package ports

import (
	"net"
	"strings"
	"testing"
)

func TestPortsAreOutsideTheEphemeralRange(t *testing.T) {
	for ephemeral, want := range map[string]span{"32768\t60999\n": aboveEphemeral, "32768\t61000\n": belowEphemeral, "": belowEphemeral} {
		if got := spanFor(ephemeral); got != want {
			t.Errorf("beside %q the ports are %v, want %v", ephemeral, got, want)
		}
	}
}

func TestAPortThatIsHeldOrInUseIsNotGiven(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	wantRefused := func(port Port, why string) {
		t.Helper()
		other := &Pool{span: span{int(port), int(port)}}
		if _, _, err := other.Take(); err == nil || !strings.Contains(err.Error(), "are in use") {
			t.Errorf("a port that %s: got the error %v", why, err)
		}
	}
	wantRefused(Port(listener.Addr().(*net.TCPAddr).Port), "has a listener")

	port, release, err := NewPool().Take()
	if err != nil {
		t.Fatal(err)
	}
	wantRefused(port, "a manager holds")
	defer Keep(port)()
	release()
	wantRefused(port, "only a keeper holds")
}
