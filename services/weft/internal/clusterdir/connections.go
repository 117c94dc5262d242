package clusterdir

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/natsext"

	"github.com/weftrm/weft/services/internal/service/retry"
	"github.com/weftrm/weft/services/internal/transport/auth"
)

const (
	// settleTime is how long a client gets to connect again, and a node to renew its masters' credentials.
	settleTime = 5 * time.Second
	lookEvery  = 100 * time.Millisecond

	connectionsPage = 1024
)

// NotReadyError says who would be cut off by the next step of a rotation.
type NotReadyError struct{ Reasons []string }

func (e *NotReadyError) Error() string { return "  " + strings.Join(e.Reasons, "\n  ") }

// notReady counts a failure to find out as a reason.
func notReady(err error, reasons []string) error {
	if err != nil {
		reasons = append(reasons, fmt.Sprint("cannot tell who would be cut off: ", err))
	}
	if len(reasons) == 0 {
		return nil
	}
	return &NotReadyError{reasons}
}

// server is a part of what one says of itself.
type server struct {
	ID     string    `json:"server_id"`
	Name   string    `json:"server_name"`
	Now    time.Time `json:"now"`
	Loaded time.Time `json:"config_load_time"`
}

// connection is a part of what a server says of a client.
type connection struct {
	ID     uint64 `json:"cid"`
	Client string `json:"name"`
	IP     string `json:"ip"`
	JWT    string `json:"jwt"`

	server string
	claims *jwt.UserClaims
	silent bool // it was closed, and has not been made again
}

func (c connection) isService() bool {
	return slices.Contains(auth.Services(), auth.Service(c.claims.Name))
}

// holder is the same after the client has connected again, with any key.
func (c connection) holder() string {
	return strings.Join([]string{c.claims.IssuerAccount, c.claims.Name, c.Client, c.IP}, " ")
}

func describe(connections []connection, with string) (reasons []string) {
	for _, c := range connections {
		format := "%s is connected from %s with %s"
		if c.silent {
			format = "%s was connected from %s with %s, and has not connected again"
		}
		reasons = append(reasons, fmt.Sprintf(format, c.claims.Name, cmp.Or(c.IP, "the server's own process"), with))
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

func (d Dir) servers(ctx context.Context, r *Roster) ([]server, error) {
	conn, err := d.connect(auth.System)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return findServers(ctx, conn, r.Servers)
}

func findServers(ctx context.Context, conn *nats.Conn, want int) (servers []server, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	replies, err := natsext.RequestMany(ctx, conn, "$SYS.REQ.SERVER.PING.VARZ", nil, natsext.RequestManyMaxMessages(want))
	if err != nil {
		return nil, err
	}
	for msg, err := range replies {
		var reply struct{ Data server }
		if err == nil && json.Unmarshal(msg.Data, &reply) == nil {
			servers = append(servers, reply.Data)
		}
	}
	if len(servers) < want {
		return nil, fmt.Errorf("only %d of %d servers answer", len(servers), want)
	}
	return servers, nil
}

// listConnections leaves out those of web's tokens, whose JWTs a server does not show.
func listConnections(conn *nats.Conn, servers []server) (all []connection, err error) {
	for _, s := range servers {
		for offset, more := 0, true; more; offset += connectionsPage {
			msg, err := conn.Request("$SYS.REQ.SERVER."+s.ID+".CONNZ", fmt.Appendf(nil, `{"auth": true, "offset": %d, "limit": %d}`, offset, connectionsPage), answerTime)
			var reply struct {
				Data struct{ Connections []connection }
			}
			if err == nil {
				err = json.Unmarshal(msg.Data, &reply)
			}
			if err != nil {
				return nil, fmt.Errorf("ask the server %s who is connected: %w", s.Name, err)
			}
			for _, c := range reply.Data.Connections {
				if c.claims, err = jwt.DecodeUserClaims(c.JWT); err == nil {
					c.server = s.ID
					all = append(all, c)
				}
			}
			more = len(reply.Data.Connections) == connectionsPage
		}
	}
	return all, nil
}

// staleConnections returns the connections that are stale even though they have been made again. Weft's own programs read
// their files at each connection, so to close theirs shows whether they have new ones, and spares them a restart.
// A service or a node that does not come back has not shown it, so it is returned too. A user's command may just have ended.
func (d Dir) staleConnections(ctx context.Context, r *Roster, stale func(connection) bool) ([]connection, error) {
	conn, err := d.connect(auth.System)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	servers, err := findServers(ctx, conn, r.Servers)
	if err != nil {
		return nil, err
	}
	all, err := listConnections(conn, servers)
	if err != nil {
		return nil, err
	}
	closed, awaited := map[connection]bool{}, map[string]bool{} // the second is by holder
	var servicesAndNodes []connection                           // those that are closed
	for _, c := range all {
		if stale(c) && strings.HasPrefix(c.Client, "weft") {
			if _, err := conn.Request("$SYS.REQ.SERVER."+c.server+".KICK", fmt.Appendf(nil, `{"cid": %d}`, c.ID), answerTime); err != nil {
				return nil, fmt.Errorf("have %s connect again: %w", c.claims.Name, err)
			}
			closed[connection{ID: c.ID, server: c.server}] = true
			awaited[c.holder()] = true
			if strings.HasPrefix(c.Client, "weft ") {
				servicesAndNodes = append(servicesAndNodes, c)
			}
		}
	}
	before := countHolders(all)
	patience, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	for len(awaited) > 0 && retry.Pause(patience, lookEvery) == nil {
		if all, err = listConnections(conn, servers); err != nil {
			return nil, err
		}
		all = slices.DeleteFunc(all, func(c connection) bool { return closed[connection{ID: c.ID, server: c.server}] })
		for holder, count := range countHolders(all) {
			if count >= before[holder] {
				delete(awaited, holder)
			}
		}
	}
	for _, c := range servicesAndNodes {
		c.silent = awaited[c.holder()]
		if c.silent {
			all = append(all, c)
		}
	}
	return slices.DeleteFunc(all, func(c connection) bool { return !stale(c) }), ctx.Err()
}

func countHolders(connections []connection) map[string]int {
	counts := map[string]int{}
	for _, c := range connections {
		counts[c.holder()]++
	}
	return counts
}
