package mpi

import (
	"io"
	"net"
	"regexp"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/gangtls"
)

// pmixServer is a variable that gives the address of the machine's daemon. There is one for each version of the protocol.
var pmixServer = regexp.MustCompile(`^PMIX_SERVER_URI\d*=.*;tcp4://(.+)$`)

// watchForInit returns an environment in which the rank reaches its daemon through this member, which so learns that it has
// called MPI_Init. Open MPI tells nobody, and waits there for ever for a rank that has already exited with 0.
func (o *openMPI) watchForInit(env []string) ([]string, error) {
	for i, variable := range env {
		match := pmixServer.FindStringSubmatch(variable)
		if match == nil {
			continue
		}
		if o.relay == nil {
			listener, err := net.Listen("tcp4", "127.0.0.1:0") //nolint:noctx // there is nothing to wait for
			if err != nil {
				return nil, err
			}
			o.relay = listener
			go o.relayPMIx(match[1])
		}
		env[i] = strings.TrimSuffix(variable, match[1]) + o.relay.Addr().String()
	}
	return env, nil
}

// relayPMIx tells the coordinator before it passes anything on, so the news cannot come after that of the rank's end.
func (o *openMPI) relayPMIx(daemon string) {
	for {
		near, err := o.relay.Accept()
		if err != nil {
			_ = o.relay.Close() // so that a rank fails, and does not wait
			return
		}
		o.link.send(message{Init: true})
		far, err := net.DialTimeout("tcp4", daemon, gangtls.HandshakeTime) //nolint:noctx // it is on this machine
		if err != nil {
			_ = near.Close() // the rank says what has failed
			continue
		}
		go pass(near, far)
		go pass(far, near)
	}
}

func pass(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either end may have gone
	_ = to.Close()
}
