package nodemanager

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/internal/transport/bus"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// TestMain also lets the test binary be a manager that can be killed, and a task.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "manager":
		var cfg config.Config
		must(json.Unmarshal([]byte(os.Args[2]), &cfg))
		conn, err := nats.Connect(cfg.URL, nats.CustomInboxPrefix(bus.Node.Inbox(ids.Token(cfg.Node.Name))))
		must(err)
		m := New(cfg, host.Edge{Conn: conn}, host.NewMonitor(), zap.NewNop())
		m.contactTimeout = longContactTimeout
		must(m.Run(context.Background()))
	case "fill":
		mib, err := strconv.Atoi(os.Args[2])
		must(err)
		defer runtime.KeepAlive(bytes.Repeat([]byte{1}, mib<<20))
		fmt.Println(os.Getpid())
		time.Sleep(time.Hour)
	case "escape": // from its session, its parent and SIGTERM
		cmd := exec.CommandContext(context.Background(), "sh", "-c", `trap "" TERM; sleep 600 & echo $!`)
		cmd.Stdout, cmd.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		must(cmd.Run())
	case "touch": // so many MiB, and exit
		mib, err := strconv.Atoi(os.Args[2])
		must(err)
		runtime.KeepAlive(bytes.Repeat([]byte{1}, mib<<20))
	case "echo":
		fmt.Printf("%q", os.Args[2:])
	default:
		// These tests mostly wait, for grace periods and the like, so more of them run at once than there are cores.
		flag.Parse()
		if parallel, _ := strconv.Atoi(flag.Lookup("test.parallel").Value.String()); parallel > 1 {
			must(flag.Set("test.parallel", strconv.Itoa(max(parallel, 12))))
		}
		goleak.VerifyTestMain(m)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// cluster is the other side of the protocol, for one node: a tracker, credentials, files and logs.
type cluster struct {
	monitor *host.Monitor // of the last manager in this process

	t    testing.TB
	conn *nats.Conn
	cfg  config.Config

	contactTimeout time.Duration // of a manager in this process

	mu          sync.Mutex
	term        uint64
	session     uint64
	incarnation uint64
	position    uint64
	ordered     map[string]*weftv1.Order // the last order for each container that has not ended
	starts      map[string]*weftv1.Start // of successors
	exits       map[string]*weftv1.ContainerExit
	returned    map[string]bool
	output      map[string][]byte // by container and stream
	lengths     map[string]int64  // of the streams whose end was sent
	refusals    map[string]error
	files       map[string][]byte
	requests    map[string][]proto.Message // by operation, refused ones included
	overrides   map[string]func(request proto.Message) error
}

