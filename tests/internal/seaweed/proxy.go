package seaweed

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// Slow holds each request for a time before the store sees it. Like the other troubles, it lasts until [Server.Mend].
func (s *Server) Slow(delay time.Duration) { s.proxy.change(func(t *trouble) { t.delay = delay }) }

// Down closes every connection, and refuses new ones.
func (s *Server) Down() { s.proxy.close() }

// CutSigned closes the connection of each request for a signed URL, as if only holders of the keys could reach the store.
func (s *Server) CutSigned() { s.proxy.change(func(t *trouble) { t.cutSigned = true }) }

// Requests counts, by method, those that were passed to the store.
type Requests struct {
	Signed map[string]int // by a signed URL
	Keyed  map[string]int // by a holder of the keys
}

// Requests returns the counts since it was last called.
func (s *Server) Requests() Requests {
	s.proxy.mu.Lock()
	defer s.proxy.mu.Unlock()
	counted := s.proxy.requests
	s.proxy.requests = noRequests()
	return counted
}

func noRequests() Requests { return Requests{map[string]int{}, map[string]int{}} }

type trouble struct {
	delay     time.Duration
	cutSigned bool
}

type proxy struct {
	address string
	forward *httputil.ReverseProxy
	server  *http.Server // nil while it is down
	served  sync.WaitGroup

	mu       sync.Mutex
	trouble  trouble
	changed  chan struct{} // closed, and replaced, when the trouble changes
	requests Requests
}

func startProxy(t testing.TB, target string) *proxy {
	t.Helper()
	transport := &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}
	p := &proxy{address: fmt.Sprint("127.0.0.1:", cluster.FreePort(t)), changed: make(chan struct{}), requests: noRequests()}
	p.forward = &httputil.ReverseProxy{
		// The header Host stays, since signatures cover it.
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", target },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     log.New(io.Discard, "", 0),
		Transport:    transport,
	}
	if err := p.listen(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.close()
		p.change(func(t *trouble) { *t = trouble{} })
		transport.CloseIdleConnections()
	})
	return p
}

func (p *proxy) listen() error {
	if p.server != nil {
		return nil
	}
	listener, err := net.Listen("tcp", p.address)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: p, ReadHeaderTimeout: cluster.Patience}
	p.server = server
	p.served.Go(func() { _ = server.Serve(listener) }) // until it is closed
	return nil
}

func (p *proxy) close() {
	if p.server != nil {
		_ = p.server.Close()
		p.served.Wait()
		p.server = nil
	}
}

func (p *proxy) change(edit func(*trouble)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.trouble)
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signed := r.URL.Query().Has("X-Amz-Signature")
	if !p.admit(r, signed) {
		panic(http.ErrAbortHandler)
	}
	p.mu.Lock()
	if signed {
		p.requests.Signed[r.Method]++
	} else {
		p.requests.Keyed[r.Method]++
	}
	p.mu.Unlock()
	// Or the first byte of the answer would close the request's body, while that is still being read to its end.
	_ = http.NewResponseController(w).EnableFullDuplex() // which HTTP/1 always can
	p.forward.ServeHTTP(w, r)
}

// admit holds a request for as long as the troubles say, and returns whether it may go on.
func (p *proxy) admit(r *http.Request, signed bool) bool {
	for arrived := time.Now(); ; {
		p.mu.Lock()
		t, changed := p.trouble, p.changed
		p.mu.Unlock()
		if signed && t.cutSigned {
			return false
		}
		select {
		case <-time.After(time.Until(arrived.Add(t.delay))):
			return true
		case <-r.Context().Done():
			return false
		case <-changed:
		}
	}
}
