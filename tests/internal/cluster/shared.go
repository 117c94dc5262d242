package cluster

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/status"
)

var (
	sharedOwner packageRun
	sharedUsers atomic.Int32
	shared      = sync.OnceValue(func() *Cluster {
		return Start(&sharedOwner, Options{Dev: true, Nodes: 4, Memory: "64G", VCores: "64"})
	})
)

// Shared returns the one `weft dev` of the test's package, which has four nodes with room for everybody.
// Its Config and its commands are those of a new user, whose applications are killed when the test ends.
//
// Other tests are using it. So leave its nodes, queues and stores alone, and count only what is your own.
// Its processes cannot be signalled.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	Weft(t) // so that a build that fails is this test's failure
	all, user := shared(), "user"+strconv.Itoa(int(sharedUsers.Add(1)))
	c := &Cluster{Dir: all.Dir, Config: all.UserConfig(user), URL: all.URL, Nodes: all.Nodes, t: t, options: all.options, user: user, logs: all.logs}
	c.MustRun("creds", "--dir", c.Dir, "add", "user", user)
	t.Cleanup(func() {
		if err := c.killOwnApps(); err != nil {
			t.Error("kill what the test left running:", err)
		}
		if t.Failed() {
			c.printLog(Dev)
		}
	})
	return c
}

func (c *Cluster) killOwnApps() error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	user, err := client.Open(ctx, c.Config)
	if err != nil {
		return err
	}
	defer user.Close()
	apps, err := user.Apps(ctx)
	for _, app := range apps {
		if err == nil && string(app.User) == c.user && app.FinalStatus == status.Undefined {
			err = user.Kill(ctx, app.ID)
		}
	}
	return err
}

// stopShared fails the package if the shared cluster crashed, or does not stop cleanly.
func stopShared() {
	for _, cleanup := range slices.Backward(sharedOwner.cleanups) {
		cleanup()
	}
	if sharedOwner.Failed() {
		os.Exit(1)
	}
}

// packageRun takes the place of a test for a cluster that outlives them all. It has the methods that a cluster calls.
type packageRun struct {
	testing.TB
	cleanups []func()
	failed   atomic.Bool
}

func (*packageRun) Helper()                  {}
func (*packageRun) Context() context.Context { return context.Background() }
func (r *packageRun) Cleanup(f func())       { r.cleanups = append(r.cleanups, f) }
func (r *packageRun) Failed() bool           { return r.failed.Load() }
func (r *packageRun) Fatal(args ...any)      { r.Fatalf("%s", fmt.Sprint(args...)) }

func (*packageRun) Logf(format string, args ...any) {
	fmt.Printf("the shared cluster: "+format+"\n", args...)
}

func (r *packageRun) Errorf(format string, args ...any) {
	r.failed.Store(true)
	r.Logf(format, args...)
}

func (*packageRun) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("the shared cluster: "+format, args...))
}

func (r *packageRun) TempDir() string {
	dir, err := os.MkdirTemp("", "weft-shared-")
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
