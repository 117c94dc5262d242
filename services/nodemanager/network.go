package nodemanager

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
	"github.com/weftrm/weft/services/nodemanager/internal/ports"
	"github.com/weftrm/weft/services/nodemanager/internal/store"
)

// lookupTime is how long a member of a gang is held up by name servers that do not answer.
const lookupTime = 2 * time.Second

// openNetwork gives a container what others reach it by, until [Manager.finalize] releases that.
func (m *Manager) openNetwork(c *container) (store.Network, error) {
	n, err := m.takePorts(c)
	key := c.order.GetRendezvous().GetKey()
	if err != nil || !c.order.GetShareMemory() || key == "" || !m.launcher.mounts {
		return n, err
	}
	n.SharedMemory, err = mounts.JoinSharedMemory(key, c.id)
	m.leaveAtEnd(c, n.SharedMemory)
	if err != nil {
		return n, nodeFault{fmt.Errorf("make its shared memory: %w", err)}
	}
	return n, nil
}

func (m *Manager) leaveAtEnd(c *container, memory mounts.SharedMemory) {
	c.releases = append(c.releases, func() {
		if err := memory.Leave(c.id); err != nil {
			m.log.Warn("could not remove a job's shared memory", zap.Stringer("container", c.id), zap.Error(err))
		}
	})
}

// takePorts chooses a container's ports. The rest of a gang is launched once the cluster has heard of its first member's.
func (m *Manager) takePorts(c *container) (n store.Network, err error) {
	take := func() (ports.Port, error) {
		port, release, err := m.ports.Take()
		if err != nil {
			return 0, nodeFault{fmt.Errorf("find it a port: %w", err)}
		}
		c.releases = append(c.releases, release)
		return port, nil
	}
	if c.order.GetLaunch().GetPort() {
		if n.Port, err = take(); err != nil {
			return n, err
		}
	}
	switch gang := c.order.GetRendezvous(); {
	case gang == nil || c.order.GetAskIndex() != 0:
	case gang.GetPort() != 0: // an earlier manager chose it, and never started the container
		n.GangPort, n.GangKey = ports.Port(gang.GetPort()), gang.GetKey()
		c.releases = append(c.releases, ports.Retake(n.GangPort))
	default:
		if n.GangPort, err = take(); err != nil {
			return n, err
		}
		n.GangKey = rand.Text()
		c.order.Rendezvous = rendezvousOf(n)
		m.exits.addRendezvous(c, n)
	}
	return n, nil
}

// restoreNetwork is for a container of an earlier manager, which may have died before it reported the rendezvous.
func (m *Manager) restoreNetwork(c *container, n store.Network) {
	m.leaveAtEnd(c, n.SharedMemory)
	c.releases = append(c.releases, ports.Retake(n.Port), ports.Retake(n.GangPort))
	if n.GangPort != 0 {
		m.exits.addRendezvous(c, n)
	}
}

func rendezvousOf(n store.Network) *weftv1.Rendezvous {
	return &weftv1.Rendezvous{Port: int32(n.GangPort), Key: n.GangKey}
}

// setNetworkEnv gives a container its port, and tells a member of a gang how to reach the others.
func (l *launcher) setNetworkEnv(ctx context.Context, env map[string]string, order *weftv1.Start, n store.Network) {
	if n.Port != 0 {
		env["WEFT_PORT"] = strconv.Itoa(int(n.Port))
	}
	gang := order.GetRendezvous()
	if gang.GetPort() == 0 {
		return
	}
	env["WEFT_GANG_PORT"], env["WEFT_GANG_KEY"] = strconv.Itoa(int(gang.GetPort())), gang.GetKey()
	if _, set := env["MASTER_PORT"]; !set {
		env["MASTER_PORT"] = env["WEFT_GANG_PORT"]
	}
	if _, set := env["GLOO_SOCKET_IFNAME"]; !set {
		peers := slices.Compact(strings.Split(env["WEFT_GANG_HOSTS"], ","))
		peers = slices.DeleteFunc(peers, func(host string) bool { return host == "localhost" || host == string(l.cfg.Node.Name) })
		if name := interfaceForGloo(ctx, peers); name != "" {
			env["GLOO_SOCKET_IFNAME"] = name
		}
	}
}

// interfaceForGloo returns the interface that leads to the peers, or "" if gloo's own choice will do. Gloo gives its peers
// the address of the machine's name, which on Debian and Ubuntu is one of loopback.
func interfaceForGloo(ctx context.Context, peers []string) string {
	if len(peers) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	own, _ := os.Hostname()
	if ips, err := net.DefaultResolver.LookupIP(ctx, "ip", own); err == nil && !slices.ContainsFunc(ips, net.IP.IsLoopback) {
		return ""
	}
	for _, peer := range peers {
		route, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(peer, "9")) // which sends nothing
		if err != nil {
			continue
		}
		from, _ := route.LocalAddr().(*net.UDPAddr)
		_ = route.Close()
		if !from.IP.IsLoopback() {
			return interfaceWith(from.IP)
		}
	}
	return ""
}

func interfaceWith(ip net.IP) string {
	interfaces, _ := net.Interfaces() // without them, gloo chooses
	for _, candidate := range interfaces {
		addresses, _ := candidate.Addrs()
		for _, address := range addresses {
			if subnet, ok := address.(*net.IPNet); ok && subnet.IP.Equal(ip) {
				return candidate.Name
			}
		}
	}
	return ""
}
