package config

import (
	"math"
	"net"
	"net/url"
	"strings"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/transport/certs"
)

// listenerKeys are a [Listener] as it is written.
type listenerKeys struct {
	section         string
	host, cert, key text
	port            yamlfile.At[int]
}

func (f *configFile) monitor() listenerKeys {
	return listenerKeys{"monitor", f.Monitor.Host, f.Monitor.Cert, f.Monitor.Key, f.Monitor.Port}
}

func (f *configFile) web() listenerKeys {
	return listenerKeys{"web", f.Web.Host, f.Web.Cert, f.Web.Key, f.Web.Port}
}

func (k listenerKeys) listener(path string) Listener {
	l := Listener{Host: k.host.Value, Cert: resolve(path, k.cert), Key: resolve(path, k.key)}
	if k.port.Source != "" {
		l.Port = &k.port.Value
	}
	return l
}

func (k listenerKeys) check() error {
	switch {
	case k.port.Value < 0 || k.port.Value > math.MaxUint16:
		return k.port.Errorf("a port is from 0 to %d, not %d", math.MaxUint16, k.port.Value)
	case strings.Count(k.host.Value, ":") == 1: // an IPv6 address has more
		return k.host.Errorf("%.80q has a port; give that as %s.port", k.host.Value, k.section)
	case k.cert.Value != "" && k.key.Value == "":
		return k.cert.Errorf("%s.cert needs %[1]s.key", k.section)
	case k.key.Value != "" && k.cert.Value == "":
		return k.key.Errorf("%s.key needs %[1]s.cert", k.section)
	case k.cert.Value == "" && !certs.Loopback(k.host.Value):
		return k.host.Errorf("%.80q is not a loopback address, so it needs TLS; set %s.cert and %[2]s.key", k.host.Value, k.section)
	}
	return nil
}

func (f *configFile) checkWeb() error {
	if err := f.web().check(); err != nil {
		return err
	}
	host, link := f.Web.Host, f.Web.URL
	if link.Value == "" {
		if host.Value == "" || net.ParseIP(host.Value).IsUnspecified() {
			return host.Errorf("no link can name %q; set web.url to where users reach the pages", host.Value)
		}
		return nil
	}
	u, err := url.Parse(link.Value)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !validPort(u.Port()) ||
		strings.TrimSuffix(link.Value, "/") != u.Scheme+"://"+u.Host:
		return link.Errorf("web.url must be a URL with no path, such as https://weft.example:8088, not %.80q", link.Value)
	case u.Scheme == "http" && !certs.Loopback(u.Hostname()):
		return link.Errorf("%.80q is not a loopback address, so web.url must start with https://", u.Hostname())
	}
	return nil
}
