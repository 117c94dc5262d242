package agent

import (
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weftrm/weft/services/weft/internal/gangtls"
)

const (
	socketName = "agent"
	// longestSocketPath is the limit of macOS, which is the lower one.
	longestSocketPath = 103
	// strangers is how many connections may be in a handshake at once, before further ones wait.
	strangers = 64
)

// message goes to or from an agent, as a gob. The first on a connection says what that is for. Nodes may differ in version,
// so fields may be added but not renamed.
type message struct {
	Error string

	Describe   bool
	Allocation *allocation
	Join       *member
	Requeue    bool
	Signal     *Signal

	// Between srun and the head.
	Reserve *Step
	Waiting bool
	Grant   *grant

	// Between srun and a node. The head too may say Stop.
	Launch     *launch
	Stop       *stop
	Input      *chunk
	InputTaken bool
	Output     *chunk
	Ended      *ending
	Done       bool
}

// member is a node that joins its job.
type member struct {
	Rank int
	Node node
}

// stop ends a step's tasks with SIGTERM, and then with SIGKILL.
type stop struct {
	Why   string // for the line that says so
	Grace time.Duration
}

// chunk is some input, of which an empty one is the end, or some output.
type chunk struct {
	Task   int
	Stderr bool
	Data   []byte
}

// link is a connection to or from an agent. Any goroutine may send.
type link struct {
	conn net.Conn
	in   *gob.Decoder
	mu   sync.Mutex
	out  *gob.Encoder
}

func newLink(conn net.Conn) *link {
	return &link{conn: conn, in: gob.NewDecoder(conn), out: gob.NewEncoder(conn)}
}

// send leaves a connection that has failed for its reader to find.
func (l *link) send(m message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.out.Encode(m)
}

func (l *link) receive() (m message, _ error) {
	if err := l.in.Decode(&m); err != nil {
		return m, fmt.Errorf("one of the job's containers has ended, or cannot be reached: %w", err)
	} else if m.Error != "" {
		return m, errors.New(m.Error)
	}
	return m, nil
}

func (l *link) call(m message) (message, error) {
	l.send(m)
	return l.receive()
}

func (l *link) close() { _ = l.conn.Close() }

// atSocket calls use with a path of the agent's socket that is short enough for one. Nothing else may run meanwhile.
func atSocket(use func(path string) error) error {
	if path := filepath.Join(ownFolder(), socketName); len(path) <= longestSocketPath {
		return use(path)
	}
	folder, err := os.Open(ownFolder())
	if err != nil {
		return err
	}
	defer folder.Close()
	if path := fmt.Sprintf("/proc/self/fd/%d", folder.Fd()); exists(path) {
		return use(path + "/" + socketName)
	}
	back, err := os.Getwd()
	if err != nil {
		return err
	}
	if err := folder.Chdir(); err != nil {
		return err
	}
	return errors.Join(use(socketName), os.Chdir(back))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func listenLocally(ctx context.Context) (socket net.Listener, err error) {
	err = atSocket(func(path string) (err error) {
		socket, err = new(net.ListenConfig).Listen(ctx, "unix", path)
		return err
	})
	if unix, ok := socket.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false) // its path may mean something else by then
	}
	return socket, err
}

func dialLocally(ctx context.Context) (*link, error) {
	var conn net.Conn
	err := atSocket(func(path string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reach the job's agent: %w", err)
	}
	return newLink(conn), nil
}

// dial connects to the agent of one of the job's nodes.
func (a *allocation) dial(ctx context.Context, node int) (*link, error) {
	if node == a.Here {
		return dialLocally(ctx)
	}
	config, err := gangtls.Config(a.Key)
	if err != nil {
		return nil, err
	}
	conn, err := gangtls.Dial(ctx, a.Nodes[node].Address, config)
	if err != nil {
		return nil, fmt.Errorf("reach the job's node %s: %w", a.Nodes[node].Name, err)
	}
	return newLink(conn), nil
}

// accept calls handle with each connection and its first message, until the listener is closed.
func accept(ctx context.Context, listener net.Listener, handle func(*link, message)) {
	for room := make(chan struct{}, strangers); ; {
		room <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // such as a lack of descriptors, which may pass
			<-room
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go func() {
			l, err := newLink(conn), handshake(ctx, conn)
			<-room
			var first message
			if err == nil {
				first, err = l.receive()
			}
			if err != nil {
				l.close()
				return
			}
			handle(l, first)
		}()
	}
}

func handshake(ctx context.Context, conn net.Conn) error {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gangtls.HandshakeTime)
	defer cancel()
	return secure.HandshakeContext(ctx)
}

