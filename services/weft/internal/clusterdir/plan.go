package clusterdir

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// DefaultPort is that of an address that names none.
	DefaultPort = 4222

	routeOffset = 2000 // from a server's port for clients to its port for other servers
	maxPort     = 65535
	localhost   = "127.0.0.1"
)

// Plan says what a new cluster has.
type Plan struct {
	Port    int       // of one server on loopback, if Servers is empty; 0 if it is not known yet
	Servers []Address // as services, nodes and other servers reach them
	Public  []Address // as users reach them, in the same order, if that differs
	Listen  string    // the address that servers bind, if it is not their host

	TLS   bool         // even on loopback
	CA    []byte       // the operator's authority; without it the cluster makes its own
	Pairs []certs.Pair // the operator's: one for all servers, or one for each

	WebHosts []string // if there are any, the cluster's own authority makes web a certificate for them

	Yarn config.Yarn // the zero value is no Hadoop gateway

	Admin ids.User
	Users []ids.User // besides the admin
	Nodes []ids.Node
}

// Address is where a server takes clients.
type Address struct {
	Host string
	Port int
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

func (a Address) route() Address { return Address{a.Host, a.Port + routeOffset} }

var hostName = lazyregexp.New(`^[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*$`)

// ParseAddress reads HOST:PORT, or HOST alone.
func ParseAddress(text string) (Address, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), strconv.Itoa(DefaultPort)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	ip := net.ParseIP(host)
	switch {
	case err != nil || number == 0 || ip == nil && !hostName.MatchString(host):
		return Address{}, fmt.Errorf("%.80q is not HOST:PORT, such as nats0.example:4222", text)
	case ip.IsUnspecified():
		return Address{}, fmt.Errorf("nobody can connect to %s; give the server's name here, and %s to --listen", host, host)
	}
	return Address{host, int(number)}, nil
}

// Addresses returns the servers, however the plan gives them.
func (p Plan) Addresses() []Address {
	if len(p.Servers) == 0 {
		return []Address{{localhost, p.Port}}
	}
	return p.Servers
}

func (p Plan) secure() bool {
	remote := func(a Address) bool { return !certs.Loopback(a.Host) }
	return p.TLS || p.CA != nil || len(p.WebHosts) > 0 || !certs.Loopback(cmp.Or(p.Listen, localhost)) || slices.ContainsFunc(slices.Concat(p.Servers, p.Public), remote)
}

func (p Plan) url(servers []Address) string {
	scheme := "nats://"
	if p.secure() {
		scheme = "tls://"
	}
	urls := make([]string, len(servers))
	for i, server := range servers {
		urls[i] = scheme + server.String()
	}
	return strings.Join(urls, ",")
}

// hosts returns what server i is called.
func (p Plan) hosts(i int) []string {
	hosts := []string{p.Addresses()[i].Host}
	if len(p.Public) > 0 {
		hosts = append(hosts, p.Public[i].Host)
	}
	return hosts
}

// Check refuses a plan whose servers could not start, or could not be reached.
func (p Plan) Check() error {
	servers := p.Addresses()
	switch n := len(servers); {
	case n != 1 && n != 3 && n != 5:
		return fmt.Errorf("a cluster has 1, 3 or 5 servers, not %d: it needs more than half of them to work", n)
	case len(p.Public) != 0 && len(p.Public) != n:
		return fmt.Errorf("there are %d servers and %d public addresses; give one for each, in the same order", n, len(p.Public))
	case p.Listen != "" && net.ParseIP(p.Listen) == nil:
		return fmt.Errorf("cannot listen on %.80q; give an IP address with no port, such as 0.0.0.0", p.Listen)
	case p.CA != nil && len(p.Pairs) != 1 && len(p.Pairs) != n:
		return fmt.Errorf("there are %d servers and %d certificates; give one for all, or one for each", n, len(p.Pairs))
	}
	for _, host := range p.WebHosts {
		if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && !hostName.MatchString(strings.ToLower(host)) {
			return fmt.Errorf("%.80q is not a host of web; give a name or an address with no port, such as weft.example", host)
		}
	}
	if len(servers) > 1 {
		if err := checkRoutes(servers); err != nil {
			return err
		}
	}
	for i, server := range servers {
		if p.CA == nil {
			break
		}
		if err := p.Pairs[i%len(p.Pairs)].Check(p.CA, p.hosts(i), len(servers) > 1); err != nil {
			return fmt.Errorf("the certificate of %s: %w", server, err)
		}
	}
	return nil
}

func checkRoutes(servers []Address) error {
	taken := map[Address]bool{}
	for _, server := range servers {
		if server.route().Port > maxPort {
			return fmt.Errorf("%s would meet other servers on port %d; choose a port up to %d", server, server.route().Port, maxPort-routeOffset)
		}
		if certs.Loopback(server.Host) != certs.Loopback(servers[0].Host) {
			return errors.New("some servers are on loopback, where the others cannot reach them; name each by an address that all can reach")
		}
		for _, address := range []Address{server, server.route()} {
			if taken[address] {
				return fmt.Errorf("two servers would use %s; each takes its port, and the one %d above it", address, routeOffset)
			}
			taken[address] = true
		}
	}
	return nil
}
