package faults

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/weftrm/weft/shared/am"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// BenchmarkFailover times a task that is asked for just after a death, until its master hears that it
// has ended. That needs the appmaster, the scheduler, the tracker and a node. Each death has a new cluster.
func BenchmarkFailover(b *testing.B) {
	leader := func(service string) func(*testing.B, *cluster.Cluster) string {
		return func(_ *testing.B, c *cluster.Cluster) string { return c.Leader(service) }
	}
	for _, death := range []struct {
		name   string
		victim func(*testing.B, *cluster.Cluster) string
		silent bool // as when a machine loses power: no connection is closed
	}{
		{name: "scheduler", victim: leader(cluster.Scheduler)},
		{name: "resourcetracker", victim: leader(cluster.ResourceTracker)},
		{name: "appmaster", victim: leader(cluster.AppMaster)},
		{name: "journal-server", victim: journalServer},
		{name: "clients-server", victim: gatherClients},
		{name: "silent-server", victim: journalServer, silent: true},
	} {
		b.Run(death.name, func(b *testing.B) {
			var seconds []float64
			for b.Loop() {
				seconds = append(seconds, timeFailover(b, death.victim, death.silent).Seconds())
			}
			slices.Sort(seconds)
			b.Logf("%.1f", seconds)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(seconds[len(seconds)/2], "median-s")
			b.ReportMetric(seconds[len(seconds)-1], "worst-s")
		})
	}
}

func timeFailover(b *testing.B, choose func(*testing.B, *cluster.Cluster) string, silent bool) time.Duration {
	c := cluster.Start(b, cluster.Options{Servers: 3, Copies: 2})
	master, err := am.Register(b.Context(), am.WithEnv(c.Unmanaged().Env))
	must(b, err)
	defer master.Close()
	victim := choose(b, c)
	runTask(b, master, 1)
	<-time.After(time.Second + rand.N(time.Second)) // to any point between two renewals of a lease

	began := time.Now()
	if silent {
		c.Signal(victim, syscall.SIGSTOP)
	} else {
		c.Kill(victim)
	}
	runTask(b, master, 2)
	took := time.Since(began)
	c.Close()
	return took
}

func runTask(t testing.TB, master *am.Master, id ids.Ask) {
	t.Helper()
	must(t, master.Ask(t.Context(), am.Ask{ID: id, Count: 1, Resources: batchSize, Launch: &launch.Spec{Command: []string{"true"}}}))
	if end := awaitUpdates[am.Completed](t, master, 1)[0]; end.ExitStatus != 0 {
		t.Fatalf("a task ended as %+v", end)
	}
}

// journalServer returns the server that leads the stream of events.
func journalServer(b *testing.B, c *cluster.Cluster) string {
	js := c.Core()
	defer js.Conn().Close()
	stream, err := js.Stream(b.Context(), "WEFT_EVENTS")
	must(b, err)
	i, err := strconv.Atoi(strings.TrimPrefix(stream.CachedInfo().Cluster.Leader, "nats"))
	must(b, err)
	return c.Servers[i]
}

// gatherClients leaves every client connected to one server, by ending the others for a while.
func gatherClients(b *testing.B, c *cluster.Cluster) string {
	clients := func(servers ...string) (n int) {
		for _, server := range servers {
			connections, err := (&ps.Process{Pid: int32(c.Pid(server))}).Connections()
			must(b, err)
			for _, conn := range connections {
				if conn.Status == "ESTABLISHED" && strings.Contains(c.URL+",", ":"+strconv.Itoa(int(conn.Laddr.Port))+",") {
					n++
				}
			}
		}
		return n
	}
	all := clients(c.Servers...)
	c.Kill(c.Servers[1:]...)
	cluster.Eventually(b, "every client to move", func() bool { return clients(c.Servers[0]) >= all })
	c.Restart(c.Servers[1:]...)
	c.WaitReady()
	return c.Servers[0]
}
