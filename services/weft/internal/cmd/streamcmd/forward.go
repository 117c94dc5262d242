package streamcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
)

// limitTime is how long a connection waits for another of its user's streams to end.
const limitTime = time.Minute

// forwarder passes the connections to a port here on to one of a container.
type forwarder struct {
	where     target
	port      int  // 0 is the container's WEFT_PORT
	local     *int // nil if the user chose none
	client    *client.Client
	container ids.Container
	failures  rate.Sometimes
	waits     rate.Sometimes
}

// ForwardCommand returns `weft forward`.
func ForwardCommand(cluster cli.Cluster) *cobra.Command {
	f := &forwarder{failures: rate.Sometimes{Interval: time.Second}, waits: rate.Sometimes{Interval: limitTime}}
	cmd := &cobra.Command{
		Use:   "forward ID [--task N] [LOCAL:][PORT]",
		Short: "Forward a local port to one of your running tasks",
		Long: `Forward 127.0.0.1:LOCAL to PORT in one of your containers, until it ends or you press Ctrl-C. ID is an application
or a container. The local address is printed.

PORT defaults to the task's WEFT_PORT. LOCAL defaults to PORT, or to a free port if that is taken or this machine is
a node. 0 is any free port.`,
		Example: `  weft run --detach --port -- sh -c 'jupyter lab --no-browser --port $WEFT_PORT'
  weft forward 7 8888:
  weft forward 7 --task 2 6006`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("give an id, and perhaps ports, as in: weft forward 7 8888:80")
			}
			return errors.Join(f.where.parse(cmd, args[0]), f.parsePorts(strings.Join(args[1:], "")))
		},
	}
	f.where.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			ctx, stop := cli.UntilStopSignal(ctx)
			defer stop()
			f.client = c
			if err := f.run(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	return cmd
}

func (f *forwarder) parsePorts(text string) error {
	bad := fmt.Errorf("%.80q is not PORT, LOCAL:PORT or LOCAL:, with numbers from 1 to 65535; it listens only on 127.0.0.1", text)
	if local, rest, ok := strings.Cut(text, ":"); ok {
		number, err := strconv.ParseUint(local, 10, 16)
		if err != nil {
			return bad
		}
		f.local, text = new(int(number)), rest
	}
	number, err := strconv.ParseUint(text, 10, 16)
	if text != "" && (err != nil || number == 0) {
		return bad
	}
	f.port = int(number)
	return nil
}

func (f *forwarder) run(ctx context.Context) (err error) {
	if f.container, err = f.where.find(ctx, f.client); err != nil {
		return err
	}
	own, err := f.client.Port(ctx, f.container) // needed or not, since the end of a container that is not running may never be heard of
	if err != nil && (f.port == 0 || !errors.Is(err, apierr.Conflict)) {
		return err
	}
	f.port = cmp.Or(f.port, own)
	listener, err := f.listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	cli.Note("forwarding to port %d of %s, until that ends or Ctrl-C", f.port, f.container)
	if _, err := fmt.Println(listener.Addr()); err != nil {
		return err
	}
	var connections sync.WaitGroup
	ended := make(chan error, 1)
	go func() {
		ended <- f.awaitEnd(ctx)
		_ = listener.Close()
	}()
	defer connections.Wait() // which may have the container's last words to pass on
	for {
		conn, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return <-ended
		} else if err != nil {
			f.note(err)
			time.Sleep(100 * time.Millisecond) // out of file descriptors
			continue
		}
		connections.Go(func() { f.serve(ctx, conn) })
	}
}

func (f *forwarder) listen(ctx context.Context) (*net.TCPListener, error) {
	on := func(port int) (*net.TCPListener, error) {
		return net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	}
	if f.local != nil {
		return on(*f.local)
	}
	nodes, err := f.client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	// On a node, the container may have yet to take its port.
	if here, _ := os.Hostname(); !slices.ContainsFunc(nodes, func(node client.Node) bool { return node.Host == here }) {
		if listener, err := on(f.port); err == nil {
			return listener, nil
		}
	}
	return on(0)
}

func (f *forwarder) awaitEnd(ctx context.Context) error {
	query := history.Query{App: f.container.App(), FromStart: true, Kinds: []history.Kind{history.ContainerFinish}}
	for record, err := range history.Subscribe(ctx, f.client, query) {
		if err != nil {
			return err
		}
		if end := record.ContainerFinish; end != nil && end.ID == f.container {
			cli.Note("%s has ended with exit status %d%s", end.ID, end.ExitStatus, cli.Because(end.Diagnostics))
			break
		}
	}
	return nil
}

func (f *forwarder) note(err error) {
	f.failures.Do(func() { cli.Note("a connection failed: %s", cli.Plain(err.Error())) })
}

// serve resets a connection whose stream breaks, so that what is cut short does not seem whole.
func (f *forwarder) serve(ctx context.Context, conn *net.TCPConn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _, _ = conn.SetLinger(0), conn.Close() })()
	stream, err := f.dial(ctx)
	if err == nil {
		defer stream.Close()
		defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
		err = pass(conn, stream)
	}
	if err == nil {
		return
	}
	_ = conn.SetLinger(0) // it may be closed
	if _, local := errors.AsType[*net.OpError](err); !local && ctx.Err() == nil {
		f.note(err)
	}
}

// dial waits while the user has all the streams that the node allows. A burst of connections can take them, since each
// counts until the node knows that it is closed.
func (f *forwarder) dial(ctx context.Context) (*client.Stream, error) {
	for began, pause := time.Now(), 20*time.Millisecond; ; pause = min(2*pause, longestPause) {
		stream, err := f.client.DialPort(ctx, f.container, f.port)
		if !errors.Is(err, apierr.Limit) || time.Since(began) > limitTime {
			return stream, err
		}
		if time.Since(began) > quietTime {
			f.waits.Do(func() { cli.Note("a connection waits: %s", cli.Plain(err.Error())) })
		}
		if err := retry.Pause(ctx, pause); err != nil {
			return nil, err
		}
	}
}

func pass(conn *net.TCPConn, stream *client.Stream) error {
	dropped := make(chan error, 1)
	go func() {
		_, err := io.CopyBuffer(stream, struct{ io.Reader }{conn}, make([]byte, 64<<10)) // the connection's own copy has smaller pieces
		if _, local := errors.AsType[*net.OpError](err); local {
			dropped <- err
			_ = stream.Close()
		} else if err == nil {
			_ = stream.CloseWrite() // the reader finds out if it has broken
		}
	}()
	_, err := io.CopyBuffer(struct{ io.Writer }{conn}, stream, make([]byte, 64<<10))
	if err == nil {
		_ = conn.CloseWrite()   // its reader finds out if it has broken
		_, _, _ = stream.Wait() // all has come, and the other way may go on
		return nil
	}
	select {
	case err = <-dropped:
	default:
	}
	return err
}
