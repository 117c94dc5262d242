package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"

	"go.uber.org/zap"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/shared/ids"
)

const loopback = "127.0.0.1"

// yarnSettings turn the gateway on, and keep it to loopback whatever the file says.
func yarnSettings() (settings []config.Override) {
	for _, s := range config.Settings() {
		if slices.Contains([]string{"yarn.host", "yarn.listen", "yarn.node_host", "yarn.node_listen"}, s.Key) {
			settings = append(settings, config.Override{Setting: s, Source: "--yarn", Text: loopback})
		}
	}
	return settings
}

// startGateway returns, once the gateway listens, the settings of each node's listener.
func (c *Cluster) startGateway(ctx context.Context, cfg config.Config, user ids.User, nodes []ids.Node, anyPorts bool) (map[ids.Node]config.Yarn, error) {
	y := &cfg.Yarn
	if !slices.Contains(y.Users, user) {
		y.Users = append(y.Users, user)
	}
	wanted := []portRequest{
		{"port", y.Port, y.Port != config.YarnPort},
		{"master_port", y.MasterPort, y.MasterPort != config.YarnMasterPort},
		{"proxy_port", y.ProxyPort, y.ProxyPort != config.YarnProxyPort},
	}
	for i, node := range nodes {
		wanted = append(wanted, portRequest{string(node), y.NodePort + i, false})
	}
	ports, err := c.choosePorts(wanted, anyPorts)
	if err != nil {
		return nil, err
	}
	y.Port, y.MasterPort, y.ProxyPort = ports["port"], ports["master_port"], ports["proxy_port"]
	if err := c.dir.WriteHadoopConf(*y); err != nil {
		return nil, err
	}
	c.newTier(ctx)(yarnService, cfg, c.log)
	err = poll(ctx, func() bool {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", net.JoinHostPort(loopback, strconv.Itoa(y.Port)))
		return err == nil && conn.Close() == nil
	})
	if err != nil {
		return nil, fmt.Errorf("wait for %s to listen: %w", yarnService.Name, err)
	}
	listeners := map[ids.Node]config.Yarn{}
	for _, node := range nodes {
		y.NodePort = ports[string(node)]
		listeners[node] = *y
	}
	return listeners, nil
}

// portRequest is the port that one listener would like.
type portRequest struct {
	name  string
	port  int
	fixed bool // the user chose it, so no other will do
}

// choosePorts gives each listener the port that it had last time, since running jobs hold those, or else
// the one that it asks for, or else any.
func (c *Cluster) choosePorts(wanted []portRequest, anyPorts bool) (map[string]int, error) {
	last := map[string]int{}
	text, err := os.ReadFile(c.dir.DevPorts())
	if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w; remove it", c.dir.DevPorts(), err)
	}
	ports := map[string]int{}
	// Each round is for all, so that no newcomer takes the port that another had.
	for round := range 4 {
		for _, r := range wanted {
			port, tries := 0, true
			switch round {
			case 0:
				port, tries = r.port, r.fixed
			case 1:
				port, tries = last[r.name]
			case 2:
				port, tries = r.port, !anyPorts
			}
			if _, done := ports[r.name]; done || !tries {
				continue
			}
			listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
			switch {
			case err == nil:
				defer listener.Close() // it is held until all are chosen
				ports[r.name] = listener.Addr().(*net.TCPAddr).Port
			case round == 1:
				c.log.Warn("a port of the Hadoop gateway is taken, so jobs from the last run will not find it", zap.Int(r.name, port))
			case round != 2:
				return nil, fmt.Errorf("the Hadoop gateway's %s: %w", r.name, err)
			}
		}
	}
	all := map[string]int{} // with those of nodes that this run leaves out
	maps.Copy(all, last)
	maps.Copy(all, ports)
	if text, err = json.Marshal(all); err != nil {
		return nil, err
	}
	return ports, durable.WriteFile(c.dir.DevPorts(), text)
}
