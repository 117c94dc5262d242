package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Link is one party's way to NATS, or a server's to all others, through proxies of the test's own.
// Its methods are safe for concurrent use.
type Link struct {
	URL string // by which the party reaches NATS; empty for a server

	mu      sync.Mutex
	trouble trouble
	changed chan struct{} // closed, and replaced, when the trouble changes
}

type trouble struct {
	stalled, cut bool
	delay        time.Duration
}

// Stall holds all bytes, and tells neither end. They arrive late if the connection outlasts it.
func (l *Link) Stall() { l.set(trouble{stalled: true}) }

// Cut closes every connection, new ones too, and loses what was on its way.
func (l *Link) Cut() { l.set(trouble{cut: true}) }

// Slow delays bytes in each direction.
func (l *Link) Slow(delay time.Duration) { l.set(trouble{delay: delay}) }

// Mend ends any of those.
func (l *Link) Mend() { l.set(trouble{}) }

func (l *Link) set(t trouble) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.changed)
	l.trouble, l.changed = t, make(chan struct{})
}

func (l *Link) get() (trouble, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.trouble, l.changed
}

// Link returns the link of a process, which needs [Options.Proxied]. Masters share their node's.
// Any other name gives a link for the test to use as it likes.
func (c *Cluster) Link(name string) *Link {
	c.t.Helper()
	if c.links[name] == nil {
		if _, ok := c.lines[name]; ok {
			c.t.Fatalf("%s has no link without Options.Proxied", name)
		}
		link := &Link{changed: make(chan struct{})}
		var urls []string
		for _, port := range c.ports {
			urls = append(urls, "nats://"+c.proxy(loopback(port), link, link))
		}
		link.URL, c.links[name] = strings.Join(urls, ","), link
	}
	return c.links[name]
}

// proxiedConfig returns a copy of the services' file that names a process's link.
func (c *Cluster) proxiedConfig(name string) string {
	c.t.Helper()
	text, err := os.ReadFile(c.ServiceConfig())
	c.check(err)
	path := filepath.Join(c.Dir, "cluster-"+name+".yaml")
	c.check(os.WriteFile(path, regexp.MustCompile(`(?m)^url: .*`).ReplaceAll(text, []byte("url: "+c.Link(name).URL)), 0o600))
	return path
}

// proxyRoutes puts a proxy in each route from one server to another.
func (c *Cluster) proxyRoutes() {
	c.t.Helper()
	for _, server := range c.Servers {
		c.links[server] = &Link{changed: make(chan struct{})}
	}
	if len(c.Servers) == 1 {
		return
	}
	// Servers tell each other of their addresses, which would lead around the proxies.
	hidden := fmt.Sprintf("cluster {\n  advertise: %q", c.deadEnd())
	for i, server := range c.Servers {
		swaps := []string{"cluster {", hidden}
		for j, other := range c.Servers {
			if route := loopback(c.ports[j] + routeOffset); i != j {
				swaps = append(swaps, route, c.proxy(route, c.links[server], c.links[other]))
			}
		}
		path := filepath.Join(filepath.Dir(c.natsConfig(i)), "site.conf")
		text, err := os.ReadFile(path)
		c.check(err)
		for k := 0; k < len(swaps); k += 2 {
			if !strings.Contains(string(text), swaps[k]) {
				c.t.Fatalf("%s has no %q to replace", path, swaps[k])
			}
		}
		c.check(os.WriteFile(path, []byte(strings.NewReplacer(swaps...).Replace(string(text))), 0o600))
	}
}

// deadEnd returns an address that refuses connections. It is bound, so that it cannot become another's.
func (c *Cluster) deadEnd() string {
	c.t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	c.check(err)
	syscall.CloseOnExec(socket)
	c.listeners = append(c.listeners, os.NewFile(uintptr(socket), "dead end"))
	port := FreePort(c.t)
	c.check(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}))
	return loopback(port)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// proxy returns an address that leads to target, and has the troubles of both links.
func (c *Cluster) proxy(target string, a, b *Link) string {
	c.t.Helper()
	listener, err := net.Listen("tcp", loopback(0))
	c.check(err)
	c.listeners = append(c.listeners, listener)
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err == nil {
				go wire{a, b}.join(conn, target)
			}
		}
	}()
	return listener.Addr().String()
}

type wire [2]*Link

// await waits for as long as waits says so of the troubles, or until done is closed.
func (w wire) await(done <-chan struct{}, waits func(trouble) bool) trouble {
	for {
		a, aChanged := w[0].get()
		b, bChanged := w[1].get()
		both := trouble{a.stalled || b.stalled, a.cut || b.cut, max(a.delay, b.delay)}
		if !waits(both) {
			return both
		}
		select {
		case <-aChanged:
		case <-bChanged:
		case <-done:
			return both
		}
	}
}

func (w wire) join(near net.Conn, target string) {
	defer near.Close()
	if w.await(nil, func(t trouble) bool { return t.stalled }).cut {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	done := make(chan struct{})
	end := sync.OnceFunc(func() { close(done) })
	defer end()
	go func() { defer end(); w.copy(far, near, done) }()
	go func() { defer end(); w.copy(near, far, done) }()
	w.await(done, func(t trouble) bool { return !t.cut })
}

// copy reads ahead, so that a delay is not also a limit on the rate.
func (w wire) copy(to, from net.Conn, done <-chan struct{}) {
	type piece struct {
		data []byte
		read time.Time
	}
	pieces := make(chan piece, 256)
	go func() {
		defer close(pieces)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			select {
			case pieces <- piece{append([]byte(nil), buffer[:n]...), time.Now()}:
			case <-done:
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range pieces {
		t := w.await(done, func(t trouble) bool { return t.stalled })
		time.Sleep(time.Until(p.read.Add(t.delay)))
		if t.cut {
			return
		}
		if _, err := to.Write(p.data); err != nil {
			return
		}
	}
}
