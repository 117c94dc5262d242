package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/config/hadoopconf"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/services/internal/transport/certs"
	"github.com/weftrm/weft/shared/ids"
)

// The ports that YARN has by default, and so has the gateway.
const (
	YarnPort       = 8032
	YarnMasterPort = 8030
	YarnProxyPort  = 8089
	YarnNodePort   = 8041
)

const lookupTime = 2 * time.Second

var hostName = lazyregexp.New(`^\w[\w-]{0,62}(\.\w[\w-]{0,62})*\.?$`)

// list is written [a, b] or, as suits a flag, a,b.
type list struct {
	joined string
	items  []string
}

// Form implements [yamlfile.Forms]. A list takes the place of the one before it.
func (l *list) Form(single bool) any {
	*l = list{}
	if single {
		return &l.joined
	}
	return &l.items
}

func (l *list) values() (values []string) {
	for _, item := range slices.Concat(l.items, strings.Split(l.joined, ",")) {
		item = strings.TrimSpace(item)
		if item != "" && !slices.Contains(values, item) {
			values = append(values, item)
		}
	}
	return values
}

// yarn returns only what nodes need for HDFS if the gateway is off.
func (f *configFile) yarn(path string) (Yarn, error) {
	y := f.Yarn
	hdfs, err := hdfsPlace(path, y.HDFS)
	if y.Host.Value == "" || err != nil {
		return Yarn{HDFS: hdfs}, err
	}
	networks, err := parseNetworks(y.Networks.Value.values())
	if err != nil {
		return Yarn{}, y.Networks.Errorf("yarn.networks: %w", err)
	}
	listen := cmp.Or(given(y.Listen), y.Host)
	nodeHost := given(y.NodeHost)
	if nodeHost.Value == "" {
		nodeHost = text{Value: "127.0.0.1", Line: listen.Line, Source: listen.Source}
		if !certs.Loopback(listen.Value) {
			if nodeHost.Value, err = fullHostName(); err != nil {
				return Yarn{}, fmt.Errorf("read this machine's name: %w", err)
			}
		}
	}
	nodeListen := cmp.Or(given(y.NodeListen), nodeHost)
	if y.NodeListen.Value == "" && wildcard(listen.Value) {
		nodeListen = listen
	}
	err = cmp.Or(
		checkName("host", y.Host), checkName("node_host", nodeHost),
		checkBound("listen", listen, networks), checkBound("node_listen", nodeListen, networks), f.checkYarn(),
	)
	cfg := Yarn{
		Host: y.Host.Value, Listen: listen.Value, Port: y.Port.Value, MasterPort: y.MasterPort.Value, ProxyPort: y.ProxyPort.Value,
		NodeHost: nodeHost.Value, NodeListen: nodeListen.Value, NodePort: y.NodePort.Value,
		Networks: networks, HDFS: hdfs, Env: y.Env.Value, KeyLife: y.KeyLife.Value,
	}
	for _, user := range y.Users.Value.values() {
		cfg.Users = append(cfg.Users, ids.User(user))
	}
	return cfg, err
}

// fullHostName returns what `hostname -f` does. A DataNode goes by that name, and a master finds a task local only if
// its node's name is the same text.
func fullHostName() (string, error) {
	name, err := os.Hostname()
	if err != nil || strings.Contains(name, ".") {
		return name, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTime)
	defer cancel()
	full, _ := net.DefaultResolver.LookupCNAME(ctx, name) // a machine need have no domain
	if full = strings.TrimSuffix(full, "."); strings.HasPrefix(full, name+".") {
		return full, nil
	}
	return name, nil
}

var nameNodeURL = regexp.MustCompile(`^hdfs://[^/?#@,]+/?$`)

// hdfsPlace does not read a folder, which only nodes need have.
func hdfsPlace(file string, place text) (string, error) {
	switch {
	case place.Value == "":
		return "", nil
	case !hadoopconf.IsURL(place.Value):
		return filepath.Abs(resolve(file, place))
	case !nameNodeURL.MatchString(place.Value) || hadoopconf.Settings{hadoopconf.DefaultFS: place.Value}.Check() != nil:
		return "", place.Errorf("yarn.hdfs must be like hdfs://namenode:8020, or the folder of core-site.xml and hdfs-site.xml, not %.200q", place.Value)
	}
	return place.Value, nil
}

// given forgets the place of a value that is empty, so that [cmp.Or] passes over it.
func given(t text) text {
	if t.Value == "" {
		return text{}
	}
	return t
}

func wildcard(host string) bool { return net.ParseIP(host).IsUnspecified() }

func checkName(key string, host text) error {
	if wildcard(host.Value) {
		return host.Errorf("nobody can connect to %s; give a name as yarn.%s, and %[1]s as yarn.listen", host.Value, key)
	}
	return checkHost(key, host)
}

func checkHost(key string, host text) error {
	if net.ParseIP(host.Value) == nil && !hostName.MatchString(host.Value) {
		return host.Errorf("yarn.%s must be a name or an address with no port, not %.80q", key, host.Value)
	}
	return nil
}

func checkBound(key string, host text, networks []netip.Prefix) error {
	err := checkHost(key, host)
	if err == nil && len(networks) == 0 && !certs.Loopback(host.Value) {
		return host.Errorf("%.80q is not a loopback address, and Hadoop's simple authentication believes any user name; "+
			"list in yarn.networks the networks whose every machine you trust, such as [10.1.0.0/16]", host.Value)
	}
	return err
}

func (f *configFile) checkYarn() error {
	y := f.Yarn
	ports := []yamlfile.At[int]{y.Port, y.MasterPort, y.ProxyPort, y.NodePort}
	for i, port := range ports {
		if port.Value < 1 || port.Value > math.MaxUint16 {
			return port.Errorf("a port that Hadoop's files can name is from 1 to %d, not %d", math.MaxUint16, port.Value)
		}
		if j := slices.IndexFunc(ports[:i], func(p yamlfile.At[int]) bool { return p.Value == port.Value }); j >= 0 {
			if port.Source == "" {
				port = ports[j]
			}
			return port.Errorf("yarn.port, master_port, proxy_port and node_port must differ, and two are %d", port.Value)
		}
	}
	if err := check.Env(y.Env.Value); err != nil {
		return y.Env.Errorf("yarn.%w", err)
	}
	if y.KeyLife.Value < time.Second {
		return y.KeyLife.Errorf("yarn.key_life must be 1s or more, not %v", y.KeyLife.Value)
	}
	return nil
}

func parseNetworks(typed []string) (networks []netip.Prefix, err error) {
	for _, entry := range typed {
		network, err := netip.ParsePrefix(entry)
		if address, bad := netip.ParseAddr(entry); bad == nil {
			network, err = address.Prefix(address.BitLen())
		}
		switch {
		case err != nil || network.Addr().Is4In6():
			return nil, fmt.Errorf("%.80q is not a network or an address, such as 10.1.0.0/16 or 10.1.2.3", entry)
		case network != network.Masked():
			return nil, fmt.Errorf("%s could mean the network %s or the machine %s; write one of those", entry, network.Masked(), network.Addr())
		}
		networks = append(networks, network)
	}
	return networks, nil
}

// CheckGateway refuses settings that do for nodes, but not for the gateway itself.
func (y Yarn) CheckGateway() error {
	switch {
	case y.Host == "":
		return errors.New("the Hadoop gateway is off; set yarn.host to the name by which clients and nodes reach it")
	case len(y.Users) == 0:
		return errors.New("the Hadoop gateway acts only for listed users, and yarn.users lists none")
	}
	return nil
}
