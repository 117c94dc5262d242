package bench

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/expect"
	"github.com/weftrm/weft/tests/internal/terminal"
)

// BenchmarkStreamEcho times a key from one terminal, through weft shell and a program in its container, and back.
func BenchmarkStreamEcho(b *testing.B) {
	c := cluster.Start(b, cluster.Options{})
	s := terminal.Start(b, c.Command("shell", "--", "sh", "-c", "stty raw -echo; echo up; exec cat"))
	s.Await("up")
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		s.Type("x")
		s.Await("x")
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
}

const (
	benchBytes  = 256 << 20
	serveStream = "serve-stream"
)

// streamServer is the task of [BenchmarkStreamForward]. It drops all that it gets, and then sends benchBytes if that was nothing.
func streamServer() error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("WEFT_PORT"))
	if err != nil {
		return err
	}
	fmt.Println("up")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		if n, _ := io.Copy(io.Discard, conn); n == 0 {
			_ = sendZeros(conn) // the benchmark counts them
		}
		conn.Close()
	}
}

func sendZeros(to io.Writer) (err error) {
	piece := make([]byte, 1<<20)
	for sent := 0; sent < benchBytes && err == nil; sent += len(piece) {
		_, err = to.Write(piece)
	}
	return err
}

// BenchmarkStreamForward moves bytes through weft forward, each way in turn.
func BenchmarkStreamForward(b *testing.B) {
	c := cluster.Start(b, cluster.Options{})
	self, err := os.Executable()
	expect.NoError(b, err)
	app := c.Detach("--port", "--", self, serveStream)
	cluster.Eventually(b, "it to listen", func() bool { return c.Run("logs", app).Stdout != "" })
	for _, way := range []string{"down", "up"} {
		b.Run(way, func(b *testing.B) {
			forward := c.Command("forward", app)
			stdout, err := forward.StdoutPipe()
			expect.NoError(b, err)
			expect.NoError(b, forward.Start())
			defer func() { _, _ = forward.Cancel(), forward.Wait() }()
			address, err := bufio.NewReader(stdout).ReadString('\n')
			expect.NoError(b, err)
			b.SetBytes(benchBytes)
			for b.Loop() {
				conn, err := net.Dial("tcp", strings.TrimSpace(address))
				expect.NoError(b, err)
				want := int64(benchBytes)
				if way == "up" {
					expect.NoError(b, sendZeros(conn))
					want = 0
				}
				expect.NoError(b, conn.(*net.TCPConn).CloseWrite())
				if got, err := io.Copy(io.Discard, conn); got != want || err != nil {
					b.Fatalf("got %d bytes and %v, want %d", got, err, want)
				}
				expect.NoError(b, conn.Close())
			}
		})
	}
}
