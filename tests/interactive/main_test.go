// Package interactive tests `weft shell`, `weft exec`, `weft forward` and `weft run --stdin`, and the streams beneath them.
package interactive

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
)

const serveEcho = "serve-echo"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == serveEcho {
		echo()
	}
	cluster.QuickMain(m)
}

// echo is a task that sends back all that it gets on its WEFT_PORT, and then a last word.
func echo() {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("WEFT_PORT"))
	if err != nil {
		panic(err)
	}
	fmt.Println(os.Getenv("WEFT_PORT"))
	for {
		conn, err := listener.Accept()
		if err != nil {
			panic(err)
		}
		go func() {
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
			_, _ = io.WriteString(conn, "bye")
		}()
	}
}

// idle starts a task that runs until there is a file called go in its folder.
func idle(c *cluster.Cluster, flags ...string) string {
	return c.Detach(append(flags, cluster.UntilGo...)...)
}

// firstContainer waits for an application's first container.
func firstContainer(t *testing.T, c *cluster.Cluster, app string) (id ids.Container) {
	t.Helper()
	cluster.Eventually(t, "a container of "+app, func() bool {
		containers := cluster.HistoryOf(t, c, app).Containers
		if len(containers) > 0 {
			id = containers[0].ID
		}
		return len(containers) > 0
	})
	return id
}

// onlyEnd waits for the end of an application, and returns that of its container, of which it must have had just one.
func onlyEnd(t *testing.T, c *cluster.Cluster, app string) *history.ContainerFinishData {
	t.Helper()
	var report *history.Report
	cluster.Eventually(t, "the end of "+app, func() bool {
		report = cluster.HistoryOf(t, c, app)
		return report.Application.Finish != nil
	})
	if len(report.Containers) != 1 {
		t.Fatalf("%s had %d containers, want 1", app, len(report.Containers))
	}
	return report.Containers[0].Finish
}

func withInput(t *testing.T, c *cluster.Cluster, input string, args ...string) cluster.Result {
	t.Helper()
	cmd := c.Command(args...)
	cmd.Stdin = strings.NewReader(input)
	return cluster.Run(t, cmd)
}

// fed starts a command whose input the test writes as it goes.
func fed(t *testing.T, c *cluster.Cluster, args ...string) (cluster.Started, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	expect.NoError(t, err)
	defer reader.Close()
	t.Cleanup(func() { writer.Close() })
	cmd := c.Command(args...)
	cmd.Stdin = reader
	return cluster.Background(t, cmd), writer
}

func awaitStdout(t *testing.T, run cluster.Started, text string) string {
	t.Helper()
	cluster.Eventually(t, fmt.Sprintf("%q from %s", text, run.Cmd), func() bool { return strings.Contains(run.SoFar().Stdout, text) })
	return strings.TrimSpace(run.SoFar().Stdout)
}

func wantBytes(t *testing.T, r cluster.Result, status int, want string) {
	t.Helper()
	if r.Status != status || r.Stdout != want {
		t.Errorf("got status %d and %d bytes, %.80q, want %d and %d bytes, %.80q\n%s", r.Status, len(r.Stdout), r.Stdout, status, len(want), want, r.Stderr)
	}
}
