package interactive

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/testfile"
)

// startEcho returns once the task listens.
func startEcho(t *testing.T, c *cluster.Cluster) (app string) {
	t.Helper()
	self, err := os.Executable()
	expect.NoError(t, err)
	app = c.Detach("--port", "--", self, serveEcho)
	cluster.Eventually(t, "it to listen", func() bool { return c.Run("logs", app).Stdout != "" })
	return app
}

// exchange sends data, closes that way, and returns all that comes back.
func exchange(address string, data []byte) ([]byte, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	go func() {
		_, _ = conn.Write(data)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	return io.ReadAll(conn)
}

func TestAForwardedPortCarriesBytesBothWays(t *testing.T) {
	t.Parallel()
	c := cluster.Shared(t)
	app := startEcho(t, c)
	forward := cluster.Background(t, c.Command("forward", app))
	address := awaitStdout(t, forward, "\n")
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("it listens on %s", address)
	}
	done := make(chan bool)
	sizes := []int{0, 1, 100_000, 8 << 20}
	for _, size := range sizes {
		go func() {
			defer func() { done <- true }()
			data := testfile.Random(size)
			if got, err := exchange(address, data); err != nil || !bytes.Equal(got, append(data[:size:size], "bye"...)) {
				t.Errorf("%d bytes gave back %d, and %v", size, len(got), err)
			}
		}()
	}
	for range sizes {
		<-done
	}
	c.MustRun("app", "kill", app)
	expect.Result(t, forward.Result(), 0, "has ended")
}

func TestOnlyAContainersOwnPortIsForwarded(t *testing.T) {
	t.Parallel()
	c, other := cluster.Shared(t), cluster.Shared(t)
	mine, theirs := idle(c), startEcho(t, other)
	ofAnother, ofNATS := strings.TrimSpace(other.MustRun("logs", theirs)), c.URL[strings.LastIndex(c.URL, ":")+1:]
	for _, port := range []string{ofAnother, ofNATS} {
		forward := cluster.Background(t, c.Command("forward", mine, "0:"+port))
		if got, _ := exchange(awaitStdout(t, forward, "\n"), nil); len(got) > 0 {
			t.Errorf("port %s sent %q", port, got)
		}
		forward.AwaitStderr(t, "does not listen on port "+port)
	}
	expect.Result(t, c.Run("forward", theirs), 1, "nobody else")
	expect.Result(t, c.Run("forward", firstContainer(t, c, mine).String()+"9", "80"), 1, "is not running")
	expect.Result(t, c.Run("forward", mine), 1, "no WEFT_PORT", "--port")
	expect.Result(t, c.Run("forward", mine, "0.0.0.0:80:80"), 2, "only on 127.0.0.1")
}
