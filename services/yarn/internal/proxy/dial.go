package proxy

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/yarn/internal/allowlist"
)

const dialTime = 10 * time.Second

// dialer connects only to loopback and yarn.networks, since a master may register any URL.
type dialer struct{ cfg config.Yarn }

// dial connects to the very addresses that it has checked, so a name cannot change in between.
func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTime)
	defer cancel()
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	found, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if err != nil {
		return nil, err
	}
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	allowed, err := d.choose(found, own)
	for _, to := range allowed {
		conn, failure := (&net.Dialer{LocalAddr: d.source(to)}).DialContext(ctx, network, net.JoinHostPort(to.String(), port))
		if failure == nil {
			return conn, nil
		}
		err = errors.Join(err, failure)
	}
	return nil, err
}

// choose returns the addresses to try. Spark registers its machine's outer address even in a cluster on
// loopback, and listens on both, so loopback stands in for this machine's own addresses outside yarn.networks.
func (d dialer) choose(found []netip.Addr, own []net.Addr) (allowed []netip.Addr, err error) {
	for _, address := range found {
		address = address.Unmap()
		isOwn := func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(address.AsSlice())
		}
		if allowlist.Allows(d.cfg.Networks, address) {
			allowed = append(allowed, address)
		} else if slices.ContainsFunc(own, isOwn) {
			allowed = append(allowed, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
		}
	}
	if len(allowed) == 0 {
		return nil, fmt.Errorf("%v is outside yarn.networks", found)
	}
	return allowed, nil
}

// source returns the address by which masters know the proxy, or nil to leave it to the kernel.
func (d dialer) source(to netip.Addr) net.Addr {
	from, err := netip.ParseAddr(d.cfg.Listen)
	if err != nil || from.IsUnspecified() || from.Is4() != to.Is4() || from.IsLoopback() && !to.IsLoopback() {
		return nil
	}
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))
}
