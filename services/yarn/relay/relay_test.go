package relay

import (
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bind(t *testing.T) (net.Listener, int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

// echoing starts a relay to a gateway that sends back what it gets, and returns a way to connect to it.
func echoing(t *testing.T, limit int) (connect func() *net.TCPConn, stop func()) {
	gateway, gatewayPort := bind(t)
	go func() {
		for conn, err := gateway.Accept(); err == nil; conn, err = gateway.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn) // the test sees what arrives
			}()
		}
	}()
	spare, port := bind(t)
	spare.Close()
	stop, err := start(config.Yarn{Host: "127.0.0.1", MasterPort: gatewayPort, NodeListen: "127.0.0.1", NodePort: port}, t.TempDir(), limit, zap.NewNop())
	must(t, err)
	stop = sync.OnceFunc(stop)
	t.Cleanup(stop)
	return func() *net.TCPConn {
		conn, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn.(*net.TCPConn)
	}, stop
}

func echoes(conn net.Conn) bool {
	_, err := conn.Write([]byte{1})
	if err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return err == nil
}

func TestEveryByteComesBackAfterTheMasterHasFinishedSending(t *testing.T) {
	connect, _ := echoing(t, 1)
	conn, sent := connect(), strings.Repeat("hrpc", 1<<20)
	go func() {
		_, _ = io.WriteString(conn, sent) // a failure leaves the reply short
		_ = conn.CloseWrite()
	}()
	if got, err := io.ReadAll(conn); err != nil || string(got) != sent {
		t.Errorf("got %d bytes of %d, %v", len(got), len(sent), err)
	}
}

func TestAConnectionPastTheLimitIsClosedUntilAnotherEnds(t *testing.T) {
	connect, stop := echoing(t, 2)
	first, second := connect(), connect()
	if !echoes(first) || !echoes(second) {
		t.Fatal("a connection within the limit was refused")
	}
	if _, err := connect().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("the third reads %v", err)
	}
	first.Close()
	for deadline := time.Now().Add(time.Minute); ; {
		next := connect()
		if echoes(next) {
			break
		}
		if next.Close(); time.Now().After(deadline) {
			t.Fatal("the place of the first stays taken")
		}
	}
	stop()
	if _, err := second.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("after the stop, the second reads %v", err)
	}
}

func TestReducersReachTheShuffleOnTheSamePort(t *testing.T) {
	connect, _ := echoing(t, 1)
	conn := connect()
	_, err := io.WriteString(conn, "GET /mapOutput HTTP/1.1\r\nHost: node\r\n\r\n")
	must(t, err)
	if reply, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(reply), "HTTP/1.1 400") || !strings.Contains(string(reply), "mapreduce") {
		t.Errorf("got %q, %v", reply, err)
	}
}

func TestAPortThatIsTakenNamesItsSetting(t *testing.T) {
	_, port := bind(t)
	if _, err := start(config.Yarn{NodeListen: "127.0.0.1", NodePort: port}, t.TempDir(), 1, zap.NewNop()); err == nil || !strings.Contains(err.Error(), "yarn.node_port") {
		t.Errorf("got %v", err)
	}
}

func TestANodeSaysWhereItListensOnlyIfItDoes(t *testing.T) {
	cfg := config.Config{Node: config.Node{Attributes: map[string]string{"disk": "ssd"}}}
	if got := withListenerAttributes(cfg).Node.Attributes; len(got) != 1 {
		t.Errorf("with the gateway off: %v", got)
	}
	cfg.Yarn = config.Yarn{Host: "gw.example", NodeHost: "::1", NodePort: 8041}
	got := withListenerAttributes(cfg).Node.Attributes
	if got["disk"] != "ssd" || got[Attribute] != "[::1]:8041" || got[Flag] != "true" || len(cfg.Node.Attributes) != 1 {
		t.Errorf("got %v from %v", got, cfg.Node.Attributes)
	}
}