// listenForPeers listens on a port of the machine, or of its loopback if that is where the whole job is.
func listenForPeers(ctx context.Context, port string) (_ net.Listener, chosen string, _ error) {
	address := ":" + port
	if strings.HasPrefix(os.Getenv("WEFT_GANG_HOSTS")+",", "localhost,") {
		address = "127.0.0.1" + address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, "", err
	}
	at, _ := listener.Addr().(*net.TCPAddr)
	return listener, strconv.Itoa(at.Port), nil
}

// assemble tells each node of a gang of all the others. They meet at the gang's port, which is then free for the job's own use.
func (a *agent) assemble(ctx context.Context) (peers net.Listener, headGone <-chan struct{}, _ error) {
	if len(a.Nodes) == 1 {
		return nil, nil, nil
	}
	config, err := gangtls.Config(a.Key)
	if err != nil {
		return nil, nil, err
	}
	peers, port, err := listenForPeers(ctx, "0")
	if err != nil {
		return nil, nil, fmt.Errorf("listen for the job's other nodes: %w", err)
	}
	peers = tls.NewListener(peers, config)
	hosts := strings.Split(os.Getenv("WEFT_GANG_HOSTS"), ",")
	a.Nodes[a.Here].Address = net.JoinHostPort(hosts[a.Here], port)
	if a.Here == 0 {
		return peers, nil, a.admitNodes(ctx, config)
	}
	conn, err := gangtls.DialFirst(ctx, net.JoinHostPort(hosts[0], os.Getenv("WEFT_GANG_PORT")), config)
	if err != nil {
		return nil, nil, fmt.Errorf("reach the job's first node, %s: %w", hosts[0], err)
	}
	head, gone := newLink(conn), make(chan struct{})
	context.AfterFunc(ctx, head.close)
	reply, err := head.call(message{Join: &member{a.Here, a.Nodes[a.Here]}})
	if err != nil {
		return nil, nil, err
	}
	a.Nodes = reply.Allocation.Nodes
	go func() {
		_, _ = head.receive() // it sends nothing more
		close(gone)
	}()
	return peers, gone, nil
}

// admitNodes leaves each node's connection open. Its end tells that node that the job is over.
func (a *agent) admitNodes(ctx context.Context, config *tls.Config) error {
	door, _, err := listenForPeers(ctx, os.Getenv("WEFT_GANG_PORT"))
	if err != nil {
		return fmt.Errorf("listen for the job's other nodes: %w", err)
	}
	defer door.Close()
	type arrival struct {
		*member
		*link
	}
	arrivals := make(chan arrival, len(a.Nodes))
	go accept(ctx, tls.NewListener(door, config), func(l *link, m message) {
		if m.Join != nil && m.Join.Rank > 0 && m.Join.Rank < cap(arrivals) {
			arrivals <- arrival{m.Join, l}
		}
	})
	for len(a.members) < len(a.Nodes)-1 {
		select {
		case next := <-arrivals:
			a.Nodes[next.Rank], a.members = next.Node, append(a.members, next.link)
		case <-ctx.Done():
			return errors.New("the job was stopped before all its nodes had joined it")
		}
	}
	for _, l := range a.members {
		l.send(message{Allocation: &allocation{Nodes: a.Nodes}})
	}
	return nil
}

// serve answers the job's commands and its other nodes.
func (a *agent) serve(ctx context.Context, listener net.Listener) {
	accept(ctx, listener, func(l *link, m message) {
		defer l.close()
		switch {
		case m.Describe:
			l.send(message{Allocation: &a.allocation})
		case m.Launch != nil:
			a.runTasks(ctx, l, m.Launch)
		case m.Reserve != nil && a.Here == 0:
			a.slots.hold(l, m.Reserve)
		case m.Signal != nil && a.Here == 0:
			// As in Slurm, it is an error to cancel a step that does not run, and no error to send it another signal.
			if s := m.Signal; s.Step != "" && s.Number == syscall.SIGKILL && !a.slots.runs(s.Step) {
				l.send(message{Error: "Invalid job id specified"})
				return
			}
			select {
			case a.signals <- *m.Signal:
				l.send(message{Done: true})
			case <-ctx.Done():
			}
		case m.Requeue && a.Here == 0:
			if err := a.requeue(); err != nil {
				l.send(message{Error: err.Error()})
				return
			}
			_, _ = l.call(message{Done: true}) // the caller hangs up once it has the answer
			select {
			case a.requeued <- struct{}{}:
			default:
			}
		default:
			l.send(message{Error: "the job's agent does not know this request; its node may have an older weft"})
		}
	})
}
