// Package hdfs owns how a node reads HDFS: with simple authentication, as one user, from whichever NameNode is active.
package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/weftrm/weft/services/internal/config/hadoopconf"
	"github.com/weftrm/weft/shared/ids"
)

// Timeouts bound the waits for HDFS.
type Timeouts struct {
	Silence  time.Duration // of a NameNode or a DataNode, after which the next is tried
	Restart  time.Duration // how long a lone NameNode is tried again
	Failover time.Duration // how long the several of a name service are
}

// DefaultTimeouts are those in the manual.
var DefaultTimeouts = Timeouts{Silence: 20 * time.Second, Restart: 10 * time.Second, Failover: 90 * time.Second}

// Client is what a node knows of HDFS.
type Client struct {
	place    string
	timeouts Timeouts
	active   sync.Map // the address that answered last, by those of its name service
}

// New takes yarn.hdfs. Without that, the settings are where Hadoop's own programs would find them.
func New(place string, timeouts Timeouts) *Client {
	place = cmp.Or(place, os.Getenv("HADOOP_CONF_DIR"))
	if home := os.Getenv("HADOOP_HOME"); place == "" && home != "" {
		place = filepath.Join(home, "etc", "hadoop")
	}
	return &Client{place: place, timeouts: timeouts}
}

// Session has one user's connections. It is for one goroutine.
type Session struct {
	client   *Client
	user     ids.User
	settings func() (hadoopconf.Settings, error)
	links    map[string]*link // by address
}

// Session connects to nothing yet. It reads the settings afresh, so a change to them needs no restart.
func (c *Client) Session(user ids.User) *Session {
	return &Session{client: c, user: user, links: map[string]*link{}, settings: sync.OnceValues(func() (hadoopconf.Settings, error) {
		if c.place == "" {
			return nil, nil
		}
		return hadoopconf.Load(c.place)
	})}
}

// Close ends its connections.
func (s *Session) Close() {
	for _, l := range s.links {
		l.close()
	}
}

// Read calls use with a file system whose "." is what an hdfs:// URL names, and again each time that the NameNode is
// lost meanwhile. All calls in a session take the same context.
func (s *Session) Read(ctx context.Context, source *url.URL, use func(fs.FS) error) error {
	settings, err := s.settings()
	if err != nil {
		return fmt.Errorf("read the node's settings for HDFS: %w", err)
	}
	addresses, err := settings.NameNodes(source.Host)
	if err != nil {
		return fmt.Errorf("%w; see the node's setting yarn.hdfs", err)
	}
	service, patience := strings.Join(addresses, ","), s.client.timeouts.Restart
	if len(addresses) > 1 {
		patience = s.client.timeouts.Failover
	}
	if last, ok := s.client.active.Load(service); ok {
		i := slices.Index(addresses, last.(string))
		addresses[0], addresses[i] = addresses[i], addresses[0]
	}
	var deadline time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		var failures []string
		for _, address := range addresses {
			lost, err := s.try(ctx, address, settings, source.Path, use)
			if dns, ok := errors.AsType[*net.DNSError](err); lost && ok && dns.IsNotFound && len(addresses) == 1 {
				return fmt.Errorf("%.200q is neither a known host nor a name service; for one of those, set the node's yarn.hdfs to the folder of its hdfs-site.xml", dns.Name)
			}
			if !lost && len(addresses) > 1 {
				s.client.active.Store(service, address)
			}
			if err == nil {
				return nil
			} else if !lost || ctx.Err() != nil {
				return cmp.Or(ctx.Err(), err)
			}
			failures = append(failures, fmt.Sprintf("%s: %v", address, err))
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(patience)
		} else if time.Now().After(deadline) {
			return fmt.Errorf("no NameNode was active for %v: %s", patience, strings.Join(failures, "; "))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// try says whether a failure is for want of an active NameNode at the address.
func (s *Session) try(ctx context.Context, address string, settings hadoopconf.Settings, path string, use func(fs.FS) error) (lost bool, err error) {
	l := s.links[address]
	if l == nil {
		l = newLink(ctx, s.client.timeouts.Silence, settings.Names(address))
		l.client, err = gohdfs.NewClient(gohdfs.ClientOptions{
			Addresses: []string{address}, User: string(s.user), NamenodeDialFunc: l.dialNameNode, DatanodeDialFunc: l.dialDataNode,
			UseDatanodeHostname: settings["dfs.client.use.datanode.hostname"] == "true",
		})
		if err != nil {
			l.close()
			return true, cmp.Or(l.failure(), err)
		}
		s.links[address] = l
	}
	if err = use(folder{l.client, s.user, path}); err == nil {
		return false, nil
	}
	failure := l.failure()
	l.close()
	delete(s.links, address)
	if failure != nil && !errors.Is(err, failure) { // the library has put its own words in place of the cause
		err = failure
	}
	_, refused := errors.AsType[refusal](err)
	_, notYet := errors.AsType[notReady](err)
	return !refused && (failure != nil || notYet), err
}
