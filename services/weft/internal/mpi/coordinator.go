package mpi

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/weftrm/weft/services/weft/internal/gangtls"
)

const (
	// blameWait is how long a failure waits for news of a rank that was killed. Its peers may fail for want
	// of it, and be heard of first.
	blameWait = time.Second

	// spareConnections is how many strangers may be in a handshake at once, before further connections wait.
	spareConnections = 64
)

// event is a member's message, or with none the loss of its connection.
type event struct {
	from *link
	*message
}

// coordinator is the state of one job. One goroutine owns it.
type coordinator struct {
	listener net.Listener
	openMPI  bool

	ranks   map[*link]int
	members []*link // by rank
	hellos  []*hello
	pmi     *pmiServer // once all have joined

	inMPI     map[int]bool // the ranks that have called MPI_Init
	succeeded []int        // in the order in which they ended
	runtimeUp bool         // mpirun has yet to end
	suspect   *verdict
	ofRuntime bool // the suspect is mpirun or a daemon, which fail too when a rank aborts
	sure      bool // no later news can change the verdict
}

// startCoordinator listens on the job's port until all members have joined.
func startCoordinator(m Member, openMPI bool) (stop func(), _ error) {
	config, err := gangtls.Config(m.Key)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	address := ":" + m.Port
	if m.Host == "localhost" { // and so are all the others
		address = "127.0.0.1" + address
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		cancel()
		return nil, err
	}
	c := &coordinator{
		listener: listener, openMPI: openMPI, runtimeUp: openMPI,
		ranks: map[*link]int{}, inMPI: map[int]bool{}, members: make([]*link, m.Size), hellos: make([]*hello, m.Size),
	}
	var running sync.WaitGroup
	events, room := make(chan event), make(chan struct{}, m.Size+spareConnections)
	running.Go(func() { c.run(ctx, events) })
	running.Go(func() {
		for {
			room <- struct{}{}
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // such as a lack of descriptors, until a stranger's handshake times out
				<-room
				time.Sleep(100 * time.Millisecond)
				continue
			}
			running.Go(func() {
				read(ctx, tls.Server(conn, config), events)
				<-room
			})
		}
	})
	return func() {
		cancel()
		_ = listener.Close() // it may be closed
		running.Wait()
	}, nil
}

func read(ctx context.Context, conn *tls.Conn, events chan<- event) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().Close() })()
	handshake, cancel := context.WithTimeout(ctx, gangtls.HandshakeTime)
	defer cancel()
	if conn.HandshakeContext(handshake) != nil {
		return
	}
	l := newLink(conn)
	for open := true; open; {
		e := event{from: l}
		m, ok := l.receive()
		if open = ok; open {
			e.message = &m
		}
		select {
		case events <- e:
		case <-ctx.Done():
			return
		}
	}
}

func (c *coordinator) run(ctx context.Context, events <-chan event) {
	var due <-chan time.Time
	for !c.sure {
		select {
		case e := <-events:
			c.handle(e)
		case <-due:
			c.sure = true
		case <-ctx.Done():
			return
		}
		if c.suspect == nil && len(c.succeeded) == len(c.members) && !c.runtimeUp {
			c.suspect, c.sure = &verdict{Culprit: -1}, true
		} else if c.suspect != nil && due == nil {
			due = time.After(blameWait)
		}
	}
	for _, member := range slices.Backward(c.members) { // rank 0 last, since it may then end this process
		if member != nil {
			member.send(message{Verdict: c.suspect})
		}
	}
}

func (c *coordinator) handle(e event) {
	rank, known := c.ranks[e.from]
	switch {
	case !known:
		if e.message != nil && e.Hello != nil {
			c.admit(e.from, e.Hello)
		}
	case e.message == nil:
		c.blame(rank, failed(1, "rank 0 lost its connection to rank %d", rank), true)
	case e.PMI != "":
		c.inMPI[rank] = true
		c.blame(c.pmi.handle(rank, e.PMI))
		c.blameAbsent()
	case e.Init:
		c.inMPI[rank] = true
		c.blameAbsent()
	case e.Daemon != nil:
		c.members[e.Daemon.Leader].send(*e.message)
	case e.Ended != nil && e.Ended.Status != 0:
		c.blame(rank, &e.Ended.Failure, e.Ended.Killed)
	case e.Ended != nil:
		c.succeeded = append(c.succeeded, rank)
		c.blame(c.pmi.exited(rank))
		c.blameAbsent()
	case e.Runtime != nil && e.Runtime.Status == 0:
		c.runtimeUp = false
	case e.Runtime != nil && rank == 0 && len(c.succeeded) > 0: // mpirun hears of no other ends
		c.blame(c.succeeded[0], leftEarly(c.succeeded[0]), true)
	case e.Runtime != nil && c.suspect == nil:
		c.suspect, c.ofRuntime = &verdict{*e.Runtime, rank}, true
	}
}

// blame notes a failure, if there is one. The first is the job's, unless one that is sure follows in time.
func (c *coordinator) blame(rank int, failure *Failure, sure bool) {
	if failure != nil && (c.suspect == nil || c.ofRuntime || sure) {
		c.suspect, c.ofRuntime, c.sure = &verdict{*failure, rank}, false, sure
	}
}

// blameAbsent ends a job in which some ranks wait for one that will never come.
func (c *coordinator) blameAbsent() {
	absent := slices.IndexFunc(c.succeeded, func(rank int) bool { return !c.inMPI[rank] })
	if absent >= 0 && len(c.inMPI) > 0 {
		c.blame(c.succeeded[absent], neverJoined(c.succeeded[absent]), true)
	}
}

func neverJoined(rank int) *Failure {
	return failed(1, "rank %d exited without calling MPI_Init, in which the others wait for it", rank)
}

func leftEarly(rank int) *Failure {
	return failed(1, "rank %d exited without calling MPI_Finalize", rank)
}

func (c *coordinator) admit(l *link, h *hello) {
	if h.Rank < 0 || h.Rank >= len(c.members) || c.members[h.Rank] != nil {
		_ = l.conn.Close() // its reader then ends
		return
	}
	c.ranks[l], c.members[h.Rank], c.hellos[h.Rank] = h.Rank, l, h
	if len(c.ranks) < len(c.members) {
		return
	}
	_ = c.listener.Close() // so the ranks may use the port themselves, as MASTER_PORT
	c.layOut()
}

// layOut tells the members where they all are, which starts their ranks.
func (c *coordinator) layOut() {
	leaders, byMachine, byHost := make([]int, len(c.members)), map[string]int{}, map[string]int{}
	for rank, h := range slices.Backward(c.hellos) {
		byMachine[h.Machine], byHost[h.Host] = rank, rank
	}
	for rank, h := range c.hellos {
		leaders[rank] = byMachine[h.Machine]
		if c.openMPI && leaders[rank] != byHost[h.Host] { // version 5 would hang
			c.blame(rank, failed(1, "ranks %d and %d have the same host name, %s, but cannot share memory; Open MPI needs a name for each machine", byHost[h.Host], rank, h.Host), true)
			return
		}
	}
	c.pmi = newPMIServer(leaders, func(rank int, line string) { c.members[rank].send(message{PMI: line}) })
	for rank, member := range c.members {
		member.send(message{Layout: &layout{Leaders: leaders, Scratch: c.hellos[leaders[rank]].Scratch, OpenMPI: c.openMPI, Job: c.pmi.name()}})
	}
}
