// Package servicetest runs the scheduler and the edge services inside a test, on a real NATS server with no accounts.
// No process is started: the test itself speaks for users, masters and nodes.
//
// It is the one package in services/internal that imports services, and only tests may import it.
package servicetest

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/weftrm/weft/services/appmaster"
	"github.com/weftrm/weft/services/clientapi"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/store/roles"
	"github.com/weftrm/weft/services/internal/testkit/natstest"
	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/services/resourcetracker"
	"github.com/weftrm/weft/services/scheduler"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// Cluster ends with its test. Its only admin is the user "admin", and it has no nodes until the test registers some.
type Cluster struct {
	Config config.Config
	Core   host.Core
	Edge   host.Edge

	t       testing.TB
	journal *journal.Journal
	roles   roles.Table
	stop    map[auth.Service]func()
}

// Start returns once every service answers. Nothing expires, unless a change to the settings says so.
func Start(t testing.TB, changes ...func(*config.Config)) *Cluster {
	t.Helper()
	conn := natstest.Start(t)
	js, err := jetstream.New(conn)
	must(t, err)
	c := &Cluster{
		Config: config.Config{
			Credentials: t.TempDir(), Replicas: 1, Storage: config.DefaultStorage().Halved(4),
			Timeouts: config.Timeouts{NodeExpiry: time.Hour, MasterExpiry: time.Hour, LaunchExpiry: time.Hour, Lease: time.Minute},
		},
		Core: host.Core{Conn: conn, JS: js}, Edge: host.Edge{Conn: conn},
		t: t, stop: map[auth.Service]func(){},
	}
	for _, change := range changes {
		change(&c.Config)
	}
	for path, text := range auth.NewKeys().IssuerFiles(auth.Folder(c.Config.Credentials)) {
		write(t, path, text)
	}
	c.writeRoles(func(table *roles.Table) { table.Users = map[ids.User]roles.Role{"admin": {Admin: true}} })
	c.journal, err = journal.Open(t.Context(), js, 1, zap.NewNop())
	must(t, err)
	c.Restart(auth.Scheduler, auth.ClientAPI, auth.AppMaster, auth.ResourceTracker)
	return c
}

// Restart puts a new copy in the place of each service. A copy answers once it leads, and this waits for that.
func (c *Cluster) Restart(services ...auth.Service) {
	c.t.Helper()
	for _, service := range services {
		if stop := c.stop[service]; stop != nil {
			stop()
			must(c.t, c.Edge.FlushTimeout(Patience)) // or NATS may still pass a request to the copy that has gone
		}
		c.stop[service] = c.Run(c.newCopy(service))
	}
	_ = c.User("admin").Send("app-show", "") // a refusal is an answer too
	_ = c.Master(ids.Attempt{}).Send("finish", "")
	_ = c.Node("any").Send("leave", "")
}

func (c *Cluster) newCopy(service auth.Service) func(context.Context) error {
	c.t.Helper()
	monitor, log := host.NewMonitor(), zap.NewNop()
	switch service {
	case auth.Scheduler:
		return scheduler.New(c.Config, c.Core, c.Edge, monitor, log).Run
	case auth.ClientAPI:
		return clientapi.New(c.Config, c.Core, c.Edge, monitor, log).Run
	case auth.ResourceTracker:
		return resourcetracker.New(c.Config, c.Core, c.Edge, monitor, log).Run
	case auth.AppMaster:
		issuer, err := auth.Folder(c.Config.Credentials).MasterIssuer()
		must(c.t, err)
		return appmaster.New(c.Config, c.Core, c.Edge, issuer, monitor, log).Run
	default:
		c.t.Fatalf("%s is not one of the services that run here; use Run", service)
		return nil
	}
}

// Run runs a service until it is stopped or the test ends. The test fails if it ends before that.
func (c *Cluster) Run(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); ctx.Err() == nil {
			c.t.Errorf("a service stopped by itself: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

// ChangeRoles changes who is an admin, in a group or revoked, as `weft creds` does.
func (c *Cluster) ChangeRoles(change func(*roles.Table)) {
	c.t.Helper()
	c.writeRoles(change)
	c.Restart(auth.ClientAPI) // which reads the file before it answers
}

func (c *Cluster) writeRoles(change func(*roles.Table)) {
	c.t.Helper()
	change(&c.roles)
	c.roles.Serial++
	text, err := json.Marshal(c.roles)
	must(c.t, err)
	write(c.t, auth.Folder(c.Config.Credentials).Roles(), text)
}

// WantNoCommands fails the test if any command is stored while do runs.
func (c *Cluster) WantNoCommands(t testing.TB, do func()) {
	t.Helper()
	before, err := c.journal.CommandsEnd(t.Context())
	must(t, err)
	do()
	after, err := c.journal.CommandsEnd(t.Context())
	must(t, err)
	if after != before {
		t.Errorf("%d messages of commands were stored", after-before)
	}
}

// SmallJournal is the change to the settings that [Cluster.FillJournal] needs.
func SmallJournal(cfg *config.Config) { cfg.Storage.Journal = config.MinJournal / 4 }

// FillJournal stores checkpoints until the cluster takes no new work. No history writer runs, so nothing makes room again.
func (c *Cluster) FillJournal() {
	c.t.Helper()
	user := c.User("filler")
	master := c.RegisteredMaster(user)
	for serial := 1; ; serial++ {
		master.Checkpoint(uint64(serial), make([]byte, 48<<10))
		err := user.Send("app-reserve", `{"reservation_id": %q}`, uuid.NewString())
		if errors.Is(err, apierr.Limit) {
			return
		}
		must(c.t, err)
	}
}

func write(t testing.TB, path string, text []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, text, 0o600))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