func newCluster(t testing.TB) *cluster {
	t.Helper()
	conn := natstest.Start(t)
	c := &cluster{
		t: t, conn: conn, term: 1,
		cfg: config.Config{URL: conn.ConnectedUrl(), Node: config.Node{
			Name: "n1.example", Dir: t.TempDir(), KillGrace: 200 * time.Millisecond, LogLimit: 64 * resource.GiB,
			RoomWait: time.Minute, KeepAge: time.Hour, RunAs: config.RunAsSelf, OnStop: config.OnStopKill,
			Capacity: resource.Size{Memory: 1024, VCores: resource.Core},
		}},
		ordered: map[string]*weftv1.Order{}, exits: map[string]*weftv1.ContainerExit{}, output: map[string][]byte{},
		starts: map[string]*weftv1.Start{}, returned: map[string]bool{}, lengths: map[string]int64{}, refusals: map[string]error{},
		files: map[string][]byte{}, requests: map[string][]proto.Message{}, overrides: map[string]func(proto.Message) error{},
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := bus.NewServer(ctx, conn, "", host.NewMonitor().Metrics, zap.NewNop())
	route(c, server, "register", c.register)
	route(c, server, "sync", c.sync)
	route(c, server, "report", c.report)
	route(c, server, "credentials", c.credentials)
	route(c, server, "file-get", c.getFile)
	route(c, server, "log-put", c.putLog)
	route(c, server, "heartbeat", func(*weftv1.Heartbeat) (proto.Message, error) { return &weftv1.Reply{}, nil })
	route(c, server, "result-put", func(*weftv1.PutResultRequest) (proto.Message, error) { return &weftv1.Reply{}, nil })
	route(c, server, "leave", c.leave)
	t.Cleanup(func() {
		cancel()
		must(server.Wait())
	})
	return c
}

func route[M any, Q interface {
	*M
	proto.Message
}](c *cluster, server *bus.Server, op string, handle func(Q) (proto.Message, error),
) {
	bus.Route(server, bus.Node, op, func(_ context.Context, _ ids.Node, request Q) (proto.Message, error) {
		c.mu.Lock()
		c.requests[op] = append(c.requests[op], request)
		override := c.overrides[op]
		c.mu.Unlock()
		if override != nil {
			if err := override(request); err != nil {
				return nil, err
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if r, ok := any(request).(interface{ GetSession() uint64 }); ok && r.GetSession() != c.session {
			return nil, apierr.New(apierr.Stale, "session", "it has ended")
		}
		return handle(request)
	})
}

func (c *cluster) register(r *weftv1.RegisterNodeRequest) (proto.Message, error) {
	if r.GetIncarnation() > c.incarnation { // a slow reply makes the node repeat its request
		c.session, c.incarnation = c.session+1, r.GetIncarnation()
	}
	for id, order := range c.ordered {
		if order.GetSuccessor() != nil {
			c.ordered[id] = &weftv1.Order{ContainerId: id, Recall: true}
		}
	}
	return &weftv1.RegisterNodeReply{Session: c.session, Term: c.term, HeartbeatMs: 10}, nil
}

// sync gives one order a page, so that paging is always tested.
func (c *cluster) sync(r *weftv1.SyncRequest) (proto.Message, error) {
	reply := &weftv1.SyncReply{Term: c.term, Position: c.position}
	for id, order := range c.ordered {
		stops := order.GetStart() == nil && order.GetSuccessor() == nil && !order.GetRecall() // a node has answered a recall of what it holds, or ignores it
		if !slices.Contains(r.GetStopping(), id) && (stops || !slices.Contains(r.GetContainers(), id)) {
			reply.Orders = append(reply.Orders, order)
		}
	}
	if reply.More = len(reply.Orders) > 1; reply.More {
		reply.Orders = reply.Orders[:1]
	}
	return reply, nil
}

func (c *cluster) report(r *weftv1.ReportRequest) (proto.Message, error) {
	for _, exit := range r.GetExits() {
		c.checkSuccession(exit)
		// As in the engine, the first counts. A manager that dies while it removes a folder leaves a poorer one to the next.
		c.exits[exit.GetContainerId()] = cmp.Or(c.exits[exit.GetContainerId()], exit)
		delete(c.ordered, exit.GetContainerId())
	}
	for _, id := range r.GetReturned() {
		if c.ordered[id].GetStart() != nil {
			c.t.Errorf("%s was returned, though it had started", id)
		}
		c.returned[id] = true
		delete(c.ordered, id)
	}
	return &weftv1.ReportReply{Term: c.term}, nil
}

// checkSuccession notes the start of the successor that an exit names, which is the only way in which one may start.
func (c *cluster) checkSuccession(exit *weftv1.ContainerExit) {
	id, next := exit.GetContainerId(), exit.GetSuccessorId()
	if order := c.ordered[id]; order.GetSuccessor() != nil || order.GetRecall() || c.returned[id] {
		c.t.Errorf("the end of %s came before that of its predecessor", id)
	}
	if next != "" && c.exits[id] == nil {
		if c.starts[next] == nil || c.returned[next] || c.exits[next] != nil || c.ordered[next].GetStart() != nil {
			c.t.Errorf("%s names the successor %s, which is not queued", id, next)
		}
		if order := c.ordered[next]; order.GetSuccessor() != nil || order.GetRecall() {
			c.ordered[next] = &weftv1.Order{ContainerId: next, Start: c.starts[next]}
		}
	}
}

func (c *cluster) leave(r *weftv1.LeaveRequest) (proto.Message, error) {
	_, err := c.report(&weftv1.ReportRequest{Exits: r.GetExits()})
	return &weftv1.Reply{}, err
}

func (c *cluster) credentials(r *weftv1.CredentialsRequest) (proto.Message, error) {
	account, err := nkeys.CreateAccount()
	must(err)
	claims := jwt.NewUserClaims(r.GetPublicKey())
	claims.Name = r.GetAttemptId()
	token, err := claims.Encode(account)
	return &weftv1.CredentialsReply{Jwt: token}, err
}

func (c *cluster) getFile(r *weftv1.GetFileRequest) (proto.Message, error) {
	data, ok := c.files[r.GetSha256()]
	if !ok {
		return nil, apierr.New(apierr.NotFound, "sha256", "nobody has uploaded it")
	}
	data = data[min(int(r.GetOffset()), len(data)):]
	return &weftv1.GetFileReply{Data: data[:min(launch.ChunkSize, len(data))]}, nil
}

func (c *cluster) putLog(r *weftv1.PutLogRequest) (proto.Message, error) {
	reply := &weftv1.PutLogReply{Refused: map[int32]*weftv1.Error{}}
	for i, chunk := range r.GetChunks() {
		key := streamKey(chunk.GetContainerId(), chunk.GetStderr())
		switch have := len(c.output[key]); {
		case c.refusals[key] != nil:
			reply.Refused[int32(i)] = apierr.Proto(c.refusals[key])
			continue
		case chunk.GetOffset() <= int64(have):
			// A request that was repeated may arrive after the next.
			known := min(have-int(chunk.GetOffset()), len(chunk.GetData()))
			if !bytes.HasPrefix(c.output[key][chunk.GetOffset():], chunk.GetData()[:known]) {
				c.t.Errorf("%s: a chunk at %d differs from an earlier one", key, chunk.GetOffset())
			}
			c.output[key] = append(c.output[key], chunk.GetData()[known:]...)
		case len(chunk.GetData()) > 0:
			c.t.Errorf("%s: a chunk at %d follows %d bytes", key, chunk.GetOffset(), have)
		}
		if chunk.GetLast() {
			c.lengths[key] = chunk.GetOffset() + int64(len(chunk.GetData()))
		}
	}
	return reply, nil
}

// refuse answers each chunk of a container's standard output with an error or, with nil, takes them again.
func (c *cluster) refuse(n int, err error) {
	c.with(func() { c.refusals[streamKey(containerID(n).String(), false)] = err })
}

func streamKey(id string, stderr bool) string { return fmt.Sprint(id, " ", stderr) }

// with runs f under the lock.
func (c *cluster) with(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// override calls f before each request of an operation. An error is the reply.
func (c *cluster) override(op string, f func(proto.Message) error) {
	c.with(func() { c.overrides[op] = f })
}

// away makes an operation unavailable until back is called.
func (c *cluster) away(op string) (back func()) {
	c.override(op, func(proto.Message) error { return apierr.New(apierr.Unavailable, "", "away") })
	return func() { c.override(op, nil) }
}

// refuseReportsOfThisSession refuses them for good, since one that a manager sent as it died may arrive at any later time.
func (c *cluster) refuseReportsOfThisSession() {
	var session uint64
	c.with(func() { session = c.session })
	c.override("report", func(request proto.Message) error {
		if request.(*weftv1.ReportRequest).GetSession() == session {
			return apierr.New(apierr.Unavailable, "", "away")
		}
		return nil
	})
}

func (c *cluster) upload(name string, data []byte) launch.File {
	sum := sha256.Sum256(data)
	file := launch.File{Name: name, SHA256: hex.EncodeToString(sum[:]), Size: int64(len(data))}
	c.with(func() { c.files[file.SHA256] = data })
	return file
}

const longContactTimeout = 30 * time.Second

// startManager runs a manager in this process. stop ends it, and returns its error.
func (c *cluster) startManager() (conn *nats.Conn, stop func() error) {
	conn = c.connect()
	ctx, cancel := context.WithCancel(context.Background())
	result, syncs := make(chan error, 1), c.count("sync")
	c.monitor = host.NewMonitor()
	m := New(c.cfg, host.Edge{Conn: conn}, c.monitor, zaptest.NewLogger(c.t))
	m.contactTimeout = cmp.Or(c.contactTimeout, longContactTimeout)
	go func() { result <- m.Run(ctx) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-result
	})
	c.t.Cleanup(func() {
		if err := stop(); err != nil {
			c.t.Errorf("the manager failed: %v", err)
		}
	})
	c.awaitRequests("sync", syncs+1)
	return conn, stop
}

func (c *cluster) connect() *nats.Conn {
	conn, err := nats.Connect(c.cfg.URL, nats.CustomInboxPrefix(bus.Node.Inbox(ids.Token(c.cfg.Node.Name))), nats.ReconnectWait(time.Millisecond))
	must(err)
	c.t.Cleanup(conn.Close)
	return conn
}

// startManagerProcess runs a manager that crash kills with SIGKILL.
func (c *cluster) startManagerProcess(inherited ...*os.File) (crash func()) {
	cfg, err := json.Marshal(c.cfg)
	must(err)
	cmd, syncs := exec.CommandContext(c.t.Context(), os.Args[0], "manager", string(cfg)), c.count("sync")
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, inherited
	must(cmd.Start())
	crash = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	c.t.Cleanup(crash)
	c.awaitRequests("sync", syncs+1)
	return crash
}

func containerID(n int) ids.Container {
	return ids.Container{Attempt: ids.Attempt{App: ids.App{Cluster: 17, Number: 1}, Number: 2}, Number: ids.ContainerNumber(n)}
}

func start(n int, spec launch.Spec) *weftv1.Order {
	return &weftv1.Order{ContainerId: containerID(n).String(), Start: &weftv1.Start{User: "ann", AskId: 7, AskIndex: 3, Launch: spec.Proto()}}
}

func shell(n int, script string, args ...string) *weftv1.Order {
	self, err := os.Executable() // its $0
	must(err)
	return start(n, launch.Spec{Command: append([]string{"sh", "-c", script, self}, args...)})
}

func stop(n int) *weftv1.Order { return &weftv1.Order{ContainerId: containerID(n).String()} }

// decide notes orders, and returns the push that would tell the node of them.
func (c *cluster) decide(orders ...*weftv1.Order) *weftv1.Push {
	c.mu.Lock()
	defer c.mu.Unlock()
	push := &weftv1.Push{Term: c.term, Session: c.session, Previous: c.position, Orders: orders}
	c.position += uint64(len(orders))
	for _, order := range orders {
		if order.GetSuccessor() != nil {
			c.starts[order.GetContainerId()] = order.GetSuccessor()
		}
		if order.GetResize() == nil && (!order.GetRecall() || c.ordered[order.GetContainerId()].GetStart() == nil) {
			c.ordered[order.GetContainerId()] = order
		}
	}
	return push
}

func (c *cluster) push(push *weftv1.Push) {
	body, err := proto.Marshal(push)
	must(err)
	must(c.conn.Publish(bus.PushSubject(c.cfg.Node.Name), body))
}

func (c *cluster) order(orders ...*weftv1.Order) { c.push(c.decide(orders...)) }

// await calls done under the lock until it returns true.
func (c *cluster) await(what string, done func() bool) {
	c.t.Helper()
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for deadline, ok := time.Now().Add(30*time.Second), false; ; <-ticker.C {
		if c.with(func() { ok = done() }); ok {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (c *cluster) sent(op string) (requests []proto.Message) {
	c.with(func() { requests = slices.Clone(c.requests[op]) })
	return requests
}

func (c *cluster) count(op string) int { return len(c.sent(op)) }

func (c *cluster) awaitRequests(op string, n int) {
	c.t.Helper()
	c.await(fmt.Sprintf("%d of %s", n, op), func() bool { return len(c.requests[op]) >= n })
}

func (c *cluster) exit(n int) (exit *weftv1.ContainerExit) {
	c.t.Helper()
	c.await(fmt.Sprint("the end of container ", n), func() bool {
		exit = c.exits[containerID(n).String()]
		return exit != nil
	})
	return exit
}

func (c *cluster) wantExit(n int, status int32, diagnostics string) *weftv1.ContainerExit {
	c.t.Helper()
	exit := c.exit(n)
	if got := exit.GetDiagnostics(); exit.GetExitStatus() != status || !strings.Contains(got, diagnostics) || diagnostics == "" && got != "" {
		c.t.Errorf("container %d ended with %d %.300q, want %d %q", n, exit.GetExitStatus(), got, status, diagnostics)
	}
	return exit
}

// streams waits for a container's end, and for all the output that it promises.
func (c *cluster) streams(n int) (stdout, stderr string) {
	c.t.Helper()
	size, id := c.exit(n).GetOutputBytes(), containerID(n).String()
	c.await(fmt.Sprint("the output of container ", n), func() bool {
		stdout, stderr = string(c.output[streamKey(id, false)]), string(c.output[streamKey(id, true)])
		return int64(len(stdout)+len(stderr)) == size
	})
	return stdout, stderr
}

func (c *cluster) wantStdout(n int, want string) {
	c.t.Helper()
	if got, stderr := c.streams(n); got != want {
		c.t.Errorf("container %d printed %.300q (and %.300q), want %.300q", n, got, stderr, want)
	}
}

// pid waits for a container to print a process id on a line.
func (c *cluster) pid(n int) (pid int) {
	c.t.Helper()
	c.await(fmt.Sprint("a line from container ", n), func() bool {
		line, _, whole := strings.Cut(string(c.output[streamKey(containerID(n).String(), false)]), "\n")
		pid, _ = strconv.Atoi(line)
		return whole
	})
	return pid
}

func (c *cluster) folder(n int) string {
	return filepath.Join(c.cfg.Node.Dir, "containers", containerID(n).String())
}

func (c *cluster) awaitNoFolders() {
	c.t.Helper()
	c.await("the containers' folders to go", func() bool {
		entries, err := os.ReadDir(filepath.Dir(c.folder(0)))
		return err == nil && len(entries) == 0
	})
}

// alive asks ps, and so shares no code with the manager. A zombie is not alive.
func alive(pid int) bool {
	state, _ := exec.CommandContext(context.Background(), "ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}
