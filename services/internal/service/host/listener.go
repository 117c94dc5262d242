package host

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

// Site is a [config.Listener] that is open.
type Site struct {
	*http.Server
	listener net.Listener
}

// Listen binds the address, for requests of a bounded length and time. The caller sets the handler. Errors
// name the keys in a section of the file.
func Listen(l config.Listener, section string, ownPort int, requestTime time.Duration, log *zap.Logger) (site *Site, err error) {
	site = &Site{Server: &http.Server{
		ErrorLog: zap.NewStdLog(log), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: requestTime, IdleTimeout: 2 * time.Minute,
	}}
	if l.Cert != "" {
		pair, err := tls.LoadX509KeyPair(l.Cert, l.Key)
		if err != nil {
			return nil, BadFile(fmt.Errorf("read %s.cert and %[1]s.key: %w", section, err))
		}
		site.TLSConfig = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if site.listener, err = bind(l, ownPort); err != nil {
		return nil, BadAddress(fmt.Errorf("%w; change %s.host or %[2]s.port", err, section))
	}
	return site, nil
}

// bind never gives up a port that the operator chose, since callers would then reach another process.
func bind(l config.Listener, ownPort int) (net.Listener, error) {
	on := func(port int) (net.Listener, error) {
		return net.Listen("tcp", net.JoinHostPort(BindHost(l.Host), strconv.Itoa(port)))
	}
	if l.Port != nil {
		return on(*l.Port)
	}
	listener, err := on(ownPort)
	if errors.Is(err, syscall.EADDRINUSE) {
		return on(0)
	}
	return listener, err
}

// BindHost returns the address to listen on, for a host that others are to reach. That is the host itself, unless it
// is this machine's own name and stands here only for loopback, as in the /etc/hosts of Debian and Ubuntu. Then it is
// every address. Such a name has had to pass the checks for one that is not loopback.
func BindHost(host string) string {
	short := func(name string) string {
		label, _, _ := strings.Cut(name, ".")
		return label
	}
	own, err := os.Hostname()
	if err != nil || net.ParseIP(host) != nil || !strings.EqualFold(short(host), short(own)) || certs.Loopback(short(host)) {
		return host
	}
	addresses, err := net.LookupIP(host)
	if err != nil || slices.ContainsFunc(addresses, func(ip net.IP) bool { return !ip.IsLoopback() }) {
		return host
	}
	return net.IPv4zero.String()
}

// URL returns where the site listens, under the name of a host if one is given. Call it before Run.
func (s *Site) URL(host string) string {
	address := s.listener.Addr().(*net.TCPAddr)
	if host == "" {
		host = address.IP.String()
	}
	scheme := "http://"
	if s.TLSConfig != nil {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, strconv.Itoa(address.Port))
}

// Run serves until the server is closed or shut down, and then returns nil.
func (s *Site) Run() (err error) {
	if s.TLSConfig != nil {
		err = s.ServeTLS(s.listener, "", "")
	} else {
		err = s.Serve(s.listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
