package mpi

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

const (
	handshakeTime = 20 * time.Second

	// Until rank 0 has its files, its node refuses connections. Any other error is not likely to pass.
	refusedWait, unreachableWait = time.Hour, time.Minute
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

// secure returns TLS settings with which each end accepts only another that has the same key.
func secure(key string) (*tls.Config, error) {
	seed := sha256.Sum256([]byte("weft mpi " + key))
	private := ed25519.NewKeyFromSeed(seed[:])
	public, _ := private.Public().(ed25519.PublicKey)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		InsecureSkipVerify: true, //nolint:gosec // there is no authority or name to check, but the key itself
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("what answers there is not of this job")
			}
			return nil
		},
	}, err
}

// join connects to the coordinator, which may not be listening yet.
func (m Member) join(ctx context.Context) (*link, error) {
	config, err := secure(m.Key)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTime}, Config: config}
	for began, pause := time.Now(), 5*time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		conn, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(m.Host, m.Port))
		if err == nil {
			l := newLink(conn)
			l.send(message{Hello: introduce(m.Rank)})
			return l, nil
		}
		patience := unreachableWait
		if errors.Is(err, syscall.ECONNREFUSED) {
			patience = refusedWait
		} else if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
			return nil, fmt.Errorf("%w; a node needs a name that its peers can resolve", err)
		}
		if time.Since(began) > patience {
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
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
