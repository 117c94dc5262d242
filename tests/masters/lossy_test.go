package masters

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	faultDrop = iota
	faultRepeat
	faultReorder
	faultKinds
)

// lossyLink stands between a client and NATS. It drops, repeats or reorders a third of the messages that go
// each way, and leaves the rest of the NATS protocol alone.
type lossyLink struct {
	url               string
	requests, replies [faultKinds]atomic.Int64
}

func startLossyLink(t *testing.T, natsURL string, seed uint64) *lossyLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &lossyLink{url: "nats://" + listener.Addr().String()}
	var relays sync.WaitGroup
	t.Cleanup(func() { listener.Close(); relays.Wait() })
	relays.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(natsURL, "nats://"))
			if err != nil {
				near.Close()
				continue
			}
			relays.Go(func() { relayBadly(near, far, rand.New(rand.NewPCG(seed, 0)), &l.requests) })
			relays.Go(func() { relayBadly(far, near, rand.New(rand.NewPCG(seed, 1)), &l.replies) })
		}
	})
	return l
}

func relayBadly(from, to net.Conn, random *rand.Rand, faults *[faultKinds]atomic.Int64) {
	defer to.Close()
	var held []byte // goes after the next message that gets through
	for reader := bufio.NewReader(from); ; {
		frame, isMessage, err := readNATSFrame(reader)
		if err != nil {
			return
		}
		if isMessage {
			fault := random.IntN(3 * faultKinds)
			if fault < faultKinds {
				faults[fault].Add(1)
			}
			switch fault {
			case faultDrop:
				continue
			case faultReorder:
				held = append(frame, held...)
				continue
			case faultRepeat:
				held = append(held, frame...)
			}
			frame, held = append(frame, held...), nil
		}
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}

// readNATSFrame reads a line and, if it announces a message, the bytes that its last word counts.
func readNATSFrame(r *bufio.Reader) (frame []byte, isMessage bool, err error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return nil, false, err
	}
	words := strings.Fields(line)
	if verb := strings.TrimPrefix(words[0], "H"); verb != "PUB" && verb != "MSG" {
		return []byte(line), false, nil
	}
	size, err := strconv.Atoi(words[len(words)-1])
	if err != nil {
		return nil, false, err
	}
	body := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(r, body)
	return append([]byte(line), body...), true, err
}

func (l *lossyLink) wantEveryFault(t *testing.T) {
	for fault, name := range []string{"dropped", "repeated", "reordered"} {
		requests, replies := l.requests[fault].Load(), l.replies[fault].Load()
		t.Logf("%s %d requests and %d replies", name, requests, replies)
		if requests == 0 || replies == 0 {
			t.Errorf("the link %s nothing in one direction", name)
		}
	}
}
