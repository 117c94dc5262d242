package mpi

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/weftrm/weft/services/weft/internal/gangtls"
)

// message goes between a member and the coordinator, as a gob, and has one field set. Nodes may differ in
// version, so fields may be added but not renamed.
type message struct {
	Hello   *hello
	Layout  *layout
	PMI     string // a rank's request, or its answer
	Init    bool   // the rank has called Open MPI's MPI_Init
	Daemon  *daemon
	Ended   *ending
	Runtime *Failure // mpirun has ended, or a daemon has failed
	Verdict *verdict
}

type hello struct {
	Rank    int
	Host    string
	Machine string // the same for members that can share memory
	Scratch string // a folder that they could share, which is not there yet
}

// layout says where the ranks are, once all have joined. The lowest rank on each machine is its leader.
type layout struct {
	Leaders []int  // of each rank
	Scratch string // that of this member's leader
	OpenMPI bool
	Job     string // its name in PMI
}

// beside returns the ranks on the same machine as one, with that one.
func (l layout) beside(rank int) (ranks []int) {
	for other, leader := range l.Leaders {
		if leader == l.Leaders[rank] {
			ranks = append(ranks, other)
		}
	}
	return ranks
}

// daemon is what mpirun would have ssh run on a leader's machine.
type daemon struct {
	Leader  int
	Command string
}

// ending is how a rank ended. A status of 0 is a success.
type ending struct {
	Failure
	Killed bool // from outside, so it is not the result of another's end
}

// verdict is how the job ended. A status of 0 is a success.
type verdict struct {
	Failure
	Culprit int
}

// link is a connection between a member and the coordinator.
type link struct {
	conn   net.Conn
	in     *gob.Decoder
	mu     sync.Mutex
	out    *gob.Encoder
	closed chan struct{}
}

func newLink(conn net.Conn) *link {
	return &link{conn: conn, in: gob.NewDecoder(conn), out: gob.NewEncoder(conn), closed: make(chan struct{})}
}

// send leaves a connection that has failed for its reader to find.
func (l *link) send(m message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.out.Encode(m)
}

func (l *link) receive() (m message, ok bool) {
	err := l.in.Decode(&m)
	return m, err == nil
}

// messages returns a channel that is closed when the connection is lost.
func (l *link) messages() <-chan message {
	messages := make(chan message)
	go func() {
		defer close(messages)
		for m, ok := l.receive(); ok; m, ok = l.receive() {
			select {
			case messages <- m:
			case <-l.closed:
				return
			}
		}
	}()
	return messages
}

func (l *link) close() {
	close(l.closed)
	_ = l.conn.Close() // nothing more is to be said
}

// join connects to the coordinator, which may not be listening yet.
func (m Member) join(ctx context.Context) (*link, error) {
	config, err := gangtls.Config(m.Key)
	if err != nil {
		return nil, err
	}
	conn, err := gangtls.DialFirst(ctx, net.JoinHostPort(m.Host, m.Port), config)
	if err != nil {
		return nil, err
	}
	l := newLink(conn)
	l.send(message{Hello: introduce(m.Rank)})
	return l, nil
}

// introduce tells machines apart by what matters to MPI: whether ranks can open each other's files in /dev/shm.
func introduce(rank int) *hello {
	shared := "/dev/shm"
	var stat syscall.Stat_t
	if syscall.Stat(shared, &stat) != nil {
		shared = "/tmp" // as on macOS
	}
	host, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return &hello{
		Rank: rank, Host: host, Machine: fmt.Sprintln(host, string(boot), stat.Dev, stat.Ino, os.Getuid()),
		Scratch: filepath.Join(shared, "weft-mpi-"+rand.Text()[:12]),
	}
}
