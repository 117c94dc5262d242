// Package ports owns the choice of TCP ports for containers.
//
// Nothing listens on a port until the container's program does, so a probe cannot tell that it has been given away. Each
// port therefore has two locks, which all managers on the machine see. The manager holds one from its choice to the
// container's end, and the keeper holds the other while the container runs, which covers a time with no manager.
package ports

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
)

// Port is a TCP port. 0 is none.
type Port uint16

// The kernel gives ports of its ephemeral range to any connection, at any moment. On Linux that ends at 60999 by default.
var (
	aboveEphemeral = span{61000, 65535}
	belowEphemeral = span{14000, 17999}
)

type span struct{ first, last int }

func (s span) size() int { return s.last - s.first + 1 }

// spanFor takes the text of ip_local_port_range, which is empty on macOS, where the range ends at 65535.
func spanFor(ephemeral string) span {
	var low, high int
	if _, err := fmt.Sscan(ephemeral, &low, &high); err == nil && high < aboveEphemeral.first {
		return aboveEphemeral
	}
	return belowEphemeral
}

// Pool hands out ports in turn, so that one is not soon used again.
type Pool struct {
	span span
	mu   sync.Mutex
	next int
}

// NewPool returns a pool for this machine.
func NewPool() *Pool {
	ephemeral, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	s := spanFor(string(ephemeral))
	return &Pool{span: s, next: rand.N(s.size())}
}

// Take returns a port that is free on all the machine's addresses, and that nobody is given until release is called.
func (p *Pool) Take() (_ Port, release func(), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for range p.span.size() {
		port := Port(p.span.first + p.next)
		p.next = (p.next + 1) % p.span.size()
		release, err := take(port)
		if !errors.Is(err, syscall.EADDRINUSE) {
			return port, release, err
		}
	}
	return 0, nil, fmt.Errorf("all ports from %d to %d are in use", p.span.first, p.span.last)
}

func take(port Port) (release func(), err error) {
	if release, err = lock(port, "manager"); err != nil {
		return nil, err
	}
	unlock, err := lock(port, "keeper")
	if err == nil {
		unlock()
		err = probe(port)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Retake is for a port that an earlier manager has given out.
func Retake(port Port) (release func()) { return lockIfFree(port, "manager") }

// Keep is for the keeper of a container that has the port.
func Keep(port Port) (release func()) { return lockIfFree(port, "keeper") }

// lockIfFree cannot fail, since a lock that another holds keeps the port from being given out just as well.
func lockIfFree(port Port, holder string) (release func()) {
	if port != 0 {
		if release, err := lock(port, holder); err == nil {
			return release
		}
	}
	return func() {}
}

// probe binds without SO_REUSEADDR, which package net always sets, so a port is not free while old connections linger on it.
func probe(port Port) error {
	release, err := bind(syscall.AF_INET, &syscall.SockaddrInet4{Port: int(port)})
	if err != nil {
		return err
	}
	release()
	release, err = bind(syscall.AF_INET6, &syscall.SockaddrInet6{Port: int(port)})
	if err == nil {
		release()
	} else if errors.Is(err, syscall.EADDRINUSE) { // any other error is of a machine without IPv6
		return err
	}
	return nil
}

func bind(family int, address syscall.Sockaddr) (release func(), _ error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	release = func() { _ = syscall.Close(fd) }
	if err := syscall.Bind(fd, address); err != nil {
		release()
		return nil, err
	}
	return release, nil
}
