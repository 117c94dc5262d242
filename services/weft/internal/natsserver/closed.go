package natsserver

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weftrm/weft/services/internal/transport/certs"
)

// checkClosed refuses a server that would let in a caller with no credentials, or that could be
// overheard: whoever reaches it can run commands on every node.
func checkClosed(o *server.Options) error {
	if len(o.TrustedOperators) == 0 {
		return errors.New("it names no operator, so it would not check Weft's credentials; use a file that `weft init` made")
	}
	if o.Cluster.Port != 0 && (o.Cluster.Username == "" || o.Cluster.Password == "") {
		return errors.New("its routes have no password, and a route can read and write every account; give cluster an authorization")
	}
	if o.Gateway.Port != 0 {
		return errors.New("it has a gateway, which can read and write every account, and which Weft does not use; remove it")
	}
	for _, l := range []struct {
		name, host string
		on, secure bool
	}{
		{"listen", o.Host, true, o.TLSConfig != nil && !o.AllowNonTLS},
		{"cluster", o.Cluster.Host, o.Cluster.Port != 0, o.Cluster.TLSConfig != nil},
		{"http", cmp.Or(o.HTTPHost, o.Host), o.HTTPPort != 0, false},
		{"prof_port", o.Host, o.ProfPort != 0, false},
		{"leafnodes", o.LeafNode.Host, o.LeafNode.Port != 0, o.LeafNode.TLSConfig != nil},
		{"websocket", o.Websocket.Host, o.Websocket.Port != 0, o.Websocket.TLSConfig != nil},
		{"mqtt", o.MQTT.Host, o.MQTT.Port != 0, o.MQTT.TLSConfig != nil},
	} {
		if l.on && !l.secure && !certs.Loopback(l.host) {
			return fmt.Errorf("%s: %s is not a loopback address, so it needs TLS; use 127.0.0.1, or make the cluster with `weft init --servers`",
				l.name, cmp.Or(l.host, server.DEFAULT_HOST))
		}
	}
	return nil
}
